"""What surrounds a run's nodes, from its start to any end: locks, Spark, MLflow and cleaning up."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, cast, get_args

from kedro.pipeline import Pipeline

from ensemble_pipeline.catalog.current import ProjectCatalog
from ensemble_pipeline.catalog.output import Claim, claim, drafts_in
from ensemble_pipeline.catalog.published import OutputFolderDataset
from ensemble_pipeline.catalog.work import EngineDataset
from ensemble_pipeline.errors import UserError, redact, secrets_hidden
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.session import check_master, dismiss, wait_for_start_ahead
from ensemble_pipeline.features.fields import name_keys
from ensemble_pipeline.model.decision import RuleKind
from ensemble_pipeline.parameters import Options
from ensemble_pipeline.pipelines.wiring import product_pipelines
from ensemble_pipeline.project.checks import check_run
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.recipes.varying import as_written
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.table.roles import NamedColumns
from ensemble_pipeline.tracking.defaults import mlflow_defaults
from ensemble_pipeline.tracking.records import leading
from ensemble_pipeline.tracking.tracker import Tracker

# The options that MLflow is told of.
_OF_ANY_RUN = {
    *Reading.model_fields, *get_args(RuleKind), "train", "test", "master", "out", "work"
}  # fmt: skip
_OF_TRAINING = {
    *_OF_ANY_RUN, *NamedColumns.model_fields, "score", "recipe", "only", "metric", "time_limit", "seed",
    "sample",
}  # fmt: skip
_OF_AN_UPDATE = {*_OF_ANY_RUN, "model", "half_life"}

# The last dataset that a training, or a sweep, makes before its first fit.
BEFORE_THE_FITS = {"plan", "shared_folds"}

_NEEDED_LATER = (
    "scipy.optimize",
    "ensemble_pipeline.report.page",
    "matplotlib.backends.backend_svg",
    "mlflow.pyfunc",
)


def _load_what_is_needed_later() -> None:
    for module in _NEEDED_LATER:
        import_module(module)
    name_keys(["a"])  # The first compiled function loads most of Numba.


@dataclass(frozen=True)
class Manner:
    """How a run shows itself, and what it leaves.

    `title` leads its name in MLflow. Unless its work is `lasting`, that goes once the run succeeds.
    The `last` run of a process lets Spark go while it cleans up.
    """

    title: str = ""
    quiet: bool = False
    lasting: bool = True
    last: bool = False
    warnings: list[str] = field(default_factory=list)


class Run:
    """One run of a pipeline that has nodes of the product's. Closing `exits` ends it."""

    engine: Engine
    tracker: Tracker

    def __init__(self, pipeline: Pipeline, catalog: ProjectCatalog, manner: Manner) -> None:
        self.pipeline, self.catalog, self.manner = pipeline, catalog, manner
        self.parameters = catalog.load("parameters")
        self.out = cast(OutputFolderDataset, catalog["output_folder"]).path
        self.terminal = Terminal(quiet=manner.quiet)
        self.seconds: dict[str, float] = {}
        self.description: list[str] = []
        self.exits = ExitStack()
        self._pipeline_name = ""
        self._updates = "parent_model" in pipeline.inputs()
        self._tracking_failure = ""
        self._watchdog: threading.Timer | None = None

    @property
    def cluster(self) -> Cluster:
        return cast(Cluster, self.engine.runner)

    def begin(self, folder: Path, pipeline_name: str, *, only_missing: bool) -> None:
        """Without a tracking server, MLflow's store lies in `folder`."""
        enter = self.exits.enter_context
        enter(secrets_hidden())
        enter(mlflow_defaults)
        self._pipeline_name = pipeline_name
        out_claim = work_claim = enter(claim(self.out))
        private = cast(EngineDataset, self.catalog["engine"]).folder
        if private != out_claim.private:
            work_claim = enter(claim(private.parent))
        self.engine = self.catalog.load("engine")
        check_master(self.cluster.master, self.parameters["work"])
        enter(self._tracked(folder, out_claim.identity))
        enter(self._cleaned(work_claim))
        check_run(self.pipeline, self.catalog, self.out, only_missing=only_missing)
        if not only_missing and "engine" in self.pipeline.inputs():
            self.cluster.start()
        self._arm()
        self.tracker.open(self._name())  # While Spark starts.
        self.warn(*self.tracker.warnings)
        ready = time.time()
        if wait_for_start_ahead():  # Or the first node would be charged with the wait.
            self.seconds["wait_for_spark"] = time.time() - ready

    def import_ahead(self) -> None:
        """Slow imports take a core that is idle while single tasks describe the table."""
        if "model" in self.pipeline.all_outputs():
            self.exits.enter_context(ThreadPoolExecutor(1)).submit(_load_what_is_needed_later)

    def _name(self) -> str:
        """The UI shows some twenty characters, so what tells runs apart comes first."""
        words = [self.manner.title or self._pipeline_name or "kedro", time.strftime("%H:%M:%S")]
        recipe = [Path(self.parameters["recipe"]).stem, *self.parameters["only"]]
        words += ["update"] if self._updates else recipe
        if (training := self.engine.sources.get("train_table")) and training.files:
            words.append(training.name)
        return redact(" ".join(words))

    def warn(self, *texts: str) -> None:
        self.manner.warnings.extend(map(redact, texts))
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

    def _departures(self, options: dict[str, Any]) -> dict[str, Any]:
        """What the user has set to something other than its default, but for where things go."""
        usual = Options().model_dump(mode="json")
        changed = {
            key: value
            for key, value in options.items()
            if value != usual[key] and key not in ("out", "work")
        }
        changes = {} if self._updates else self.parameters["recipe_changes"]
        return changed | {key: as_written(value) for key, value in changes.items()}

    def _end_tracking(self, status: str, error: str) -> None:
        tags = {"error": redact(error)[:1000]} if error else {}
        seconds = {f"seconds.{node}": value for node, value in self.seconds.items()}
        seconds["seconds"] = self.engine.budget.spent
        logged = _OF_AN_UPDATE if self._updates else _OF_TRAINING
        options = {key: value for key, value in self.parameters.items() if key in logged}
        options |= leading(self._departures(options))
        told = [f"Error: {error}"] if error else []
        told += [f"Warning: {text}" for text in self.manner.warnings]
        self.tracker.end(status, options, seconds, tags, [*told, *self.description])

    @contextmanager
    def _tracked(self, folder: Path, place: str) -> Iterator[None]:
        self.tracker = Tracker(folder, place)
        try:
            yield
        except BaseException as error:
            with suppress(Exception):  # The run's own error is the one to show.
                if isinstance(error, Exception) and not self.tracker.tried:
                    self.tracker.open(self._name())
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
        cache, resumed = self.engine.cache, claimed.keep
        claimed.keep = True
        shutil.rmtree(drafts_in(self.out), ignore_errors=True)
        try:
            yield
        except BaseException as error:
            self.cluster.halt(error)
            if not isinstance(error, KeyboardInterrupt):
                self.cluster.wait_for_start()
            has_fits = resumed or any(name.startswith("fit-") for name in cache.used)
            if isinstance(error, UserError) and not (self.manner.lasting or has_fits):
                with suppress(OSError, UserError):
                    self._discard_work(claimed)
            raise
        finally:
            self.disarm()
            shutil.rmtree(drafts_in(self.out), ignore_errors=True)
            with suppress(OSError, UserError):
                storage.remove(cache.scratch)
        self.cluster.wait_for_start()
        if self.manner.last:
            dismiss()
        if not self.manner.lasting:
            self._discard_work(claimed)
            return
        self._forget_earlier_work()

    def _forget_earlier_work(self) -> None:
        """After a whole pipeline. Datasets of the others may name files that go with it."""
        pipelines, ledger = product_pipelines(), self.catalog.ledger
        wholes = [pipelines[name].all_outputs() for name in ("train", "sweep", "update")]
        if any(map(ledger.has_remade, wholes)):
            ledger.forget_unless_remade(set[str]().union(*wholes))
            self.engine.cache.forget_unused()

    def _discard_work(self, claimed: Claim) -> None:
        if self.engine.cache.root != str(claimed.private):
            storage.remove(self.engine.cache.root)
        claimed.keep = False

    def _arm(self) -> None:
        """What comes before the fits cannot be hurried. If it alone passes the limit, the run stops."""
        budget = self.engine.budget
        if budget.limit and BEFORE_THE_FITS & self.pipeline.all_outputs():
            self._watchdog = threading.Timer(
                budget.left, lambda: self.cluster.halt(budget.too_short())
            )
            self._watchdog.daemon = True
            self._watchdog.start()

    def disarm(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
