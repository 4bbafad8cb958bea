"""Tell a cell of several lines from rows that two stray quotes have drawn into one cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ensemble_pipeline.reading.quoting import LINE_END, split_plainly

NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?", re.IGNORECASE)
_FEW_VALUES = 10
_NARROW = 3


@dataclass(frozen=True)
class _Habit:
    """What a column has held so far: its `values`, if they are few, and whether it is numeric."""

    values: set[str]
    numeric: bool

    def likeness(self, cell: str) -> float:
        """1 for a cell such as the column holds, 0 for another, and a half for a new number."""
        if cell in self.values:
            return 1
        if self.numeric and NUMBER.fullmatch(cell):
            return 0.5 if self.values else 1
        return 0


def _habit(cells: list[str]) -> _Habit | None:
    values = set(cells)
    few = 0 < len(values) <= min(_FEW_VALUES, len(cells) / 4)
    numeric = sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2
    return _Habit(values if few else set(), numeric) if few or numeric else None


class RowShape:
    """What the rows of a file look like, by the evidence of its first ones."""

    def __init__(self, rows: Sequence[Sequence[str]], width: int, delimiter: str) -> None:
        self.width, self.delimiter = width, delimiter
        columns = ([row[j].strip() for row in rows if len(row) >= width] for j in range(width))
        self.habits = [_habit(list(filter(None, cells))) for cells in columns]

    def holds_rows(self, row: Sequence[str]) -> bool:
        """Whether the lines of one of this row's cells are really rows."""
        return any(LINE_END.search(cell) and self._are_rows(row, j) for j, cell in enumerate(row))

    def _are_rows(self, row: Sequence[str], column: int) -> bool:
        first, *middle, last = LINE_END.split(row[column])
        written = [first, *(line for line in middle if line.strip()), last]
        lines = [split_plainly(line, self.delimiter) for line in written]
        lines[0] = [""] * column + lines[0]
        lines[-1] += [""] * (len(row) - column - 1)
        whole = [cells for cells in lines if len(cells) == len(row)]
        if self.width == 1 or len(whole) <= len(lines) / 2:
            return False
        # An address or a poem can have the right number of commas, but not the right cells.
        usual = [
            1 if cell == row[j] else habit.likeness(cell.strip())
            for cells in whole
            for j, (cell, habit) in enumerate(zip(cells, self.habits, strict=False))
            if habit and j != column and cell.strip()
        ]
        if usual:
            return sum(usual) > len(usual) / 2
        too_even_for_chance = self.delimiter == "\t" or self.width > _NARROW or len(lines) > 2
        return len(whole) == len(lines) and too_even_for_chance
