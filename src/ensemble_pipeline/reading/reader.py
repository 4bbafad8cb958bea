"""Read any supported file as sheets of a fixed number of rows."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ensemble_pipeline.errors import UserError, listing, located
from ensemble_pipeline.reading.delimited import find_dialect, read_delimited
from ensemble_pipeline.reading.opening import DAMAGE, open_bytes, read_lines
from ensemble_pipeline.reading.records import read_records
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import File
from ensemble_pipeline.reading.workbook import read_workbook
from ensemble_pipeline.schema.names import fold
from ensemble_pipeline.schema.nested import columns_of
from ensemble_pipeline.schema.sheet import Sheet, learn_spellings, sheet_of_arrow
from ensemble_pipeline.schema.spelling import Spelling

_RECORDS_AT_ONCE = 4096
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Opened:
    """`names` are all the columns, or for nested data those of the first rows."""

    names: list[str]
    sheets: Callable[[], Iterator[Sheet]]
    headerless: bool = False
    nested: bool = False
    usual: Spelling = Spelling(".")


def rows_per_part(columns: int) -> int:
    """A power of two that gives about a million cells."""
    return int(np.clip(2 ** (1_500_000 // max(columns, 1)).bit_length() // 2, 256, 65536))


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    blank = np.ones(len(batch), bool)
    for cells in batch.columns:
        empty = pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
        blank &= empty.to_numpy(zero_copy_only=False)
        if not blank.any():
            return batch
    return batch.filter(~blank)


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


def _text_sheets(batches: Iterable[pa.RecordBatch], width: int) -> Iterator[Sheet]:
    return map(sheet_of_arrow, _recut(map(_without_blank_rows, batches), rows_per_part(width)))


def _open_parquet(url: str) -> Opened:
    def sheets() -> Iterator[Sheet]:
        with open_bytes(url) as file:
            parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            names = [n for n in parquet.schema_arrow.names if not n.startswith("__index_level_")]
            batches = parquet.iter_batches(
                rows_per_part(len(names)), columns=names, use_threads=False
            )
            yield from map(sheet_of_arrow, _recut(batches, rows_per_part(len(names))))

    with open_bytes(url) as file:
        schema = pq.read_schema(file)
    if any(pa.types.is_nested(kind) for kind in schema.types):
        return Opened(list(next(sheets(), Sheet({}, 0)).columns), sheets, nested=True)
    return Opened([n for n in schema.names if not n.startswith("__index_level_")], sheets)


def _open_records(url: str, request: Request, is_array: bool) -> Opened:
    known = {fold(name) for name in request.landmarks}

    def sheets(size: int = _RECORDS_AT_ONCE) -> Iterator[Sheet]:
        records = read_records(url, request.reading.encoding, is_array)
        while chunk := list(itertools.islice(records, size)):
            for line, record in chunk:
                if known and not any(fold(name) in known for name in record):
                    shown = listing(request.landmarks)
                    raise UserError(f"line {line:,} has none of the model's keys: {shown}.")
            yield Sheet(columns_of([record for _, record in chunk]), len(chunk), sparse=True)

    return Opened(list(next(sheets(1000), Sheet({}, 0)).columns), sheets, nested=True)


def _open(url: str, request: Request) -> Opened:
    with open_bytes(url) as file:
        mark = file.read(4)
    if mark == b"PAR1":
        return _open_parquet(url)
    if mark in _WORKBOOK_MARKS:
        header, table = read_workbook(url, request)
        width = len(header.names)
        return Opened(header.names, lambda: _text_sheets(table.to_batches(), width), header.absent)
    encoding = request.reading.encoding
    lines = (
        line
        for line in read_lines(url, encoding, 2**28 if mark[:1] == b"[" else 2**22)
        if line.strip()
    )
    starts = ["".join(line[:200].split()) for line in itertools.islice(lines, 3)]
    is_array = "".join(starts).startswith("[{")
    if (
        is_array
        or "".join(starts).startswith(('{"', "{}"))
        or any(s.startswith('{"') for s in starts)
    ):
        return _open_records(url, request, is_array)
    dialect = find_dialect(url, request)
    names = dialect.header.names
    return Opened(
        names,
        lambda: _text_sheets(read_delimited(url, dialect, encoding), len(names)),
        dialect.header.absent,
        usual=Spelling("." if dialect.delimiter == "," else None),
    )


def open_file(file: File, request: Request) -> Opened:
    """Read no more than the head. Mistakes, now or in later rows, carry the file's name."""

    def sheets() -> Iterator[Sheet]:
        chosen = Spelling(request.reading.decimal, request.reading.dates)
        spellings: dict[str, Spelling] = {}
        with _naming(file):
            for sheet in opened.sheets():
                for name, value in file.partitions.items():
                    sheet.columns.setdefault(name, pa.repeat(pa.scalar(value), len(sheet)))
                if any(
                    pa.types.is_string(c.type) and n not in spellings
                    for n, c in sheet.columns.items()
                ):
                    spellings = learn_spellings(sheet, chosen, opened.usual) | spellings
                yield replace(sheet, spellings=spellings)

    with _naming(file):
        opened = _open(file.url, request)
    return replace(
        opened, names=list(dict.fromkeys([*opened.names, *file.partitions])), sheets=sheets
    )


@contextmanager
def _naming(file: File) -> Iterator[None]:
    with located(file.name):
        try:
            yield
        except (*DAMAGE, pa.ArrowInvalid) as error:
            raise UserError(
                f"it is cut off or damaged ({error}). Fetch or save it again."
            ) from None
