"""What runs tasks: Spark, or for scoring without it a pool of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from threadpoolctl import threadpool_limits

from ensemble_pipeline.cores import local_cores

Task = TypeVar("Task")
Result = TypeVar("Result")


class Runner(Protocol):
    @property
    def workers(self) -> int:
        """How many tasks run at once."""

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]: ...


class Threads:
    workers = local_cores()

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        with threadpool_limits(1), ThreadPoolExecutor(self.workers) as pool:
            return list(pool.map(function, tasks))


def run_one(runner: Runner, function: Callable[[], Result]) -> Result:
    return runner.map(lambda _: function(), [None])[0]


def share_out(items: Sequence[Task], tasks: int) -> list[Sequence[Task]]:
    """Cut into at most so many runs of neighbours, of nearly equal length."""
    tasks = min(tasks, len(items))
    return [items[i * len(items) // tasks : (i + 1) * len(items) // tasks] for i in range(tasks)]
