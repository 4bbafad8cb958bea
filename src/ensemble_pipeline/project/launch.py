"""Run the project's pipelines from any folder and any program.

A KedroSession would need this project to be the configured one, and Kedro has one for the whole
process. That may be the user's, so the runner is called directly.
"""

from importlib import import_module
from pathlib import Path

from ensemble_pipeline.process import variable_defaults
from ensemble_pipeline.project.quiet import quiet
from ensemble_pipeline.project.run import Order, Run

_KEDRO_LOGGING = {"KEDRO_LOGGING_CONFIG": str(Path(__file__).with_name("unchanged_logging.yml"))}


def _run_pipeline(name: str) -> None:
    with variable_defaults(_KEDRO_LOGGING):
        from kedro.runner import SequentialRunner
    from kedro.framework.hooks.specs import DatasetSpecs, NodeSpecs
    from kedro.io import DataCatalog, MemoryDataset
    from pluggy import PluginManager

    from ensemble_pipeline.project.hooks import RunHooks, begin_run

    # By name, as Kedro finds it: the registry lies above this package.
    pipeline = import_module("ensemble_pipeline.pipeline_registry").register_pipelines()[name]
    # Every stage runs at once, and a stopped run resumes from the cache, so no dataset is saved.
    catalog = DataCatalog({own: MemoryDataset(copy_mode="assign") for own in pipeline.datasets()})
    hooks = PluginManager("kedro")
    hooks.add_hookspecs(NodeSpecs)
    hooks.add_hookspecs(DatasetSpecs)
    hooks.register(RunHooks())
    begin_run([name], pipeline, catalog)
    SequentialRunner().run(pipeline, catalog, hooks)


def launch(order: Order, pipeline: str) -> list[str]:
    """Run the pipeline of that name, and return the run's warnings."""
    run = Run(order, order.started)
    with quiet, run.entered():
        _run_pipeline(pipeline)
    return run.warnings
