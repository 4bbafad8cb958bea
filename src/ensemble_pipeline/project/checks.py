"""The mistakes that can be found before any node runs."""

from pathlib import Path

from kedro.io import MemoryDataset
from kedro.pipeline import Pipeline

from ensemble_pipeline.catalog.current import ProjectCatalog
from ensemble_pipeline.catalog.tables import TABLES, open_table
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.pipelines.stages import STAGES, is_products
from ensemble_pipeline.pipelines.sweep.settings import list_settings
from ensemble_pipeline.pipelines.wiring import product_pipelines
from ensemble_pipeline.project.datasets import FilesDataset
from ensemble_pipeline.project.overwriting import refuse_overwriting
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.table.roles import peek


def _open_files(engine: Engine, pipeline: Pipeline, catalog: ProjectCatalog) -> dict[str, Source]:
    sources = {}
    for name in (own for own in TABLES if own in pipeline.inputs()):
        dataset = catalog[name]
        if isinstance(dataset, FilesDataset):
            sources[name] = open_table(engine, dataset.load(), name)
        elif isinstance(dataset, MemoryDataset) and not dataset.exists():
            raise UserError(
                f"{name} is made by a node that this run leaves out. Add that node's pipeline, as "
                f"in `kedro run --pipelines mine,train`, or give {name} a catalog entry."
            )
    return sources


def _name_the_first_to_rerun(causes: set[str], catalog: ProjectCatalog) -> None:
    stages = product_pipelines()
    for stage in (*STAGES, "update", "sweep"):
        for name in sorted(causes & stages[stage].all_outputs()):
            stale = "is stale: the data, settings or code have changed"
            state = stale if catalog[name].exists() else "is missing"
            raise UserError(
                f"{name} {state}. Run `kedro run --pipeline {stage}` first, with the same parameters."
            )


def _check_earlier_work(pipeline: Pipeline, catalog: ProjectCatalog) -> None:
    """What the product's nodes take from an earlier run must be current. A model may be of any age."""
    needed = {name for node in pipeline.nodes if is_products(node) for name in node.inputs}
    earlier = (needed & pipeline.inputs() & catalog.made) - {"model"}
    if earlier:  # What a user's node is about to make anew cannot be vouched for.
        catalog.ledger.outdate(pipeline.all_outputs() & set(TABLES))
    if causes := set(filter(None, map(catalog.ledger.stale_because, earlier))):
        _name_the_first_to_rerun(causes, catalog)
    if "model" in needed & pipeline.inputs() and not catalog["model"].exists():
        raise UserError(
            f"there is no model at {catalog['model']._describe().get('filepath')}, or none of that "
            "version. Run `kedro run`, or its pipelines up to evaluation."
        )


def _outdate_what_will_change(pipeline: Pipeline, catalog: ProjectCatalog) -> None:
    """Kedro never reruns a node because its parent reran, so the ledger must see that coming."""
    for node in pipeline.nodes:
        if is_products(node):
            records = catalog.ledger.records
            by_another = [n for n in node.outputs if n in records and records[n].node != node.name]
            catalog.ledger.outdate(by_another)
        elif not all(map(catalog.exists, node.outputs)):
            catalog.ledger.outdate(set(node.outputs) & set(TABLES))


def check_run(
    pipeline: Pipeline, catalog: ProjectCatalog, out: Path, *, only_missing: bool
) -> None:
    if "shared_folds" in pipeline.all_outputs():
        list_settings(
            *(catalog.load(f"params:{own}") for own in ("invocation", "recipe_changes", "vary"))
        )
    sources = _open_files(catalog.load("engine"), pipeline, catalog)
    for name in sorted(pipeline.all_outputs()):
        if isinstance(catalog.get(name), FilesDataset):
            raise UserError(
                f"{name} names input files, which are never written, and a node also makes it. "
                "Name no files for it, or leave that node's pipeline out."
            )
    refuse_overwriting(pipeline, catalog, out, sources.values())
    if "model" in pipeline.inputs() and catalog.load("params:model"):
        raise UserError(
            "the parameter `model` is set, but `prediction` takes the catalog's model. "
            "Run the pipeline `predict`, or remove the parameter."
        )
    if "train_table" in sources and "parent_model" not in pipeline.inputs():
        peek(sources["train_table"], catalog.load("params:reading"), catalog.load("params:roles"))
    _check_earlier_work(pipeline, catalog)
    catalog.follow(pipeline)
    if only_missing:
        _outdate_what_will_change(pipeline, catalog)
