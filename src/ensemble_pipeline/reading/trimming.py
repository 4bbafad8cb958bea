"""Leave out the rows of a text file or a worksheet that are no data."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.errors import listing
from ensemble_pipeline.reading import remarks
from ensemble_pipeline.reading.pieces import WHOLE, Piece
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.schema.cells import MIXED, as_text
from ensemble_pipeline.schema.names import squash

_MOST_REMARKS = 3
_NEARBY_ROWS = 1000
_NEARBY_CELLS = 50_000
_GLANCE = 4
_MOST_CLASSES = 50
_UNDERLINE = re.compile("-+")


def _is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _comparable(cells: pa.Array) -> pa.Array:
    return as_text(cells) if cells.type == MIXED else cells


def _is_all_filled(cells: pa.Array) -> bool:
    """A quick test of most files' first column. Text of spaces sorts before any other."""
    if cells.null_count or not _is_text(cells):
        return False
    return bool((pc.min(cells).as_py() or "")[:1].strip())


def _blank_rows(batch: pa.RecordBatch) -> np.ndarray:
    if _is_all_filled(batch.column(0)):
        return np.zeros(len(batch), bool)
    blank = np.ones(len(batch), bool)
    for cells in batch.columns:
        if _is_text(cells) or cells.type == MIXED:
            empty = pc.equal(pc.utf8_trim_whitespace(_comparable(cells)), "").fill_null(True)
        else:
            empty = cells.is_null()
        blank &= empty.to_numpy(zero_copy_only=False)
        if not blank.any():
            break
    return blank


def _without_blank_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        blank = _blank_rows(batch)
        if not blank.all():
            yield batch.filter(~blank) if blank.any() else batch


