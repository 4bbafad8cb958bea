"""Refuse a run that would write over one of its inputs, or over a file that no run wrote."""

import glob
from collections.abc import Iterable, Iterator
from pathlib import Path

from kedro.pipeline import Pipeline

from ensemble_pipeline.catalog.current import ProjectCatalog
from ensemble_pipeline.catalog.output import DOCUMENTS, SWEEP_DOCUMENTS
from ensemble_pipeline.catalog.published import DraftedDataset, ModelDataset, PredictionsDataset
from ensemble_pipeline.catalog.tables import TABLES
from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.execution import storage
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.report.predictions import check_ending


def _named_in(catalog: ProjectCatalog, names: Iterable[str]) -> Iterator[str]:
    """The paths and URLs in these entries, whether or not this run loads them."""
    for name in names:
        entry = catalog.config_resolver.config.get(name, {})
        for named in (*(entry.get("files") or ()), entry.get("filepath"), entry.get("path")):
            if isinstance(named, str):
                yield from (named, *glob.glob(named, recursive=True))


def _check_output_folder(
    out: Path, outputs: list[Path], inputs: set[str], *, has_model: bool
) -> None:
    local = [Path(url) for url in inputs if storage.is_local(url)]
    for output in outputs:
        if any(path.is_relative_to(output.resolve()) for path in local):
            raise UserError(
                f"--out {out}: its {output.name} is an input of this run. Name another folder."
            )
    taken = [output.name for output in outputs if output.exists() or output.is_symlink()]
    if taken and not has_model:
        raise UserError(
            f"--out {out} holds {listing(taken)}, which no run wrote. Name another folder."
        )


def _check_predictions(url: str, out: Path, inputs: set[str]) -> None:
    check_ending(url)
    place = storage.absolute(url)
    in_a_folder = any(place.startswith(f"{own}/") for own in inputs) and storage.exists(url)
    if place in inputs or in_a_folder:
        raise UserError(f"predictions: {url} is one of the input files. Name another file.")
    if Path(place) in (out / name for name in (*DOCUMENTS, *SWEEP_DOCUMENTS)):
        raise UserError(f"predictions: {url} is another output of the run. Name another file.")


def refuse_overwriting(
    pipeline: Pipeline, catalog: ProjectCatalog, out: Path, sources: Iterable[Source]
) -> None:
    named = _named_in(catalog, {*TABLES, *pipeline.inputs()} - catalog.made)
    read = (file.url for source in sources for file in source.files)
    inputs = {storage.absolute(url) for url in (*named, *read)}
    if "parent_model" in pipeline.inputs():
        parent = catalog.load("parent_model").file.resolve()
        if (parent.parents[1] / "MLmodel").is_file() and out.resolve().is_relative_to(
            parent.parents[1]
        ):
            raise UserError(
                f"--out {out} lies inside the model that is updated. Name another folder."
            )
        inputs.add(str(parent))
    outputs = {name: catalog.get(name) for name in pipeline.all_outputs()}
    if "output_folder" in outputs:
        ours = [d.path for d in outputs.values() if isinstance(d, DraftedDataset | ModelDataset)]
        has_model = (out / "model" / IN_MODEL_FOLDER).is_file() or catalog["model"].exists()
        _check_output_folder(out, sorted(ours), inputs, has_model=has_model)
    if isinstance(predictions := outputs.get("predictions"), PredictionsDataset):
        _check_predictions(predictions.url, out, inputs)
