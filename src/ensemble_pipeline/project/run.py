"""One run: its settings, locks, Spark, MLflow run and terminal, from its start to any end."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ensemble_pipeline.errors import UserError, redact, secrets_hidden
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import Work, fingerprint
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Clock, Workbench
from ensemble_pipeline.execution.session import configured_master, require_shared_work
from ensemble_pipeline.options import Options
from ensemble_pipeline.project.output import PRIVATE, Claim, check_output, claim
from ensemble_pipeline.reading.frames import source_of_pandas, source_of_spark
from ensemble_pipeline.reading.sources import Source, find_source
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.table.roles import peek
from ensemble_pipeline.tracking.defaults import mlflow_defaults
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
        self.warnings: list[str] = []
        self.name = ""
        self.whole = self.model_is_due = False
        self._tracking_failure = ""
        self._exits = ExitStack()
        self._watchdog: threading.Timer | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            with secrets_hidden(), mlflow_defaults, self._exits:
                yield
        finally:
            _active.reset(token)

    def warn(self, *texts: str) -> None:
        self.warnings += map(redact, texts)
        self.terminal.warn(*texts)

    def _lose_tracking(self, error: Exception) -> None:
        if not self._tracking_failure:
            self._tracking_failure = (
                f"MLflow at {self.tracker.uri} failed, so its run is incomplete: "
                + redact(str(error))[:200]
            )
            self.warn(self._tracking_failure)

    def track(self, action: Callable[[Tracker], object]) -> None:
        """Once a run is under way, losing MLflow must not lose the model."""
        if not self._tracking_failure:
            try:
                action(self.tracker)
            except Exception as error:
                self._lose_tracking(error)

    def _end_tracking(self, status: str, error: str) -> None:
        tags = {"error": redact(error)[:1000]} if error else {}
        seconds = {f"seconds.{node}": value for node, value in self.seconds.items()}
        seconds["seconds"] = time.time() - self.started
        settings = self.bench.options.model_dump(exclude={"predictions", "keep", "explain"})
        self.tracker.end(status, settings, seconds, tags)

    @contextmanager
    def _tracked(self, place: str) -> Iterator[None]:
        self.tracker = Tracker(place)
        try:
            yield
        except BaseException as error:
            with suppress(Exception):  # The run's own error is the one to show.
                if isinstance(error, Exception) and not self.tracker.tried:
                    self.tracker.open(self.name)
                if self.tracker.run_id:
                    killed = isinstance(error, KeyboardInterrupt)
                    self._end_tracking("KILLED" if killed else "FAILED", str(error))
            raise
        try:
            status = "FAILED" if self._tracking_failure else "FINISHED"
            self._end_tracking(status, self._tracking_failure)
        except Exception as error:
            self._lose_tracking(error)

    @contextmanager
    def _cleaned(self, claimed: Claim) -> Iterator[None]:
        """Finished work is kept after a crash or an interruption, for the next run to pick up."""
        work, resumed = self.bench.work, claimed.keep
        claimed.keep = True
        try:
            yield
        except BaseException as error:
            self.cluster.halt(error)
            if not isinstance(error, KeyboardInterrupt):
                self.cluster.wait_for_start()
            has_fits = resumed or any(name.startswith("fit-") for name in work.used)
            if self.order and isinstance(error, UserError) and not has_fits:
                with suppress(OSError, UserError):
                    self._discard_work(claimed)
            raise
        finally:
            self.disarm()
            with suppress(OSError, UserError):
                storage.remove(f"{work.root}/scratch")
        self.cluster.wait_for_start()
        if self.order:
            self._discard_work(claimed)
        elif self.whole:
            work.forget_unused()

    def _discard_work(self, claimed: Claim) -> None:
        if self.bench.work.root != str(claimed.private):
            storage.remove(self.bench.work.root)
        claimed.keep = False

    def _claim_work(self, work: str | None, out: Claim) -> tuple[str, Claim]:
        """The folder for work files, which no other run uses, and the claim that makes it so."""
        parent = storage.absolute(work or str(out.private.parent))
        if parent == str(out.private.parent):
            return str(out.private), out
        if self.order or not storage.is_local(parent):
            return f"{parent}/{PRIVATE}-{out.identity}", out
        # Kedro's stages outlast the run, and serve any output folder.
        claimed = self._exits.enter_context(claim(Path(parent)))
        return str(claimed.private), claimed

    def begin(
        self, options: Options, name: str, load_table: Callable[[str], Any], tables: list[str]
    ) -> dict[str, Source]:
        if "://" in options.out:
            raise UserError(f"--out {options.out} is a URL. Name a folder on this machine.")
        self.name = name or "train"
        self.cluster = Cluster(options.master or configured_master())
        require_shared_work(self.cluster.master, options.work)
        out = Path(options.out).expanduser().resolve()
        out_claim = self._exits.enter_context(claim(Path(options.out).expanduser()))
        root, work_claim = self._claim_work(options.work, out_claim)
        clock = Clock(options.time_limit, self.started)
        self.bench = Workbench(options, Work(root), self.cluster, clock)
        self._exits.enter_context(self._tracked(out_claim.identity))
        self._exits.enter_context(self._cleaned(work_claim))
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
        self.tracker.open(self.name)  # While Spark starts.
        self.warn(*self.tracker.warnings)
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
