"""Recognise rows that are about a table and no part of it: units at its head, totals at its foot.

Cells may be text or typed values. A row whose label is one of the classes needs far more evidence
than one whose label is not, since only the first could have been learned from.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from ensemble_pipeline.schema.amounts import parse_number
from ensemble_pipeline.schema.spelling import EMPTY_WORDS, tidy

Value = str | float | None
_TOTAL = re.compile(
    r"\W*((grand|sub|overall|column)[ -]?)?"
    r"((totals?|totale|totaal|totalt|totaux|summe|somme|gesamt\w*|итого|всего|合计|合計|总计|総計)\b"
    r"|(sums?|suma|soma|all|overall|average|avg|mean|median|count|min|max)\W*$)"
)
_MOSTLY = 0.8
_FEWEST_ROWS = 3
_ROUNDING = 1e-4


def value_of(cell: object) -> Value:
    """A cell as a number, as tidied text, or as None if it is empty."""
    if isinstance(cell, int | float):
        return None if math.isnan(cell) else float(cell)
    text = tidy(str(cell)) if cell is not None else ""
    if text in EMPTY_WORDS:
        return None
    number = parse_number(text)
    return {"true": 1.0, "false": 0.0}.get(text, text) if number is None else number


def names_a_total(cell: str) -> bool:
    return bool(_TOTAL.match(tidy(cell)))


@dataclass(frozen=True)
class Neighbours:
    """One cell of the row in question, and the cells of its column in the rows nearby."""

    cell: Value
    nearby: pa.Array

    @cached_property
    def others(self) -> list[Value]:
        """The filled cells nearby."""
        values = map(value_of, self.nearby.to_pylist())
        return [value for value in values if value is not None]

    @cached_property
    def numbers(self) -> list[float]:
        """The other cells, if this is a column of numbers."""
        numbers = [value for value in self.others if isinstance(value, float)]
        return numbers if len(numbers) >= max(_FEWEST_ROWS, _MOSTLY * len(self.others)) else []

    @property
    def is_new_word(self) -> bool:
        return isinstance(self.cell, str) and self.cell not in self.others

    @property
    def is_usual_word(self) -> bool:
        return isinstance(self.cell, str) and self.cell in self.others

    @property
    def is_sum(self) -> bool:
        if not isinstance(self.cell, float) or self.cell in self.others:
            return False
        return math.isclose(self.cell, sum(self.numbers), rel_tol=_ROUNDING)

    @property
    def could_be_sum(self) -> bool:
        """The rows nearby may be only a part of those that were added up."""
        numbers = self.numbers
        if not isinstance(self.cell, float) or not numbers:
            return False
        return self.is_sum or self.cell > sum(map(abs, numbers)) > max(map(abs, numbers))


def could_be_class(label: Value, classes: Collection[Value]) -> bool:
    """Beside a single class, any other value may be the second."""
    return label is not None and (label in classes or len(set(classes) - {None}) < 2)


def are_units(columns: Sequence[Neighbours], labelled: bool) -> bool:
    """Whether a row has no number where the others do, and nothing else in common with them."""
    measures = [column for column in columns if column.numbers]
    if not measures or any(isinstance(column.cell, float) for column in measures):
        return False
    if any(column.is_usual_word for column in columns):
        return False
    units = {column.cell for column in measures if column.is_new_word}
    return len(units) > 1 or not labelled


def _figures(columns: Sequence[Neighbours]) -> list[Neighbours]:
    return [column for column in columns if isinstance(column.cell, float) and column.numbers]


def _is_large(columns: Sequence[Neighbours]) -> bool:
    figures = _figures(columns)
    return bool(figures) and sum(column.could_be_sum for column in figures) >= len(figures) / 2


def _is_named(columns: Sequence[Neighbours], label: Value) -> bool:
    cells = [label, *(column.cell for column in columns)]
    return any(isinstance(cell, str) and _TOTAL.match(cell) for cell in cells)


def could_be_units(columns: Sequence[Neighbours]) -> bool:
    """A test for which a few rows are enough, and which nearly all labelled rows fail."""
    return any(column.is_new_word and column.numbers for column in columns)


def could_be_totals(columns: Sequence[Neighbours], label: Value) -> bool:
    """A test for which a few rows are enough, and which nearly all labelled rows fail."""
    return _is_named(columns, label) or (len(_figures(columns)) > 1 and _is_large(columns))


def are_totals(columns: Sequence[Neighbours], label: Value, labelled: bool) -> bool:
    """Whether a row calls itself a total, or holds the sums of the rows above it."""
    if any(column.is_usual_word for column in columns):
        return False
    named, large = _is_named(columns, label), _is_large(columns)
    if labelled:
        return large and (named or sum(column.is_sum for column in _figures(columns)) > 1)
    counts_labels = isinstance(label, float) and all(column.cell is None for column in columns)
    return named or large or counts_labels
