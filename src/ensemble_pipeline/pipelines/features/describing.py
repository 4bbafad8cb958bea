"""Fit the transforms and the summaries, which see no labels, and look for order, copies and leaks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ensemble_pipeline.errors import UserError, located
from ensemble_pipeline.evaluation.leaks import find_leaks
from ensemble_pipeline.execution.cache import fingerprint
from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.features.copies import Copies
from ensemble_pipeline.features.space import FeatureSet, fit_feature_set
from ensemble_pipeline.features.transform import Sample
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import evenly, join_frames
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.labelled import (
    LabelledTable,
    labelled_rows,
    needed_columns,
    sample_size,
    with_labels,
)
from ensemble_pipeline.table.order import blocks_differ
from ensemble_pipeline.table.parts import SAMPLED_BLOCKS, Table
from ensemble_pipeline.validation.copies import count_copies, find_copies, has_repeats

_LEAK_ROWS = 5000
_BLOCKS_IF_ORDERED = 256


@stored_as("Description")
@dataclass(frozen=True)
class Description:
    """`leaks` gives the AUC of each column that alone predicts the label suspiciously well."""

    labelled: LabelledTable
    leaks: dict[str, float]


def _sample(schema: Schema, sheets: list[Sheet]) -> Sample:
    frames, names = [], dict[int, str]()
    for sheet in sheets:
        with located(sheet.file):
            frames.append(schema.frame(sheet))
        for name in schema.lists:
            if pa.types.is_list((cells := sheet.cells(name)).type):
                values = cells.flatten().unique()
                keys = schema[name].category_keys(values)
                names.update(zip(keys.tolist(), values.to_pylist(), strict=True))
    return Sample(schema, join_frames(frames), names)


def _sheets(table: Table, schema: Schema, training_rows: int, blocks: int) -> list[Sheet]:
    numbers = table.sample_numbers(sample_size(len(table.stats)), training_rows, blocks=blocks)
    return with_labels(schema.label, table.at(numbers, needed_columns(schema)))


def _copies(
    table: Table, training_rows: int, feature_set: FeatureSet, sheets: list[Sheet], sample: Sample
) -> Copies | None:
    """Validation rows that the user gave are searched too, since they may copy training rows."""
    if feature_set.schema.group:
        return None
    if training_rows < len(table):
        numbers = table.sample_numbers(sample_size(len(table.stats)), start=training_rows)
        sheets = [*sheets, *table.at(numbers, needed_columns(feature_set.schema))]
    elif not has_repeats(sample.frame):
        return None
    return find_copies(feature_set, labelled_rows(feature_set, sheets), len(table))


def _describe(
    key: str, table: Table, training_rows: int, schema: Schema, transforms: dict[str, Any]
) -> Description:
    sheets = _sheets(table, schema, training_rows, SAMPLED_BLOCKS)
    sample = _sample(schema, sheets)
    numbers = np.concatenate([sheet.row_numbers for sheet in sheets])
    block = numbers // table.block_rows
    ordered = blocks_differ(sample.frame, block)
    if ordered and len(np.unique(block)) < len(table.blocks(0, training_rows)):
        sheets = _sheets(table, schema, training_rows, _BLOCKS_IF_ORDERED)
        sample = _sample(schema, sheets)
        numbers = np.concatenate([sheet.row_numbers for sheet in sheets])
    feature_set = fit_feature_set(sample, transforms)
    if not feature_set.features:
        raise UserError(f"{table.name}: no column gives a feature to learn from.")
    few = numbers[evenly(len(numbers), _LEAK_ROWS)]
    chosen = (np.flatnonzero(np.isin(sheet.row_numbers, few)) for sheet in sheets)
    rows = labelled_rows(
        feature_set,
        (p.take(own) for p, own in zip(sheets, chosen, strict=True) if len(own)),
    )
    if not len(rows):
        raise UserError(f"{table.name}: too few rows have both a label and a weight above 0.")
    if copies := _copies(table, training_rows, feature_set, sheets, sample):
        rows = copies.grouped(rows)
    labelled = LabelledTable(
        key, table, training_rows, feature_set, float(rows.weight.mean()), ordered, copies
    )
    return Description(labelled, find_leaks(feature_set, replace(rows, weight=np.ones(len(rows)))))


def describe(
    bench: Workbench, training: Table, validation: Table, schema: Schema, recipe: Recipe
) -> Description:
    table, transforms = training.followed_by(validation), recipe.active_transforms
    key = fingerprint(table.key, schema, transforms, bench.work.code)
    task = partial(_describe, key, table, len(training), schema, transforms)

    def compute(_: str) -> Description:
        description = run_one(bench.runner, task)
        labelled = description.labelled
        if labelled.copies and len(table) > sample_size(len(table.stats)):
            copies = replace(labelled.copies, count=count_copies(bench.runner, labelled))
            return replace(description, labelled=replace(labelled, copies=copies))
        return description

    return bench.work.once("description", key, compute)
