"""One run: its settings, locks, Spark, MLflow run and terminal, from its start to any end."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.options import Options
from ensemble_pipeline.project.output import PRIVATE, check_output, claim
from ensemble_pipeline.reading import storage
from ensemble_pipeline.reading.sources import Source, find_source
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.spark.cluster import Cluster
from ensemble_pipeline.spark.frames import source_of_pandas, source_of_spark
from ensemble_pipeline.spark.session import require_shared_work
from ensemble_pipeline.stages.roles import peek
from ensemble_pipeline.stages.workbench import Clock, Workbench
from ensemble_pipeline.table.work import Work, fingerprint
from ensemble_pipeline.tracking.tracker import Tracker

TRAINING_TABLES = ("train_table", "validation_table", "test_table")
_active: ContextVar["Run"] = ContextVar("run")


def is_active() -> bool:
    return _active.get(None) is not None


def active() -> "Run":
    if (run := _active.get(None)) is None:
        raise UserError(
            "this works only inside a run. Use `kedro run`, `ensemble` or a KedroSession."
        )
    return run


@contextmanager
def working(title: str) -> Iterator[Workbench]:
    """Give a node what it works with, and show its progress."""
    run = active()
    with run.terminal.working(title, run.cluster.progress):
        yield run.bench


@dataclass(frozen=True)
class Order:
    """What `ensemble` or the estimator asks for, in place of Kedro's parameters and catalog entries."""

    options: Options
    tables: Mapping[str, Any]
    quiet: bool = False
    started: float = field(default_factory=time.time)


class Run:
    """Entered around a Kedro run, and filled in by `begin` once the catalog is known."""

    bench: Workbench
    cluster: Cluster
    tracker: Tracker

    def __init__(self, order: Order | None, started: float) -> None:
        self.order, self.started = order, started
        self.terminal = Terminal(quiet=bool(order and order.quiet))
        self.stamps: dict[str, str] = {}
        self.seconds: dict[str, float] = {}
        self.name = ""
        self.whole = self.tracking_failed = False
        self._exits = ExitStack()
        self._watchdog: threading.Timer | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            with self._exits:
                yield
        finally:
            _active.reset(token)

    def track(self, action: Callable[[Tracker], object]) -> None:
        """Once a run is under way, losing MLflow must not lose the model."""
        if not self.tracking_failed:
            try:
                action(self.tracker)
            except Exception as error:
                self.tracking_failed = True
                self.terminal.warn(
                    f"MLflow at {self.tracker.uri} failed, so its run is incomplete: {str(error)[:200]}"
                )

    @contextmanager
    def _tracked(self, name: str, place: Path) -> Iterator[None]:
        self.tracker = Tracker(name or "train", str(place))
        status, tags = "FINISHED", {}
        try:
            yield
        except BaseException as error:
            status, tags = (
                "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED",
                {"error": str(error)[:1000]},
            )
            raise
        finally:
            tags |= {"mlflow.runName": self.name} if self.name else {}
            seconds = {f"seconds.{node}": value for node, value in self.seconds.items()}
            settings = self.bench.options.model_dump(exclude={"predictions", "keep", "explain"})
            self.track(
                lambda tracker: tracker.log(
                    settings, seconds | {"seconds": time.time() - self.started}, tags
                )
            )
            with suppress(Exception):
                self.tracker.end(status)

    @contextmanager
    def _cleaned(self, *, private: bool) -> Iterator[None]:
        """Finished work is kept after a crash or an interruption, for the next run to pick up."""
        work = self.bench.work
        try:
            yield
        except BaseException as error:
            self.cluster.halt(error)
            if (
                private
                and isinstance(error, UserError)
                and not any(n.startswith("fit-") for n in work.used)
            ):
                with suppress(OSError):
                    storage.remove(work.root)
            raise
        finally:
            self.disarm()
            with suppress(OSError):
                storage.remove(f"{work.root}/scratch")
        if private:
            storage.remove(work.root)
        elif self.whole:
            work.forget_unused()

    def _work_folder(self, options: Options, out: Path) -> str:
        require_shared_work(options.master, options.work)
        if options.work is None:
            return str(out / PRIVATE)
        root = storage.absolute(options.work)
        return f"{root}/{PRIVATE}-{fingerprint(str(out))}" if self.order else root

    def begin(
        self, options: Options, name: str, load_table: Callable[[str], Any], tables: list[str]
    ) -> dict[str, Source]:
        out = Path(options.out).expanduser().resolve()
        self.cluster = Cluster(options.master)
        work = Work(self._work_folder(options, out))
        self.bench = Workbench(options, work, self.cluster, Clock(options.time_limit, self.started))
        self._exits.enter_context(claim(Path(options.out).expanduser()))
        if not self.order and storage.is_local(work.root) and Path(work.root) != out:
            self._exits.enter_context(claim(Path(work.root)))
        self._exits.enter_context(self._tracked(name, out))
        self._exits.enter_context(self._cleaned(private=self.order is not None))
        recipe = load_recipe(options.recipe)
        recipe.only(options.only)
        sources = {table: self._source(table, load_table) for table in tables}
        check_output(out, sources.values())
        if "train_table" in sources:
            training = sources["train_table"]
            if not training.files:
                raise UserError("train_table names no data.")
            peek(training, options, recipe.roles)
            self._name_run(training, name)
            data = [sources[table].fingerprint for table in TRAINING_TABLES]
            self._stamp(options, data, recipe.roles, recipe)
        self.cluster.start()
        self._arm()
        return sources

    def _name_run(self, training: Source, pipeline: str) -> None:
        options = self.bench.options
        recipe = Path(options.recipe).stem + "".join(f" {name}" for name in options.only)
        # The UI shows some twenty characters, so what tells runs apart comes first.
        first = Path(options.out).name if self.order else pipeline or "kedro"
        self.name = redact(" ".join((first, time.strftime("%H:%M:%S"), recipe, training.name)))

    def _stamp(self, options: Options, data: list[str], roles: object, recipe: object) -> None:
        stamp = self.stamps["ingestion"] = fingerprint(
            self.bench.work.code, data, options.of_ingestion(), roles
        )
        stamp = self.stamps["features"] = fingerprint(
            stamp, recipe, options.only, options.seed, options.time_limit
        )
        self.stamps |= dict.fromkeys(
            ("training", "ensembling", "evaluation"), fingerprint(stamp, options.metric)
        )

    def _source(self, name: str, load_table: Callable[[str], Any]) -> Source:
        table, scratch = load_table(name), f"{self.bench.work.root}/scratch"
        if isinstance(table, list | tuple):
            return find_source(table, scratch)
        if hasattr(table, "mapInArrow"):
            return source_of_spark(table, self.cluster, scratch, name)
        if hasattr(table, "iloc"):
            return source_of_pandas(table, scratch, name)
        raise UserError(
            f"{name} gave a {type(table).__name__}. Use files, or a pandas or Spark dataset."
        )

    def _arm(self) -> None:
        """Reading cannot be hurried. If it alone passes the limit, the run stops there."""
        clock = self.bench.clock
        if clock.limit:
            self._watchdog = threading.Timer(
                clock.left, lambda: self.cluster.halt(clock.too_short())
            )
            self._watchdog.daemon = True
            self._watchdog.start()

    def disarm(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
