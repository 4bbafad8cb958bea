"""Describe the labelled rows by a sample: their features, any order, copies and leaks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.errors import UserError, located
from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.fingerprints import digest
from ensemble_pipeline.execution.runner import Runner, run_one
from ensemble_pipeline.features.copies import Copies, row_keys
from ensemble_pipeline.features.leaks import find_leaks
from ensemble_pipeline.features.space import FeatureSet, fit_feature_set, fit_step
from ensemble_pipeline.features.transform import Sample, Step
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Rows, join_rows
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.labelled import LabelledParts, labelled_rows
from ensemble_pipeline.table.order import blocks_differ
from ensemble_pipeline.table.parts import SAMPLED_BLOCKS, Table
from ensemble_pipeline.table.usable import NONE_USABLE, sample_size, usable_sample
from ensemble_pipeline.validation.copies import count_copies, find_copies, has_repeats

_LEAK_ROWS = 5000
_BLOCKS_IF_ORDERED = 256

# The AUC of each column that alone predicts the label suspiciously well.
Leaks = dict[str, float]


@stored_as("SampledRows")
@dataclass(frozen=True)
class SampledRows:
    """A file with a sample of the training rows. `ordered` says that they differ from block to block."""

    file: str
    ordered: bool

    def read(self, schema: Schema) -> tuple[Rows, Sample]:
        """The rows, and what a transform may see of them."""
        rows, names = load(self.file)
        return rows, Sample(schema, rows.frame, names)


def _names_in_lists(schema: Schema, sheet: Sheet) -> dict[int, str]:
    names: dict[int, str] = {}
    for name in schema.lists:
        if pa.types.is_list((cells := sheet.cells(name)).type):
            values = cells.flatten().unique()
            keys = schema[name].category_keys(values)
            names.update(zip(keys.tolist(), values.to_pylist(), strict=True))
    return names


def _read_sample(
    table: Table, training_rows: int, schema: Schema, blocks: int
) -> tuple[Rows, dict[int, str]]:
    most = sample_size(table.width())
    sheets = usable_sample(table, schema, most, span=(0, training_rows), blocks=blocks)
    if not sheets:
        raise UserError(f"{table.name}: {NONE_USABLE}")
    each: list[Rows] = []
    names: dict[int, str] = {}
    for sheet in sheets:
        with located(sheet.file):
            label = schema.label.of(sheet)
            each.append(schema.rows(sheet, sheet.row_numbers, schema.frame(sheet), label))
        names |= _names_in_lists(schema, sheet)
    return join_rows(each), names


def _fair_sample(
    table: Table, training_rows: int, schema: Schema
) -> tuple[Rows, dict[int, str], bool]:
    rows, names = _read_sample(table, training_rows, schema, SAMPLED_BLOCKS)
    block = rows.number // table.block_rows
    ordered = blocks_differ(rows.frame, block)
    if ordered and len(np.unique(block)) < len(table.blocks(0, training_rows)):
        rows, names = _read_sample(table, training_rows, schema, _BLOCKS_IF_ORDERED)
    return rows, names, ordered


def _sample(folder: str, table: Table, training_rows: int, schema: Schema) -> SampledRows:
    rows, names, ordered = _fair_sample(table, training_rows, schema)
    return SampledRows(save(folder, (rows, names)), ordered)


def sample(
    runner: Runner, folder: str, table: Table, training_rows: int, schema: Schema
) -> SampledRows:
    return run_one(runner, partial(_sample, folder, table, training_rows, schema))


def transform(
    runner: Runner, _: str, sampled: SampledRows, schema: Schema, name: str, given: dict[str, Any]
) -> Step:
    return run_one(runner, lambda: fit_step(sampled.read(schema)[1], name, given))


def _copies(table: Table, training_rows: int, feature_set: FeatureSet, rows: Rows) -> Copies | None:
    """Validation rows that the user gave are searched too, since they may copy training rows."""
    if training_rows < len(table):
        span = training_rows, len(table)
        given = usable_sample(table, feature_set.schema, sample_size(table.width()), span=span)
        rows = join_rows([rows, labelled_rows(feature_set, given)]) if given else rows
    return find_copies(feature_set, rows, len(table))


def _content(rows: Rows, training_rows: int) -> str:
    """The number of rows, and a fingerprint of the sample in any order."""
    roles = np.vstack([rows.frame.numbers, rows.label, rows.weight, rows.time])
    return f"{training_rows}:{digest(np.sort(row_keys(replace(rows.frame, numbers=roles))))}"


def content_of_table(table: Table, schema: Schema) -> str:
    """What `LabelledParts.content` would be, if these were the training rows."""
    return _content(_fair_sample(table, len(table), schema)[0], len(table))


def _describe(
    table: Table,
    training_rows: int,
    usable_rows: int,
    schema: Schema,
    sampled: SampledRows,
    steps: dict[str, Step],
) -> tuple[FeatureSet, LabelledParts, Leaks]:
    rows, unlabelled = sampled.read(schema)
    content = _content(rows, training_rows)
    feature_set = fit_feature_set(unlabelled, steps)
    if not feature_set.features:
        raise UserError(f"{table.name}: no column gives a feature to learn from.")
    rows = replace(rows, frame=feature_set.derive(rows.frame))
    few = rows.thinned(_LEAK_ROWS)
    copies = None
    must_search = training_rows < len(table) or feature_set.token_counts
    if not schema.group and (must_search or has_repeats(unlabelled.frame)):
        copies = _copies(table, training_rows, feature_set, rows)
    if copies:
        few = copies.grouped(few)
    key = digest((table, feature_set))
    mean_weight = float(few.weight.mean())
    parts = LabelledParts(
        key, table, training_rows, usable_rows, mean_weight, sampled.ordered, copies, content
    )
    return feature_set, parts, find_leaks(feature_set, replace(few, weight=np.ones(len(few))))


def describe(
    runner: Runner,
    _: str,
    table: Table,
    training_rows: int,
    usable_rows: int,
    schema: Schema,
    sampled: SampledRows,
    steps: dict[str, Step],
) -> tuple[FeatureSet, LabelledParts, Leaks]:
    task = partial(_describe, table, training_rows, usable_rows, schema, sampled, steps)
    feature_set, parts, leaks = run_one(runner, task)
    if parts.copies and len(table) > sample_size(table.width()):
        count = count_copies(runner, parts.read_as(feature_set))
        parts = replace(parts, copies=replace(parts.copies, count=count))
    return feature_set, parts, leaks


def features_by_name(table: Table, feature_set: FeatureSet, sampled: SampledRows) -> pa.Table:
    """The features of the sampled rows, with categories as they were typed."""
    schema = feature_set.schema
    rows, _ = sampled.read(schema)
    frame = feature_set.derive(rows.frame)
    cells = [pa.array(numbers) for numbers in frame.numbers]
    columns = [schema[feature.columns[0]] for feature in schema.categories]
    sheets = list(table.at(rows.number.astype(np.int64), {column.name for column in columns}))
    for column, keys in zip(columns, rows.frame.keys, strict=True):
        texts = pa.chunked_array([column.texts(sheet.cells(column.name)) for sheet in sheets])
        cells.append(pc.if_else(keys != EMPTY, pc.utf8_trim_whitespace(texts), None))
    cells += feature_set.derived_categories(rows.frame)
    return pa.table(cells, [feature.name for feature in feature_set.features])
