"""Run functions as Spark tasks. Tasks read and write their own rows; Spark carries only results."""

import errno
import os
import pickle
import re
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensemble_pipeline import plugins
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.spark import session
from ensemble_pipeline.table.runner import Result, Task
from ensemble_pipeline.table.work import package_fingerprint, source_fingerprint

if TYPE_CHECKING:
    from pyspark import SparkContext

_shipped_plugins: dict[str, str] = {}


@dataclass(frozen=True)
class Briefing:
    """What a worker needs before its task is unpickled.

    Storage credentials travel here, and not in Spark's settings, which appear in its logs.
    """

    package: str
    environment: dict[str, str]
    plugins: dict[str, bytes]

    def apply(self) -> None:
        if package_fingerprint() != self.package:
            raise UserError(
                f"the executor on {socket.gethostname()} has another version of ensemble-pipeline, "
                "NumPy, Numba or Arrow than the driver. Install the same environment on both."
            )
        os.environ.pop(plugins.VARIABLE, None)
        os.environ.update(self.environment)
        for key, archive in self.plugins.items():
            if key not in _shipped_plugins:
                folder = _shipped_plugins[key] = tempfile.mkdtemp(
                    dir=os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
                )
                Path(folder, "plugin.zip").write_bytes(archive)
                shutil.unpack_archive(Path(folder, "plugin.zip"), folder)
                sys.path.insert(0, folder)
        plugins.import_plugins()


def _brief() -> Briefing:
    archives = {}
    for path in plugins.import_plugins().values():
        with tempfile.TemporaryDirectory() as folder:
            archive = shutil.make_archive(f"{folder}/plugin", "zip", path.parent, path.name)
            archives[source_fingerprint(path)] = Path(archive).read_bytes()
    environment = {
        k: v for k, v in os.environ.items() if k.startswith("AWS_") or k == plugins.VARIABLE
    }
    return Briefing(package_fingerprint(), environment, archives)


def _attempt(briefing: Briefing, function: bytes, task: bytes) -> bytes:
    """A mistake in the input or a full disk is returned, since a retry would only meet it again."""
    try:
        briefing.apply()
        return pickle.dumps(pickle.loads(function)(pickle.loads(task)))
    except UserError as error:
        return pickle.dumps(error)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return pickle.dumps(error)


class Cluster:
    """Spark starts in the background on first need, and any thread may submit tasks."""

    def __init__(self, master: str | None) -> None:
        self.master = master
        self._starting: Future[SparkContext] | None = None
        self._halted: BaseException | None = None

    def start(self) -> None:
        if self._starting is not None:
            return
        starting = self._starting = Future()

        def launch() -> None:
            try:
                self._reach_master()
                starting.set_result(session.start(self.master))
            except Exception as error:
                starting.set_exception(error)

        threading.Thread(target=launch, daemon=True).start()

    def _reach_master(self) -> None:
        """Spark itself would keep trying for a minute."""
        if address := re.fullmatch(r"spark://([^,]+):(\d+)", self.master or ""):
            try:
                socket.create_connection((address[1], int(address[2])), 10).close()
            except OSError as error:
                raise UserError(
                    f"--master {self.master} does not answer ({error}). Check the address."
                ) from None

    @property
    def context(self) -> "SparkContext":
        self.start()
        assert self._starting is not None
        return self._starting.result()

    @property
    def slots(self) -> int:
        return self.context.defaultParallelism

    @cached_property
    def briefing(self) -> Briefing:
        return _brief()

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        context = self.context
        from pyspark import cloudpickle

        if self._halted:
            raise self._halted
        if not tasks:
            return []
        attempt = partial(_attempt, self.briefing, cloudpickle.dumps(function))
        try:
            answers = (
                context.parallelize([pickle.dumps(t) for t in tasks], len(tasks))
                .map(attempt)
                .collect()
            )
        except Exception:
            if self._halted:
                raise self._halted from None
            raise
        results: list[Any] = [pickle.loads(answer) for answer in answers]
        for result in results:
            if isinstance(result, UserError | OSError):
                raise result
        return results

    def _started(self) -> "SparkContext | None":
        starting = self._starting
        return (
            starting.result() if starting and starting.done() and not starting.exception() else None
        )

    def progress(self) -> tuple[int, int]:
        """Finished and all tasks of the jobs that are running."""
        if (context := self._started()) is None:
            return 0, 0
        tracker = context.statusTracker()
        stages = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))
        return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)

    def halt(self, reason: BaseException) -> None:
        """Cancel what is running. Every call to `map`, now or later, raises the reason."""
        self._halted = self._halted or reason
        if context := self._started():
            context.cancelAllJobs()
