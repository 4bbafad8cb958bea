"""Tell whether a model has learned a file, or a whole table."""

from functools import partial

from ensemble_pipeline.execution.runner import Runner, run_one
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.reading.fingerprints import unpacked_content
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training.describing import content_of_table


def _known(model: Ensemble) -> set[str]:
    return set(model.history.contents if model.history else ())


def learned_files(model: Ensemble, source: Source) -> list[str]:
    """The names of those that it has learned, as they are or before they were compressed."""
    known = _known(model)
    return [
        file.name
        for file in source.files
        if known and (file.content in known or unpacked_content(file.url, file.stamp) in known)
    ]


def has_learned(runner: Runner, model: Ensemble, table: Table) -> bool:
    """One of its files, or all its rows in whatever format."""
    known = _known(model)
    if not known.isdisjoint(table.contents):
        return True
    if not any(own.startswith(f"{len(table)}:") for own in known):
        return False
    return run_one(runner, partial(content_of_table, table, model.schema)) in known
