"""The columns by which a structure splits, and how many chunks that makes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.hashing import Vocabulary, number_keys
from ensemble_pipeline.schema.names import require_column
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.language import Structure


@stored_as("Axis")
@dataclass(frozen=True, eq=False)
class Axis:
    """A feature's distinct values, in sorted order, with the empty one last."""

    feature: int
    values: Vocabulary

    def runs(self, size: int) -> int:
        return math.ceil(len(self.values) / size)

    def positions(self, frame: Frame) -> Integers:
        """The place of each row's value in the order. An unseen value comes after the last."""
        if self.feature < len(frame.numbers):
            return self.values.find(number_keys(frame.numbers[self.feature]))
        return self.values.find(frame.keys[self.feature - len(frame.numbers)])


def feature_to_split(feature_set: FeatureSet, name: str) -> int:
    column = require_column(
        name, [column.name for column in feature_set.schema.columns], "structure"
    )
    for j, feature in enumerate(feature_set.features):
        if feature.columns == (column,) and not feature_set.origins[j]:
            return j
    own = feature_set.schema[column]
    reason = own.left_out or ("free text" if own.kind == "text" else "a list")
    raise UserError(f"structure: {quote(column)} cannot split the rows ({reason}). Name another.")


def count_top_chunks(structure: Structure, axes: Mapping[str, Axis], rows: float) -> int:
    if structure.column is None:
        return structure.count_for(rows)
    return axes[structure.column].runs(structure.count)


def count_chunks(structure: Structure, axes: Mapping[str, Axis], rows: float) -> int:
    """The chunks at the lowest level. `shards(rows=…)` is counted as if segments were even."""
    top = count_top_chunks(structure, axes, rows)
    each = rows * (1 - 1 / top) if structure.overlaps else rows / top
    return top * (sum(count_chunks(inner, axes, each) for inner in structure.inner) or 1)


def passes_over_rows(structure: Structure, axes: Mapping[str, Axis]) -> float:
    """How many times a structure fits each row, counting the levels that chunks fall back on."""
    below = sum(passes_over_rows(inner, axes) for inner in structure.inner) or 1
    repeats = max(count_top_chunks(structure, axes, 0) - 1, 1) if structure.overlaps else 1
    fallback = 0 if structure.column is None else 1
    return repeats * below + fallback
