"""Run functions as Spark tasks. Tasks read and write their own rows; Spark carries only results."""

import os
import pickle
import re
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensemble_pipeline import plugins
from ensemble_pipeline.errors import FULL_DISK, UserError, interrupt_kept, redact, secrets_hidden
from ensemble_pipeline.execution import credentials, session
from ensemble_pipeline.execution.fingerprints import package_fingerprint, source_fingerprint
from ensemble_pipeline.execution.runner import Result, Task

if TYPE_CHECKING:
    from pyspark import SparkContext, SparkStageInfo

_LOOK_SECONDS = 1.0
_IDLE_LOOKS = 8  # Executors that are free take a few seconds to start.
_WAITING = (
    "Waiting for a worker of {master} with free cores and memory. "
    "Start one, or end the applications that hold them; the master's web page lists both."
)
_shipped_plugins: dict[str, str] = {}


@dataclass(frozen=True)
class WorkerSetup:
    """What a worker needs before its task is unpickled.

    Storage credentials travel here, and not in Spark's settings, which appear in its logs.
    """

    package: str
    aws: dict[str, str]
    embedded: bool
    plugin_names: str
    plugins: dict[str, bytes]

    def apply(self) -> None:
        if package_fingerprint() != self.package:
            raise UserError(
                f"the executor on {socket.gethostname()} has another version of ensemble-pipeline, "
                "NumPy, Numba or Arrow than the driver. Install the same environment on both."
            )
        credentials.take_over(self.aws, embedded=self.embedded)
        os.environ[plugins.VARIABLE] = self.plugin_names
        for key, archive in self.plugins.items():
            if key not in _shipped_plugins:
                folder = _shipped_plugins[key] = tempfile.mkdtemp(
                    dir=os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
                )
                Path(folder, "plugin.zip").write_bytes(archive)
                shutil.unpack_archive(Path(folder, "plugin.zip"), folder)
                sys.path.insert(0, folder)
        plugins.import_plugins()


def _worker_setup(master: str) -> WorkerSetup:
    archives = {}
    for path in plugins.import_plugins().values():
        with tempfile.TemporaryDirectory() as folder:
            archive = shutil.make_archive(f"{folder}/plugin", "zip", path.parent, path.name)
            archives[source_fingerprint(path)] = Path(archive).read_bytes()
    embedded = session.is_embedded(master)
    names = os.environ.get(plugins.VARIABLE, "")
    return WorkerSetup(
        package_fingerprint(), credentials.aws_variables(), embedded, names, archives
    )


def _attempt(setup: WorkerSetup, function: bytes, task: bytes) -> bytes:
    """A mistake in the input or a full disk is returned, since a retry would only meet it again."""
    try:
        with secrets_hidden():
            setup.apply()
            return pickle.dumps(pickle.loads(function)(pickle.loads(task)))
    except UserError as error:
        return pickle.dumps(error)
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise
        return pickle.dumps(error)


def _active_stages(context: "SparkContext") -> list["SparkStageInfo"]:
    tracker = context.statusTracker()
    return list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))


class Cluster:
    """Spark starts in the background on first need, and any thread may submit tasks."""

    def __init__(self, master: str | None) -> None:
        self.master = master
        self._starting: Future[SparkContext] | None = None
        self._halted: BaseException | None = None
        self._tag = f"ensemble-{os.urandom(8).hex()}"
        self._said_waiting = False
        self._lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            if self._starting is not None:
                return
            import pyspark  # noqa: F401 (two threads that import one package can both fail)

            starting = self._starting = Future()

        def launch() -> None:
            try:
                self._reach_master()
                starting.set_result(session.start(self.master))
            except Exception as error:
                starting.set_exception(error)

        threading.Thread(target=launch, daemon=True).start()

    def wait_for_start(self) -> None:
        """While Spark starts, it has environment variables set."""
        if self._starting is not None:
            wait([self._starting])

    def _reach_master(self) -> None:
        """Spark itself would keep trying for a minute."""
        if address := re.fullmatch(r"spark://([^,]+):(\d+)", self.master or ""):
            try:
                socket.create_connection((address[1], int(address[2])), 10).close()
            except OSError as error:
                raise UserError(
                    f"the Spark master {self.master} does not answer ({error}). Check the address."
                ) from None

    @property
    def context(self) -> "SparkContext":
        self.start()
        assert self._starting is not None
        return self._starting.result()

    @property
    def workers(self) -> int:
        return self.context.defaultParallelism

    @cached_property
    def setup(self) -> WorkerSetup:
        return _worker_setup(str(self.context.master))

    @contextmanager
    def jobs(self) -> Iterator["SparkContext"]:
        """The jobs that this thread submits in the block are ours: tagged, watched and cancelled."""
        context, ended = self.context, threading.Event()
        if self._halted:
            raise self._halted
        context.addJobTag(self._tag)
        threading.Thread(target=self._watch, args=(context, ended), daemon=True).start()
        try:
            with interrupt_kept():  # Ctrl-C also ends the JVM, which PySpark then calls once more.
                yield context
        except Exception:
            if self._halted:
                raise self._halted from None
            raise
        finally:
            ended.set()
            with suppress(Exception):  # The JVM may be gone, which the block's own error says.
                context.removeJobTag(self._tag)

    def _watch(self, context: "SparkContext", ended: threading.Event) -> None:
        idle_looks = 0
        with suppress(Exception):  # As in `jobs`.
            while not ended.wait(_LOOK_SECONDS):
                if self._halted:  # The job may have been submitted just after `halt`.
                    context.cancelJobsWithTag(self._tag)
                stages = _active_stages(context)
                idle = stages and not any(s.numActiveTasks or s.numCompletedTasks for s in stages)
                has_workers = str(context.master).startswith("local[")
                idle_looks = idle_looks + 1 if idle and not has_workers else 0
                if idle_looks >= _IDLE_LOOKS and not self._said_waiting:
                    self._said_waiting = True
                    print(redact(_WAITING.format(master=context.master)), file=sys.stderr)

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        with self.jobs() as context:
            from pyspark import cloudpickle

            if not tasks:
                return []
            attempt = partial(_attempt, self.setup, cloudpickle.dumps(function))
            pickled = [pickle.dumps(task) for task in tasks]
            answers = context.parallelize(pickled, len(tasks)).map(attempt).collect()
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

    def share_done(self) -> float | None:
        """The share of the running jobs' tasks that have finished, if they are enough to tell."""
        context = self._started()
        stages = _active_stages(context) if context else []
        total = sum(stage.numTasks for stage in stages)
        return sum(stage.numCompletedTasks for stage in stages) / total if total > 2 else None

    def halt_soon(self, reason: BaseException) -> None:
        """`halt` for a signal handler, which must not call the JVM: the jobs' watchers do that."""
        self._halted = self._halted or reason

    def halt(self, reason: BaseException) -> None:
        """Cancel our jobs, and no others. Every call to `map`, now or later, raises the reason."""
        self.halt_soon(reason)
        if context := self._started():
            context.cancelJobsWithTag(self._tag)
