"""Read any supported file as sheets of a fixed number of rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa

from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.execution.storage import stamp_of
from ensemble_pipeline.reading.columnar import Columnar, open_arrow, open_orc, open_parquet
from ensemble_pipeline.reading.delimited import find_row, read_delimited
from ensemble_pipeline.reading.dialect import find_dialect
from ensemble_pipeline.reading.fingerprints import check_unchanged
from ensemble_pipeline.reading.formats import find_format
from ensemble_pipeline.reading.opening import DAMAGE, is_compressed, open_seekable
from ensemble_pipeline.reading.pieces import WHOLE, Piece, between, cut_text
from ensemble_pipeline.reading.records import Record, read_json_array, read_json_lines
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import File
from ensemble_pipeline.reading.trimming import Trimmer
from ensemble_pipeline.reading.workbook import read_workbook
from ensemble_pipeline.schema.cells import MIXED
from ensemble_pipeline.schema.lookalikes import check_record
from ensemble_pipeline.schema.names import squash
from ensemble_pipeline.schema.nested import columns_of
from ensemble_pipeline.schema.sheet import Sheet, sheet_of_arrow, with_absent_fields
from ensemble_pipeline.schema.spelling import DecimalMark

_RECORDS_AT_ONCE = 4096
_RECORDS_IN_HEAD = 1000
_CHARACTERS_AT_ONCE = 2**23
_COLUMNAR = {"parquet": open_parquet, "orc": open_orc, "arrow": open_arrow}


@dataclass(frozen=True)
class Opened:
    """A file whose head has been read.

    `names` are all the columns, or for nested data those of the first rows. In `nested` data a
    column may be absent. `usual_decimal` is the mark that files of this format usually have.
    """

    names: list[str]
    sheets: Callable[[], Iterator[Sheet]]
    headerless: bool = False
    nested: bool = False
    usual_decimal: DecimalMark | None = "."


def rows_per_part(columns: int) -> int:
    """A power of two that gives about a million cells."""
    return int(np.clip(2 ** (1_500_000 // max(columns, 1)).bit_length() // 2, 256, 65536))


def _recut(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    count = 0
    for batch in batches:
        waiting.append(batch)
        count += len(batch)
        while count >= rows:
            table = pa.Table.from_batches(waiting)
            yield table.slice(0, rows)
            waiting, count = table.slice(rows).to_batches(), count - rows
    if count:
        yield pa.Table.from_batches(waiting)


def _trimmed_sheets(
    batches: Iterable[pa.RecordBatch], names: list[str], trimmer: Trimmer, *notes: str
) -> Iterator[Sheet]:
    """The data rows of a text file or a worksheet. The last sheet carries the file's notes."""
    last = None
    for table in _recut(trimmer.trim(batches), rows_per_part(len(names))):
        if last is not None:
            yield last
        last = sheet_of_arrow(table)
    if last is not None:
        yield replace(last, notes=(*last.notes, *notes, *trimmer.notes))


def _open_columnar(
    url: str, request: Request, piece: Piece, opener: Callable[[IO[bytes]], Columnar]
) -> Opened:
    def sheets() -> Iterator[Sheet]:
        with open_seekable(url) as file:
            rows = rows_per_part(len(names))
            groups = range(columnar.groups)[piece.start : piece.stop]
            for table in _recut(opener(file).batches(names, groups, rows), rows):
                sheet = sheet_of_arrow(table)
                yield with_absent_fields(sheet, request.landmarks, names) if nested else sheet

    with open_seekable(url) as file:
        columnar = opener(file)
    names = columnar.names
    nested = any(pa.types.is_nested(kind) and kind != MIXED for kind in columnar.schema.types)
    if not nested:
        return Opened(names, sheets)
    head = next(sheets(), None)
    # For a model it is a table like any other, and must have the columns that the model needs.
    is_whole = bool(request.landmarks) and head is not None
    return Opened(list(head.columns) if head else [], sheets, nested=not is_whole)


