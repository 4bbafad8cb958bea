"""Fit the transforms and the summaries, which see no labels, and look for leaks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ensemble_pipeline.errors import UserError, located
from ensemble_pipeline.features.leaks import find_leaks
from ensemble_pipeline.features.space import fit_space
from ensemble_pipeline.features.transform import Sample
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import evenly, join_frames
from ensemble_pipeline.schema.hashing import text_keys
from ensemble_pipeline.stages.workbench import Workbench
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.examples import (
    Examples,
    labelled_rows,
    needed_columns,
    sample_size,
    with_labels,
)
from ensemble_pipeline.table.parts import Piece, Table
from ensemble_pipeline.table.runner import run_one
from ensemble_pipeline.table.work import fingerprint

_LEAK_ROWS = 5000


@stored_as("Description")
@dataclass(frozen=True)
class Description:
    """`leaks` gives the AUC of each column that alone predicts the label suspiciously well."""

    examples: Examples
    leaks: dict[str, float]


def _sample(schema: Schema, pieces: list[Piece]) -> Sample:
    frames, names = [], dict[int, str]()
    for piece in pieces:
        with located(piece.file):
            frames.append(schema.frame(piece.sheet))
        for cells in (piece.sheet.columns.get(column) for column in schema.lists):
            if cells is not None and hasattr(cells, "flatten"):
                values = cells.flatten().unique()
                names.update(zip(text_keys(values).tolist(), values.to_pylist(), strict=True))
    return Sample(schema, join_frames(frames), names)


def _describe(
    key: str, table: Table, training_rows: int, schema: Schema, transforms: dict[str, Any]
) -> Description:
    numbers = table.sample_numbers(sample_size(len(table.census)), training_rows)
    pieces = with_labels(schema.label, table.at(numbers, needed_columns(schema)))
    numbers = np.concatenate([piece.numbers for piece in pieces])
    space = fit_space(_sample(schema, pieces), transforms)
    if not space.features:
        raise UserError(f"{table.name}: no column gives a feature to learn from.")
    few = numbers[evenly(len(numbers), _LEAK_ROWS)]
    chosen = (np.flatnonzero(np.isin(piece.numbers, few)) for piece in pieces)
    rows = labelled_rows(
        space,
        (p.take(own) for p, own in zip(pieces, chosen, strict=True) if len(own)),
    )
    if not len(rows):
        raise UserError(f"{table.name}: too few rows have both a label and a weight above 0.")
    examples = Examples(key, table, training_rows, space, float(rows.weight.mean()))
    return Description(examples, find_leaks(space, replace(rows, weight=np.ones(len(rows)))))


def describe(
    bench: Workbench, training: Table, validation: Table, schema: Schema, recipe: Recipe
) -> Description:
    table, transforms = training.followed_by(validation), recipe.active_transforms
    key = fingerprint(table.key, schema, transforms, bench.work.code)
    task = partial(_describe, key, table, len(training), schema, transforms)
    return bench.work.once("description", key, lambda _: run_one(bench.runner, task))
