"""Kedro's hooks. They only observe: they hold the locks, keep the ledger, and tell what happens."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DatasetError, SharedMemoryDataCatalog
from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.catalog.current import ProjectCatalog
from ensemble_pipeline.errors import UserError, interrupt_kept, redact
from ensemble_pipeline.pipelines.stages import is_products, short_name
from ensemble_pipeline.pipelines.wiring import product_pipelines
from ensemble_pipeline.project.interrupts import interrupts
from ensemble_pipeline.project.run import BEFORE_THE_FITS, Manner, Run
from ensemble_pipeline.project.telling import tell


def _unwrapped(error: BaseException) -> BaseException:
    """Kedro wraps whatever a dataset raises, which would hide a mistake or a full disk."""
    cause = error
    while isinstance(cause, DatasetError) and cause.__cause__:
        cause = cause.__cause__
    if isinstance(cause, UserError | OSError):
        return cause
    return UserError(str(error)) if isinstance(error, DatasetError) else error


def _hide_secrets_in_workflow(project: Path) -> None:
    """Kedro-Viz writes a failed run's traceback down for its Workflow page."""
    with suppress(OSError, ValueError):
        file = project / ".viz" / "kedro_pipeline_events.json"
        events = json.loads(file.read_bytes())
        for event in events:
            event |= {key: redact(event[key]) for key in event.keys() & {"error", "traceback"}}
        file.write_text(json.dumps(events))


class RunHooks:
    """A pipeline without any of the product's nodes is left to Kedro."""

    def __init__(self, manner: Manner | None = None) -> None:
        self._manner = manner
        self._run: Run | None = None
        self._nodes: dict[str, tuple[float, ExitStack]] = {}
        self._last_seen: dict[str, dict[str, Any]] = {}

    @hook_impl
    def after_catalog_created(self, catalog: Any) -> None:
        if isinstance(catalog, ProjectCatalog):
            pipelines = product_pipelines().values()
            catalog.made = frozenset(name for own in pipelines for name in own.all_outputs())

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: Any
    ) -> None:
        self._end(KeyboardInterrupt())  # No hook hears of a run that Ctrl-C ends.
        if not any(map(is_products, pipeline.nodes)):
            return
        if isinstance(catalog, SharedMemoryDataCatalog):
            raise UserError(
                "ParallelRunner cannot share one Spark session among its processes. "
                "Use ThreadRunner, or the default runner: Spark spreads the work either way."
            )
        names = [n for n in run_params["pipeline_names"] or () if n not in ("__default__", "train")]
        self._run = Run(pipeline, catalog, self._manner or Manner())
        try:
            folder, only_missing = run_params["project_path"], run_params["only_missing_outputs"]
            self._run.begin(Path(folder), " ".join(names), only_missing=only_missing)
        except BaseException as error:
            self._end(_unwrapped(error))
            raise

    def _end(self, error: BaseException | None) -> None:
        for name in list(self._nodes):
            self._nodes.pop(name)[1].close()
        self._last_seen.clear()
        run, self._run = self._run, None
        if run and error:
            run.exits.__exit__(type(error), error, error.__traceback__)
        elif run:
            run.exits.close()

    @hook_impl
    def after_pipeline_run(self) -> None:
        if self._run and not self._run.seconds:
            self._run.terminal.say("Every output is current, so no node was run.")
        self._end(None)

    @hook_impl(trylast=True)
    def on_pipeline_error(self, error: BaseException, run_params: dict[str, Any]) -> None:
        _hide_secrets_in_workflow(Path(run_params["project_path"]))
        self._end(_unwrapped(error))

    @contextmanager
    def ending_on_error(self) -> Iterator[None]:
        """End the run whatever stops it, and raise a dataset's error as what it is."""
        try:
            with interrupt_kept():
                yield
        except BaseException as error:
            self._end(cause := _unwrapped(error))
            if cause is error:
                raise
            raise cause from None

    @hook_impl
    def on_node_error(self, error: BaseException) -> None:
        self.halt(error)

    def halt(self, reason: BaseException) -> None:
        """Stop the tasks of all running nodes, for which ThreadRunner would otherwise wait."""
        if self._run and hasattr(self._run, "engine"):
            self._run.cluster.halt_soon(reason)

    @hook_impl
    def before_node_run(self, node: Node) -> None:
        if not (run := self._run):
            return
        interrupts.release()
        name, bar = short_name(node), ExitStack()
        if is_products(node):
            if {"sample", "new_rows", "shared_folds"}.intersection(node.outputs):
                run.import_ahead()
            if BEFORE_THE_FITS.intersection(node.inputs):
                run.disarm()
            title, progress = name.replace("_", " ").capitalize(), run.engine.progress
            follow = (lambda: progress.get(name)) if "fit" in node.tags else run.cluster.share_done
            bar.enter_context(run.terminal.working(title, follow))
        else:
            run.cluster.wait_for_start()  # A user's node may ask for the Spark session.
        self._nodes[node.name] = time.time(), bar

    @hook_impl
    def after_node_run(self, node: Node, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        if self._run and node.outputs and is_products(node):
            self._last_seen[node.name] = inputs | outputs
        else:
            self._finish(node)

    def _finish(self, node: Node) -> None:
        if self._run and node.name in self._nodes:
            started, bar = self._nodes.pop(node.name)
            bar.close()
            self._run.seconds[short_name(node)] = time.time() - started

    @hook_impl
    def before_dataset_saved(self, dataset_name: str) -> None:
        if self._run and dataset_name == "model":
            interrupts.hold()

    @hook_impl
    def after_dataset_saved(self, dataset_name: str, node: Node) -> None:
        if not self._run or dataset_name not in (catalog := self._run.catalog).made:
            return
        # Of a user's node, the ledger follows only what it takes from the product.
        given = node.inputs if is_products(node) else catalog.made.intersection(node.inputs)
        catalog.ledger.record(dataset_name, node, given)
        if is_products(node) and dataset_name == node.outputs[-1]:
            self._finish(node)
            tell(self._run, dataset_name, self._last_seen.pop(node.name))