def _without_blank_end(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    waiting = 0  # A count, since a small compressed file can hold millions of blank rows.
    for batch in batches:
        (filled,) = np.nonzero(~_blank_rows(batch))
        if not len(filled):
            waiting += len(batch)
            continue
        while waiting:
            rows = min(waiting, _NEARBY_ROWS)
            yield batch.take(pa.nulls(rows, pa.int32()))
            waiting -= rows
        yield batch.slice(0, filled[-1] + 1)
        waiting = len(batch) - filled[-1] - 1


def _header_rows(batch: pa.RecordBatch) -> np.ndarray:
    """The rows that repeat the header, as `cat a.csv b.csv` leaves them."""
    found = np.full(len(batch), batch.num_columns > 1)
    for j in reversed(range(batch.num_columns)):
        name, cells = batch.schema.names[j], batch.column(j)
        if not found.any() or not _is_text(cells):
            return np.zeros(len(batch), bool)
        if j == 0 and name == "c1":  # An index has no name.
            continue
        same = pc.equal(pc.utf8_trim(cells, ' "\ufeff'), name).fill_null(False)
        found &= same.to_numpy(zero_copy_only=False)
    return found


def _is_underline(row: list[object]) -> bool:
    """A dash or two may stand for an empty cell."""
    cells = [str(cell).strip() for cell in row]
    return all(map(_UNDERLINE.fullmatch, cells)) and any("---" in cell for cell in cells)


def _position_of(label: str, names: list[str]) -> int | None:
    if label in names:
        return names.index(label)
    return next((j for j, name in enumerate(names) if squash(name) == squash(label)), None)


class Trimmer:
    """Passes the rows of a file or a piece on. `notes` name those that it took for units or totals.

    The file's `first_rows` tell a later piece what the label held there.
    """

    def __init__(
        self,
        names: list[str],
        request: Request,
        piece: Piece = WHOLE,
        first_rows: Sequence[Sequence[str]] = (),
    ) -> None:
        self.at_head, self.at_foot = piece.start == 0, piece.stop is None
        self.first_rows = [] if self.at_head else first_rows[_MOST_REMARKS:]
        self.scoring = request.scoring
        self.numbered = all(re.fullmatch(r"c\d+", name) for name in names)
        self.label = _position_of(request.label, names)
        self.nearby = max(20, min(_NEARBY_ROWS, _NEARBY_CELLS // len(names)))
        self.notes: list[str] = []

    def trim(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        batches = self._without_headers(batches)
        if self.scoring:
            return _without_blank_end(batches) if self.at_foot else batches
        batches = _without_blank_rows(batches)
        if self.at_head:
            batches = self._without_units(batches)
        return self._without_totals(batches) if self.at_foot else batches

    def _without_headers(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        repeats = 0
        for number, batch in enumerate(batches):
            unwanted = np.zeros(len(batch), bool) if self.numbered else _header_rows(batch)
            repeats += int(unwanted.sum())
            if self.at_head and number == 0 and len(batch):
                unwanted[0] |= _is_underline(_row_at(batch, 0))
            if not unwanted.all():
                yield batch.filter(~unwanted) if unwanted.any() else batch
        if repeats:
            count = f" ({repeats:,})" if self.at_head and self.at_foot else ""
            self.notes.append(f"rows that repeat the header are left out{count}.")

    def _classes(self, batch: pa.RecordBatch) -> set[remarks.Value]:
        if self.label is None:
            return set()
        distinct = _comparable(batch.column(self.label)).unique()[:_MOST_CLASSES]
        return set(map(remarks.value_of, distinct.to_pylist()))

    def _first_classes(self) -> set[remarks.Value]:
        if (j := self.label) is None:
            return set()
        return {remarks.value_of(row[j]) for row in self.first_rows if j < len(row)}

    def _label(self, row: list[object]) -> remarks.Value:
        """A file without the label has it from a folder's name, for all its rows."""
        return "any" if self.label is None else remarks.value_of(row[self.label])

    def _beside(self, row: list[object], others: pa.RecordBatch) -> list[remarks.Neighbours]:
        return [
            remarks.Neighbours(remarks.value_of(cell), _comparable(cells))
            for j, (cell, cells) in enumerate(zip(row, others.columns, strict=True))
            if j != self.label
        ]

    def _note(self, place: str, row: list[object], what: str) -> None:
        cells = listing([cell for cell in row if cell is not None], 3)
        self.notes.append(f"the row {place} ({cells}) is taken for {what} and left out.")

    def _are_units(self, row: list[object], below: pa.RecordBatch) -> bool:
        classes = self._classes(below[_MOST_REMARKS:])
        labelled = remarks.could_be_class(self._label(row), classes)
        if labelled and not remarks.could_be_units(self._beside(row, below[-_GLANCE:])):
            return False
        return remarks.are_units(self._beside(row, below[: self.nearby]), labelled)

    def _are_totals(
        self, row: list[object], above: pa.RecordBatch, earlier: set[remarks.Value]
    ) -> bool:
        label = self._label(row)
        labelled = remarks.could_be_class(label, earlier | self._classes(above[:-_MOST_REMARKS]))
        if labelled and not remarks.could_be_totals(self._beside(row, above[-_GLANCE:]), label):
            return False
        return remarks.are_totals(self._beside(row, above[-self.nearby :]), label, labelled)

    def _without_units(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if (head := next(batches, None)) is None:
            return
        for _ in range(min(_MOST_REMARKS, len(head) - 1)):
            row = _row_at(head, 0)
            if not self._are_units(row, head[1:]):
                break
            self._note("under the header", row, "units")
            head = head[1:]
        yield head
        yield from batches

    def _without_totals(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if (foot := next(batches, None)) is None:
            return
        classes = self._first_classes()
        for batch in batches:
            if len(batch) < self.nearby:  # Too few rows to judge the last one by.
                foot, batch = foot[: -self.nearby], pa.concat_batches([foot[-self.nearby :], batch])
            if len(classes - {None}) < 2:
                classes |= self._classes(foot)
            yield foot
            foot = batch
        for _ in range(min(_MOST_REMARKS, len(foot) - 1)):
            row = _row_at(foot, len(foot) - 1)
            if not self._are_totals(row, foot[:-1], classes):
                break
            self._note("at the end", row, "totals")
            foot = foot[:-1]
        yield foot


def _row_at(batch: pa.RecordBatch, index: int) -> list[object]:
    return [_comparable(cells[index : index + 1])[0].as_py() for cells in batch.columns]
