"""A table's labelled rows, as features."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.features.copies import Copies
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Rows, evenly, join_rows
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.parts import Block, Table
from ensemble_pipeline.table.usable import needed_columns, sample_size, usable

_SELECTION_ROWS = 300_000
_FEW_BLOCKS = 8
_whole_table: dict[str, Rows] = {}


def labelled_rows(feature_set: FeatureSet, sheets: Iterable[Sheet]) -> Rows:
    """Rows without a label, or without weight, are left out."""
    schema = feature_set.schema
    kept = []
    for sheet in sheets:
        with located(sheet.file):
            sheet = usable(schema, sheet)
            frame = feature_set.derive(schema.frame(sheet))
            kept.append(schema.rows(sheet, sheet.row_numbers, frame, schema.label.of(sheet)))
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
