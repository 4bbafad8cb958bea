"""Run the product's pipelines from any folder and any program, with the catalog of conf/base.

A KedroSession would need this project to be the configured one, and its configuration loader would
replace global resolvers. Both may be the user's, so the runner is called directly.
"""

import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from ensemble_pipeline.process import variable_defaults

# Importing Kedro's runner would otherwise configure the program's logging.
_UNCHANGED = Path(__file__).parent / "project" / "unchanged_logging.yml"
with variable_defaults({"KEDRO_LOGGING_CONFIG": str(_UNCHANGED)}):
    from kedro.framework.hooks.specs import DatasetSpecs, NodeSpecs
    from kedro.io import MemoryDataset
    from kedro.runner import SequentialRunner
    from pluggy import PluginManager

    from ensemble_pipeline.catalog.current import ProjectCatalog
    from ensemble_pipeline.catalog.entries import run_values
    from ensemble_pipeline.evaluation.results import Results
    from ensemble_pipeline.parameters import TABLE_OPTIONS, parse_parameters
    from ensemble_pipeline.pipelines.wiring import product_pipelines
    from ensemble_pipeline.project.datasets import FilesDataset
    from ensemble_pipeline.project.hooks import RunHooks
    from ensemble_pipeline.project.quiet import quiet
    from ensemble_pipeline.project.run import Manner
    from ensemble_pipeline.recipes.files import CONF

_FROM_THE_RUN = re.compile(r"\$\{run:(\w+)\}")


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    if not isinstance(value, str):
        return value
    if whole := _FROM_THE_RUN.fullmatch(value):
        return values[whole[1]]
    return _FROM_THE_RUN.sub(lambda found: str(values[found[1]]), value)


def make_catalog(
    given: Mapping[str, Any], in_memory: Mapping[str, Any], started: float | None = None
) -> ProjectCatalog:
    """The catalog for these parameters. `in_memory` has the values of any datasets, such as frames."""
    parameters = parse_parameters(given, Path.cwd())
    values = run_values(parameters.options, Path.cwd(), started or time.time(), lasting=False)
    written = yaml.safe_load((CONF / "base" / "catalog.yml").read_bytes())
    entries = {
        name: {key: _filled(value, values) for key, value in entry.items()}
        for name, entry in written.items()
        if name not in (*TABLE_OPTIONS, *in_memory) and _FROM_THE_RUN.search(str(entry))
    }
    catalog = ProjectCatalog.from_config(entries)
    for name in TABLE_OPTIONS.keys() - in_memory.keys():
        catalog[name] = FilesDataset(values[TABLE_OPTIONS[name]])
    for name, value in in_memory.items():
        catalog[name] = MemoryDataset(value, copy_mode="assign")
    catalog["results"] = MemoryDataset(copy_mode="assign")
    catalog["parameters"] = for_nodes = parameters.for_nodes()
    for name, value in for_nodes.items():
        catalog[f"params:{name}"] = value
    assert isinstance(catalog, ProjectCatalog)
    return catalog


def launch(
    pipeline_name: str,
    given: Mapping[str, Any],
    frames: Mapping[str, Any] | None = None,
    *,
    silent: bool = False,
    started: float | None = None,
    last: bool = False,
) -> tuple[Results, list[str]]:
    """Run a pipeline that publishes a model, such as `train`. Returns its results and warnings.

    The work folder goes when the run ends, so the nodes that only serve to show it are left out.
    """
    with quiet:
        catalog = make_catalog(given, frames or {}, started)
        pipeline = product_pipelines()[pipeline_name].to_outputs("output_folder")
        manner = Manner(Path(catalog.load("params:out")).name, silent, lasting=False, last=last)
        hooks, manager = RunHooks(manner), PluginManager("kedro")
        manager.add_hookspecs(NodeSpecs)
        manager.add_hookspecs(DatasetSpecs)
        manager.register(hooks)
        run = {
            "pipeline_names": [pipeline_name],
            "project_path": Path.cwd(),
            "only_missing_outputs": False,
        }
        hooks.after_catalog_created(catalog)
        with hooks.ending_on_error():
            hooks.before_pipeline_run(run, pipeline, catalog)
            SequentialRunner().run(pipeline, catalog, manager)
            hooks.after_pipeline_run()
    return catalog.load("results"), manner.warnings
