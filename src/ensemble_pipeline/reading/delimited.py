"""Delimited text.

Arrow parses regular rows. From the first row that it refuses, Python's `csv` takes over, which
accepts what is harmless (a line of spaces, a trailing delimiter) and knows the line of what is not.
"""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading.header import ROWS_SEARCHED, Header, find_header
from ensemble_pipeline.reading.opening import DAMAGE, open_bytes, read_lines, wrong_encoding
from ensemble_pipeline.reading.request import Request

_NO_DOWNLOADS = {"autoinstall_known_extensions": False, "threads": 1}
_SNIFFED_BYTES = 2**18


@dataclass(frozen=True)
class Dialect:
    """`padded` means that spaces stand before opening quotes, which Arrow cannot parse."""

    delimiter: str
    escape: str | None
    padded: bool
    header: Header
    first_line: int


def _parse(
    lines: Iterable[str], delimiter: str, escape: str | None
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line."""
    csv.field_size_limit(limits.LINE_BYTES)
    reader = csv.reader(lines, delimiter=delimiter, escapechar=escape, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"line {line:,} cannot be parsed ({error}). Is a quote left open?"
        ) from None


def _sniff(lines: list[str]) -> tuple[str, str | None]:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_NO_DOWNLOADS) as database:  # type: ignore[arg-type]
        path = Path(folder, "head.csv")
        path.write_text("".join(line.rstrip("\r\n") + "\n" for line in lines), "utf-8")
        query = "SELECT Delimiter, Escape FROM sniff_csv(?, all_varchar=true, ignore_errors=true)"
        try:
            ((delimiter, escape),) = database.execute(query, [str(path)]).fetchall()
        except duckdb.Error:
            return ",", None
    return delimiter[0], "\\" if escape == "\\" else None


def find_dialect(url: str, request: Request) -> Dialect:
    lines, size = [], 0
    for line in itertools.islice(read_lines(url, request.reading.encoding), ROWS_SEARCHED):
        lines.append(line)
        if (size := size + len(line)) > _SNIFFED_BYTES and len(lines) > 10:
            break
    if lines and lines[0].count("\0") > len(lines[0]) // 4:
        raise wrong_encoding(request.reading.encoding)
    sniffed, escape = _sniff(lines)

    def dialect(delimiter: str) -> Dialect:
        rows = list(_parse(lines, delimiter, escape))
        header = find_header([row for _, row in rows], request)
        first_line = rows[header.skip][0] if header.skip < len(rows) else len(lines) + 1
        padded = any(re.search(rf'(^|{re.escape(delimiter)}) +"', line) for line in lines)
        return Dialect(delimiter, escape, padded, header, first_line)

    # Text above the header can mislead the sniffer. The delimiter that reveals the label cannot.
    found, errors = [], []
    for delimiter in dict.fromkeys([sniffed, *(d for d in ",;\t|" if d in "".join(lines))]):
        try:
            found.append(dialect(delimiter))
        except UserError as error:
            errors.append(error)
    best = max(found, default=None, key=lambda d: (len(d.header.names) > 1, d.header.recognised))
    if best is None or (errors and len(best.header.names) == 1 and not best.header.recognised):
        raise errors[0]
    return best


def _regular_rows(url: str, dialect: Dialect, encoding: str) -> Iterator[pa.RecordBatch]:
    names = dialect.header.names
    with open_bytes(url) as file:
        yield from pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=limits.LINE_BYTES // 2,
                skip_rows=dialect.first_line - 1,
                column_names=names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                escape_char=dialect.escape or False,
                newlines_in_values=True,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )


def _swallowed_rows(cell: str, dialect: Dialect) -> bool:
    """Whether a quote that was left open has drawn whole rows into this cell."""
    gaps = len(dialect.header.names) - 1
    later = [line for line in cell.splitlines()[1:] if line.strip()]
    whole = sum(line.count(dialect.delimiter) >= gaps for line in later)
    return bool(later) and whole == len(later) and (gaps > 2 or cell.endswith("\n"))


def _checked_rows(url: str, dialect: Dialect, encoding: str, done: int) -> Iterator[list[str]]:
    width = len(dialect.header.names)
    for line, row in _parse(read_lines(url, encoding), dialect.delimiter, dialect.escape):
        if line < dialect.first_line or (len(row) != width and not "".join(row).strip()):
            continue
        if len(row) < width or "".join(row[width:]).strip():
            raise UserError(
                f"line {line:,} has {len(row)} cells where {width} are expected. "
                "Mend it; a cell that holds the delimiter needs quotes."
            )
        if "\n" in row[-1] and _swallowed_rows(row[-1], dialect):
            raise UserError(f"line {line:,} opens a quote that is never closed. Mend it.")
        if (done := done - 1) < 0:
            yield row[:width]


def read_delimited(url: str, dialect: Dialect, encoding: str) -> Iterator[pa.RecordBatch]:
    done = 0
    if not dialect.padded:
        try:
            for batch in _regular_rows(url, dialect, encoding):
                last = batch.columns[-1]
                if b"\n" in last.buffers()[2].to_pybytes():
                    broken = last.filter(pc.match_substring(last, "\n")).to_pylist()
                    if any(_swallowed_rows(cell, dialect) for cell in broken):
                        break
                yield batch
                done += len(batch)
            else:
                return
        except (pa.ArrowInvalid, UnicodeError, *DAMAGE):
            pass
    rows = _checked_rows(url, dialect, encoding, done)
    while chunk := list(itertools.islice(rows, 4096)):
        columns = [
            pa.array([c or None for c in cells], pa.string()) for cells in zip(*chunk, strict=True)
        ]
        yield pa.record_batch(columns, names=dialect.header.names)
