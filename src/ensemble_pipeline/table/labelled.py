"""A table's labelled rows, as features."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.features.copies import Copies
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Rows, evenly, join_rows
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.parts import Block, Table

_SUMMARY_ROWS = 100_000
_SELECTION_ROWS = 300_000
_SAMPLE_CELLS = 12_000_000
_LEAST_SAMPLE_ROWS = 2000
_FEW_BLOCKS = 8
_whole_table: dict[str, Rows] = {}


def sample_size(columns: int, most: int = _SUMMARY_ROWS) -> int:
    return min(most, max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // max(columns, 1)))


def needed_columns(schema: Schema) -> set[str]:
    roles = (schema.label.column, schema.group, schema.time, schema.weight)
    return {column.name for column in schema.used} | {role for role in roles if role}


def labelled_sheets(label: Label, sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """Only the rows that have a label. The others shape neither types nor summaries."""
    for sheet in sheets:
        own = np.flatnonzero(~np.isnan(label.of(sheet)))
        if len(own):
            yield sheet if len(own) == len(sheet) else sheet.take(own)


def with_labels(label: Label, sheets: Iterable[Sheet]) -> list[Sheet]:
    kept = list(labelled_sheets(label, sheets))
    if not kept:
        raise UserError("too few rows have a label. Remove those that have none.")
    return kept


def _count_weighted(table: Table, schema: Schema, blocks: Sequence[Block]) -> int:
    wanted, count = {schema.label.column, str(schema.weight)}, 0
    for block in blocks:
        for sheet in labelled_sheets(schema.label, table.sheets(block, wanted)):
            with located(sheet.file):
                count += int(np.count_nonzero(schema.weights(sheet)))
    return count


def count_usable(runner: Runner, table: Table, training_rows: int, schema: Schema) -> int:
    """How many of the training rows have a label and a weight above 0."""
    if not schema.weight:
        return sum(schema.label.tally(Counter(table.labels)))
    tasks = share_out(table.blocks(0, training_rows), runner.workers)
    return sum(runner.map(partial(_count_weighted, table, schema), tasks))


def labelled_rows(feature_set: FeatureSet, sheets: Iterable[Sheet]) -> Rows:
    """Rows without a label, or without weight, are left out."""
    schema = feature_set.schema
    kept = []
    for sheet in sheets:
        with located(sheet.file):
            label = schema.label.of(sheet)
            if np.isnan(label).any():  # Such a row's other cells are not even read.
                known = np.flatnonzero(~np.isnan(label))
                sheet, label = sheet.take(known), label[known]
            frame = feature_set.derive(schema.frame(sheet))
            rows = schema.rows(sheet, sheet.row_numbers, frame, label)
        kept.append(rows.where(rows.weight > 0))
    return join_rows(kept)


@stored_as("LabelledParts")
@dataclass(frozen=True)
class LabelledParts:
    """The parts with the `training_rows`, followed by any validation rows that the user gave.

    Of the former, only the `usable_rows` have a label and a weight above 0, and are the table's size.
    `ordered` says that the features differ from block to block. With `copies`, equal rows are read
    as a group. `key` is the fingerprint of the rows and their features. `content` is that of the
    training rows' values, in whatever format they came.
    """

    key: str
    table: Table
    training_rows: int
    usable_rows: int
    mean_weight: float
    ordered: bool
    copies: Copies | None
    content: str

    @property
    def given_rows(self) -> int:
        return len(self.table) - self.training_rows

    def read_as(self, feature_set: FeatureSet) -> "LabelledTable":
        return LabelledTable(**vars(self), feature_set=feature_set)


@dataclass(frozen=True)
class LabelledTable(LabelledParts):
    """Reads labelled parts as rows of features."""

    feature_set: FeatureSet

    def _rows(self, sheets: Iterable[Sheet]) -> Rows:
        rows = labelled_rows(self.feature_set, sheets)
        if np.isnan(rows.time).any():
            raise UserError(
                f"--time: {quote(self.feature_set.schema.time)} is empty in some rows. Fill or remove them."
            )
        rows = self.copies.grouped(rows) if self.copies else rows
        # Penalties then mean the same whatever the weights' unit.
        return replace(rows, weight=rows.weight / self.mean_weight)

    def read(self, block: Block) -> Rows:
        return self._rows(self.table.sheets(block, needed_columns(self.feature_set.schema)))

    def at(self, numbers: Integers) -> Rows:
        return self._rows(self.table.at(numbers, needed_columns(self.feature_set.schema)))

    @property
    def sample_rows(self) -> int:
        return sample_size(self.feature_set.width, _SELECTION_ROWS)

    def sample(self, *, from_every_block: bool = False) -> Rows:
        """From a few blocks, unless told otherwise: they are fair where the table has no order."""
        rows = self.training_rows
        most = self.sample_rows * rows // self.usable_rows
        if from_every_block:
            return self.at(evenly(rows, most))
        blocks = self.table.blocks(0, rows)
        chosen = evenly(len(blocks), max(_FEW_BLOCKS, math.ceil(most / self.table.block_rows) + 1))
        numbers = np.concatenate([np.arange(*blocks[i]) for i in chosen])
        return self.at(numbers[evenly(len(numbers), most)])

    def positive_rate(self, block: Block) -> float:
        label = self.feature_set.schema.label
        sheets = self.table.sheets(block, {label.column})
        outcomes = np.concatenate([label.of(sheet) for sheet in sheets])
        return float(np.nansum(outcomes) / max(np.isfinite(outcomes).sum(), 1))

    def training(self) -> Rows:
        """All the training rows of a table that is not large. A worker keeps them between tasks."""
        if self.key not in _whole_table:
            _whole_table.clear()
            _whole_table[self.key] = self.read((0, self.training_rows))
        return _whole_table[self.key]
