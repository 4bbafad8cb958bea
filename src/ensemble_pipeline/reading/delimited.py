"""Delimited text, read in blocks of whole lines.

A block that can be read in only one way is split at once, by Arrow if it holds quotes. Any other is
split row by row, which accepts what is harmless (a line of spaces, a trailing delimiter) and names
the line of what is not.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.reading.dialect import Dialect
from ensemble_pipeline.reading.opening import BLOCKS_IN_LONGEST_LINE, line_at, read_blocks
from ensemble_pipeline.reading.pieces import CutInsideRow, Piece
from ensemble_pipeline.reading.quoting import SPACES, Quoting, Row, line_from, readings
from ensemble_pipeline.reading.remarks import names_a_total
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.swallowing import RowShape
from ensemble_pipeline.reading.unquoted import split_unquoted

_ROWS_AT_ONCE = 4096
_ROWS_BESIDE_A_CUT = 20
_ONLY_BLANKS = re.compile(r"[\s,;|]*\Z")
# What the clients of databases print under a result.
_ROW_COUNT = re.compile(r"\s*(\(\d+ (rows?|row\(s\))( affected)?\)|\d+ rows? selected\.?)\s*")
_CTRL_Z = "\x1a"


def _is_well_quoted(data: bytes, delimiter: str, several_lines: bool) -> bool:
    """Whether each cell that opens a quote also ends with one. Arrow does not insist on that."""
    mark = f"\\x{ord(delimiter):02x}"
    quoted = r'"(?:[^"]|"")*"' if several_lines else r'"(?:[^"\r\n]|"")*"'
    pad = "" if delimiter == SPACES else " *"
    cell = rf'(?:{quoted}|{pad}(?:[^ "{mark}\r\n][^{mark}\r\n]*)?)'
    pattern = rf"\A{cell}(?:[{mark}\r\n]{cell})*\z"
    return bool(pc.match_substring_regex(pa.scalar(data), pattern).as_py())


@dataclass
class _Reader:
    """The parsers of one file, and what they learn of it only if they must."""

    url: str
    dialect: Dialect
    request: Request

    @cached_property
    def shape(self) -> RowShape:
        return RowShape(self.dialect.first_rows, self.dialect.width, self.dialect.delimiter)

    @cached_property
    def doubles_backslashes(self) -> bool:
        """Whether the whole file escapes some quote, and holds no backslash that stands alone."""
        more_of_the_cell = rf"[^{re.escape(self.dialect.delimiter)}\r\n]"
        escapes = False
        for block in read_blocks(self.url, self.request.reading.encoding):
            unpaired = block.replace("\\\\", "")
            if unpaired.count("\\") > unpaired.count('\\"'):
                return False
            if re.search(rf'\\""{more_of_the_cell}', unpaired):  # As in JSON with doubled quotes.
                return False
            escapes = escapes or bool(re.search(rf'\\"{more_of_the_cell}', unpaired))
        return escapes

    def quoting(self, text: str) -> Quoting:
        dialect = self.dialect
        bare = dialect.delimiter == "\t" and not dialect.quoted_header
        return Quoting(dialect.delimiter, bare, "\\\\" in text and self.doubles_backslashes)

    @cached_property
    def _as_text(self) -> pyarrow.csv.ConvertOptions:
        return pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(self.dialect.header.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        )

    def _parse(self, data: bytes, several_lines: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self.dialect.header.names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter, newlines_in_values=several_lines
            ),
            self._as_text,
        )

    def _may_hold_rows(self, cells: pa.ChunkedArray) -> bool:
        broken = cells.filter(pc.match_substring_regex(cells, r"[\r\n]"))
        most = pc.max(pc.count_substring(broken, self.dialect.delimiter)).as_py() or 0
        return most >= self.dialect.width - 1

    def at_once(self, block: str) -> pa.Table | None:
        """All the block's rows, unless there is a doubt."""
        delimiter = self.dialect.delimiter
        if self.dialect.width == 1 or (delimiter == SPACES and "\t" in block):
            return None
        if "\\" in block and ('\\"' in block or self.quoting(block).doubled_backslashes):
            return None
        data, several_lines = block.encode(), False
        if '"' in block:
            several_lines = not _is_well_quoted(data, delimiter, several_lines=False)
            if several_lines and not _is_well_quoted(data, delimiter, several_lines=True):
                return None
        elif (table := split_unquoted(data, delimiter, self.dialect.header.names)) is not None:
            return table
        try:
            table = self._parse(data, several_lines)
        except pa.ArrowInvalid:
            return None
        return None if several_lines and any(map(self._may_hold_rows, table.columns)) else table

    def row_at(self, text: str, start: int, quoting: Quoting) -> Row | None:
        for row in readings(text, start, quoting):
            swallows = row.several_lines and self.shape.holds_rows(row.cells)
            if self.dialect.fits(row.cells) and not swallows:
                return row
        return None

    def _odd_row(self, text: str, start: int, quoting: Quoting, offset: int) -> Row:
        """A row of another width is a mistake, unless it is empty or a short row of totals."""
        width = self.dialect.width
        row = next(readings(text, start, quoting), None)
        if row is None or (row.several_lines and self.shape.holds_rows(row.cells)):
            problem = (
                "opens a quote that is never closed, or that takes in the next rows. "
                'Mend it; a cell that starts with a quote is written as in """Big deal".'
            )
        elif not "".join(row.cells).strip():
            return Row([""] * width if len(row.cells) > 1 else [], row.end)
        elif len(row.cells) == 1 and _ROW_COUNT.fullmatch(row.cells[0]):
            return Row([], row.end)
        elif self._is_short_total(row, text):
            return Row(row.cells + [""] * (width - len(row.cells)), row.end)
        else:
            remedy = "Mend it; a cell that holds the delimiter needs quotes."
            if row.several_lines:
                remedy = "Mend it; it opens a quote, so the cells of a later line count too."
            elif len(row.cells) < width and _ONLY_BLANKS.match(text, row.end):
                remedy = (
                    f"{quote(row.cells[0])} starts a footer or a cut-off row. Remove or mend it."
                )
            problem = f"has {len(row.cells)} cells where {width} are expected. {remedy}"
        line = line_at(self.url, self.request.reading.encoding, offset + start)
        raise UserError(f"line {line:,} {problem}")

    def _is_short_total(self, row: Row, text: str) -> bool:
        if self.request.scoring or len(row.cells) > self.dialect.width:
            return False
        return names_a_total(row.cells[0]) and bool(_ONLY_BLANKS.match(text, row.end))

    def one_by_one(self, block: str, ahead: str, offset: int) -> Iterator[Row]:
        """The rows that start in the block, which stands at `offset`. The last may end `ahead`."""
        text, start = block + ahead, 0
        quoting = self.quoting(text)
        while start < len(block):
            if self.dialect.width == 1:
                line, end = line_from(text, start)
                if not line.strip():
                    start = end
                    continue
            row = self.row_at(text, start, quoting) or self._odd_row(text, start, quoting, offset)
            start = row.end
            yield row


