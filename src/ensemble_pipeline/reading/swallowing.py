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
    """What a column has held so far: these few values, or else numbers."""

    values: set[str] | None

    def allows(self, cell: str) -> bool:
        return cell in self.values if self.values else bool(NUMBER.fullmatch(cell))


def _habit(cells: list[str]) -> _Habit | None:
    values = set(cells)
    if 0 < len(values) <= min(_FEW_VALUES, len(cells) / 4):
        return _Habit(values)
    if sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells) / 2:
        return _Habit(None)
    return None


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
            habit.allows(cell.strip()) or cell == row[j]
            for cells in whole
            for j, (cell, habit) in enumerate(zip(cells, self.habits, strict=False))
            if habit and j != column and cell.strip()
        ]
        if usual:
            return sum(usual) > len(usual) / 2
        return len(whole) == len(lines) and (self.delimiter == "\t" or self.width > _NARROW)