def _in_groups(records: Iterable[Record], most: int) -> Iterator[list[Record]]:
    group: list[Record] = []
    size = 0
    for record in records:
        group.append(record)
        size += record.size
        if len(group) == most or size > _CHARACTERS_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _open_records(
    url: str, request: Request, read: Callable[[str, str], Iterator[Record]]
) -> Opened:
    known = {squash(name) for name in request.landmarks}
    trained_on = (*request.landmarks, *request.unused)

    def sheets(most: int = _RECORDS_AT_ONCE) -> Iterator[Sheet]:
        for group in _in_groups(read(url, request.reading.encoding), most):
            for record in group:
                if known and not any(squash(name) in known for name in record.cells):
                    shown = listing(request.landmarks)
                    raise UserError(f"{record.place} has none of the model's keys: {shown}.")
                if known:
                    with located(record.place):
                        check_record(request.landmarks, trained_on, record.cells)
            yield Sheet(columns_of([record.cells for record in group]), len(group), sparse=True)

    return Opened(list(next(sheets(_RECORDS_IN_HEAD), Sheet({}, 0)).columns), sheets, nested=True)


def _open_workbook(url: str, request: Request) -> Opened:
    header, table = read_workbook(url, request)
    return Opened(
        header.names,
        lambda: _trimmed_sheets(table.to_batches(), header.names, Trimmer(header.names, request)),
        header.absent,
    )


def _open_delimited(url: str, request: Request, piece: Piece) -> Opened:
    dialect = find_dialect(url, request)
    names, notes = dialect.header.names, []
    if dialect.row_names:
        notes.append(
            f"the header is one name short, so each row's first cell is its name, {quote(names[0])}."
        )

    def sheets() -> Iterator[Sheet]:
        trimmer = Trimmer(names, request, piece, dialect.first_rows)
        return _trimmed_sheets(read_delimited(url, dialect, request, piece), names, trimmer, *notes)

    return Opened(
        names,
        sheets,
        dialect.header.absent,
        usual_decimal="." if dialect.delimiter == "," else None,
    )


def _open(url: str, request: Request, piece: Piece) -> Opened:
    found = find_format(url, request.reading.encoding)
    if found in _COLUMNAR:
        return _open_columnar(url, request, piece, _COLUMNAR[found])
    if found == "json lines":
        return _open_records(url, request, partial(read_json_lines, piece=piece))
    if found == "json array":
        return _open_records(url, request, read_json_array)
    if found == "workbook":
        return _open_workbook(url, request)
    return _open_delimited(url, request, piece)


def find_pieces(file: File, request: Request, count: int) -> list[Piece]:
    """At most so many pieces that hold all of a file's rows. Some files can only be read whole."""
    url, encoding = file.url, request.reading.encoding
    with _naming(file):
        if not file.size or is_compressed(url):
            return [WHOLE]
        found = find_format(url, encoding)
        if found in _COLUMNAR:
            with open_seekable(url) as opened:
                groups = _COLUMNAR[found](opened).groups
            return between([i * groups // count for i in range(count)])
        if found == "json lines":
            return cut_text(url, encoding, file.size, count, lambda text: 0 if text else None)
        if found == "delimited":
            finder = partial(find_row, url, find_dialect(url, request), request)
            return cut_text(url, encoding, file.size, count, finder)
        return [WHOLE]


def open_file(file: File, request: Request, piece: Piece = WHOLE) -> Opened:
    """Read no more than the head. Mistakes, now or in later rows, carry the file's name.

    After its last sheet, a file is refused if it is no longer the one that was fingerprinted.
    """

    def sheets() -> Iterator[Sheet]:
        with _naming(file):
            for sheet in opened.sheets():
                for name, value in file.partitions.items():
                    sheet.columns.setdefault(name, pa.repeat(pa.scalar(value), len(sheet)))
                notes = tuple(f"{file.name}: {note}" for note in sheet.notes)
                yield replace(sheet, notes=notes)
            if file.stamp and stamp:
                check_unchanged(file.url, file.fingerprint, file.stamp, stamp)

    with _naming(file):
        stamp = stamp_of(file.url) if file.stamp else None
        opened = _open(file.url, request, piece)
    return replace(
        opened, names=list(dict.fromkeys([*opened.names, *file.partitions])), sheets=sheets
    )


@contextmanager
def _naming(file: File) -> Iterator[None]:
    with located(file.name):
        try:
            yield
        except FileNotFoundError:
            raise UserError("it is no longer there. Put it back, and run again.") from None
        except (*DAMAGE, pa.ArrowInvalid) as error:
            raise UserError(
                f"it is cut off or damaged ({error}). Fetch or save it again."
            ) from None