def _batch(rows: list[Row], names: list[str]) -> pa.RecordBatch:
    cells = [row.cells for row in rows if row.cells]
    columns = [pa.array([row[j] or None for row in cells], pa.string()) for j in range(len(names))]
    return pa.record_batch(columns, names=names)


def find_row(url: str, dialect: Dialect, request: Request, text: str) -> int | None:
    """In lines from anywhere in the file, the position of one that seems to start a row.

    The first lines may be the end of a cell. Reading on from them either fails or falls into step,
    so the answer lies in the middle of a run of filled rows.
    """
    reader = _Reader(url, dialect, request)
    quoting = reader.quoting("")
    run: list[int] = []
    start = 0
    while start < len(text) and len(run) < 2 * _ROWS_BESIDE_A_CUT:
        row = reader.row_at(text, start, quoting)
        if row and "".join(row.cells).strip():
            run.append(start)
        elif row is None and line_from(text, start)[0].strip():
            run.clear()
        start = row.end if row else line_from(text, start)[1]
    return run[_ROWS_BESIDE_A_CUT] if len(run) == 2 * _ROWS_BESIDE_A_CUT else None


def _blocks(url: str, request: Request, start: int, piece: Piece) -> Iterator[str]:
    blocks = read_blocks(url, request.reading.encoding, start, piece)
    return (block.removesuffix(_CTRL_Z) for block in blocks)


def _longest_row(blocks: Iterator[str]) -> str:
    return "".join(itertools.islice(blocks, BLOCKS_IN_LONGEST_LINE))


def read_delimited(
    url: str, dialect: Dialect, request: Request, piece: Piece
) -> Iterator[pa.RecordBatch]:
    """All rows as text. A line of bare delimiters is an empty row, and a blank line is none.

    A piece's last rows are read with the text after it in view, as they are in the whole file.
    """
    reader = _Reader(url, dialect, request)
    offset, ahead = 0 if piece.start else dialect.start, ""
    blocks = _blocks(url, request, offset, piece)
    while block := ahead or next(blocks, ""):
        taken = len(block)
        if (table := reader.at_once(block)) is not None:
            ahead = ""
            yield from table.to_batches()
        else:
            ahead, beyond = _longest_row(blocks), ""
            if piece.stop is not None and len(ahead) < limits.LINE_BYTES:
                beyond = _longest_row(_blocks(url, request, 0, Piece(piece.stop)))
            rows = reader.one_by_one(block, ahead + beyond, offset)
            while chunk := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                taken = max(taken, chunk[-1].end)
                yield _batch(chunk, dialect.header.names)
            if taken > len(block) + len(ahead):
                raise CutInsideRow
            ahead = ahead[taken - len(block) :]
        offset += taken
