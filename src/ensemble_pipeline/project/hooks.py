"""Kedro's hooks: start the run from the catalog, and time each node."""

import time
from contextlib import ExitStack
from typing import Any

from kedro.framework.hooks import hook_impl
from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Pipeline
from kedro.pipeline.node import Node

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.options import Options, parse_options
from ensemble_pipeline.project.datasets import FilesDataset, StageDataset
from ensemble_pipeline.project.run import TRAINING_TABLES, Run, active, is_active

# Parameters that only the catalog reads.
_PATHS = ("train", "validation", "test", "score")


def _options(catalog: DataCatalog) -> Options:
    if order := active().order:
        return order.options
    return parse_options(
        {key: value for key, value in catalog.load("parameters").items() if key not in _PATHS}
    )


def _load_table(catalog: DataCatalog, name: str) -> Any:
    run = active()
    if run.order:
        return run.order.tables.get(name, ())
    dataset, training = catalog.get(name), catalog.get("train_table")
    if not isinstance(dataset, FilesDataset):
        if "spark" in type(dataset).__module__.lower():
            _ = (
                run.cluster.context
            )  # The dataset then joins this session and starts none of its own.
        return catalog.load(name)
    # The sample's test rows are of no use beside the user's own training rows.
    left_over = dataset.is_sample and not (
        isinstance(training, FilesDataset) and training.is_sample
    )
    return () if left_over else dataset.load()


def begin_run(pipeline_names: list[str], pipeline: Pipeline, catalog: DataCatalog) -> None:
    """Fill in the active run, and put its sources in the catalog."""
    run, options, inputs = active(), _options(catalog), pipeline.inputs()
    earlier = [
        dataset for name in sorted(inputs) if isinstance(dataset := catalog.get(name), StageDataset)
    ]
    tables = [
        *(TRAINING_TABLES if earlier or inputs & set(TRAINING_TABLES) else ()),
        *(inputs & {"scoring_table"}),
    ]
    names = [name for name in pipeline_names if name not in ("__default__", "train")]
    run.model_is_due = "model" in pipeline.all_outputs()
    run.whole = "train_table" in inputs and run.model_is_due
    sources = run.begin(options, " ".join(names), lambda name: _load_table(catalog, name), tables)
    for name, source in sources.items():
        catalog[name] = MemoryDataset(source, copy_mode="assign")
    catalog["params:recipe"] = options.recipe
    for dataset in sorted(earlier, key=lambda dataset: list(run.stamps).index(dataset.stage)):
        dataset.check()
    if "model" in inputs and not catalog.exists("model"):
        raise UserError(
            f"{options.out} holds no model. Run `kedro run`, or its pipelines up to evaluation."
        )


class RunHooks:
    """The project's own session opens the run. Under a plain KedroSession, these hooks do."""

    def __init__(self) -> None:
        self._opened = ExitStack()

    @hook_impl
    def before_pipeline_run(
        self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog
    ) -> None:
        self.on_pipeline_error(
            KeyboardInterrupt()
        )  # No hook was told if Ctrl-C ended the last run.
        with ExitStack() as opening:
            if not is_active():
                opening.enter_context(Run(None, time.time()).entered())
            begin_run(run_params["pipeline_names"] or [], pipeline, catalog)
            self._opened = opening.pop_all()

    @hook_impl
    def after_pipeline_run(self) -> None:
        self._opened.close()

    @hook_impl
    def on_pipeline_error(self, error: BaseException) -> None:
        self._opened.__exit__(type(error), error, error.__traceback__)

    @hook_impl
    def before_node_run(self) -> None:
        self._node_started = time.time()

    @hook_impl
    def after_node_run(self, node: Node) -> None:
        active().seconds[node.name] = time.time() - self._node_started
