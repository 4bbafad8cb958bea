"""Fit the transforms and the summaries, which see no labels, and look for order, copies and leaks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ensemble_pipeline.errors import UserError, located
from ensemble_pipeline.features.copies import Copies
from ensemble_pipeline.features.leaks import find_leaks
from ensemble_pipeline.features.space import Space, fit_space
from ensemble_pipeline.features.transform import Sample
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import evenly, join_frames
from ensemble_pipeline.stages.copies import count_copies, find_copies, has_repeats
from ensemble_pipeline.stages.workbench import Workbench
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.examples import (
    Examples,
    labelled_rows,
    needed_columns,
    sample_size,
    with_labels,
)
from ensemble_pipeline.table.order import blocks_differ
from ensemble_pipeline.table.parts import SAMPLED_BLOCKS, Piece, Table
from ensemble_pipeline.table.runner import run_one
from ensemble_pipeline.table.work import fingerprint

_LEAK_ROWS = 5000
_BLOCKS_IF_ORDERED = 256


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
        for name in schema.lists:
            if pa.types.is_list((cells := piece.sheet.cells(name)).type):
                values = cells.flatten().unique()
                keys = schema[name].category_keys(values)
                names.update(zip(keys.tolist(), values.to_pylist(), strict=True))
    return Sample(schema, join_frames(frames), names)


def _pieces(table: Table, schema: Schema, training_rows: int, blocks: int) -> list[Piece]:
    numbers = table.sample_numbers(sample_size(len(table.census)), training_rows, blocks=blocks)
    return with_labels(schema.label, table.at(numbers, needed_columns(schema)))


def _copies(
    table: Table, training_rows: int, space: Space, pieces: list[Piece], sample: Sample
) -> Copies | None:
    """Validation rows that the user gave are searched too, since they may copy training rows."""
    if space.schema.group:
        return None
    if training_rows < len(table):
        numbers = table.sample_numbers(sample_size(len(table.census)), start=training_rows)
        pieces = [*pieces, *table.at(numbers, needed_columns(space.schema))]
    elif not has_repeats(sample.frame):
        return None
    return find_copies(space, labelled_rows(space, pieces), len(table))


def _describe(
    key: str, table: Table, training_rows: int, schema: Schema, transforms: dict[str, Any]
) -> Description:
    pieces = _pieces(table, schema, training_rows, SAMPLED_BLOCKS)
    sample = _sample(schema, pieces)
    numbers = np.concatenate([piece.numbers for piece in pieces])
    block = numbers // table.block_rows
    ordered = blocks_differ(sample.frame, block)
    if ordered and len(np.unique(block)) < len(table.blocks(0, training_rows)):
        pieces = _pieces(table, schema, training_rows, _BLOCKS_IF_ORDERED)
        sample = _sample(schema, pieces)
        numbers = np.concatenate([piece.numbers for piece in pieces])
    space = fit_space(sample, transforms)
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
    if copies := _copies(table, training_rows, space, pieces, sample):
        rows = copies.grouped(rows)
    examples = Examples(
        key, table, training_rows, space, float(rows.weight.mean()), ordered, copies
    )
    return Description(examples, find_leaks(space, replace(rows, weight=np.ones(len(rows)))))


def describe(
    bench: Workbench, training: Table, validation: Table, schema: Schema, recipe: Recipe
) -> Description:
    table, transforms = training.followed_by(validation), recipe.active_transforms
    key = fingerprint(table.key, schema, transforms, bench.work.code)
    task = partial(_describe, key, table, len(training), schema, transforms)

    def compute(_: str) -> Description:
        description = run_one(bench.runner, task)
        examples = description.examples
        if examples.copies and len(table) > sample_size(len(table.census)):
            copies = replace(examples.copies, count=count_copies(bench.runner, examples))
            return replace(description, examples=replace(examples, copies=copies))
        return description

    return bench.work.once("description", key, compute)
