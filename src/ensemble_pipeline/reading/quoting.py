"""Split one row of delimited text into cells.

Programs write a quote in a cell as `""`, as `\\"`, or as it is, and a file does not say which. So a
row may have several readings, and the caller takes the first that has the header's width. No row's
reading depends on where in the file the first quote comes.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

SPACES = " "
LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_RUN = re.compile(r"[ \t]+")
_ESCAPE = re.compile(r'\\([\\"])')

_Style = Literal["doubled", "escaped", "only quotes escaped", "loose"]


@dataclass(frozen=True)
class Row:
    """One reading of a row. The next row starts at the position `end`."""

    cells: list[str]
    end: int
    several_lines: bool = False


@dataclass(frozen=True)
class Quoting:
    """What holds for a whole file.

    `bare` allows a cell to start with a quote that it never closes. `doubled_backslashes` means
    that the file's writer escaped backslashes as well as quotes.
    """

    delimiter: str
    bare: bool = False
    doubled_backslashes: bool = False


def split_plainly(line: str, delimiter: str) -> list[str]:
    """The cells of a line whose quotes are characters like any other."""
    if delimiter == SPACES:
        return _RUN.split(line.strip(" \t"))
    return line.split(delimiter)


@cache
def _grammar(delimiter: str, style: _Style, runs: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Patterns for a whole row, and for one cell with the delimiter after it."""
    marks = r" \t" if runs else re.escape(delimiter)
    gap = f"[{marks}]++" if runs else marks
    pad = "" if delimiter == SPACES else " *+"
    cell_end = rf"{pad}(?:[{marks}\r\n]|\Z)"
    inside = {
        "doubled": r'(?:[^"]++|"")*+',
        "escaped": r'(?:[^"\\]++|\\.)*+',
        "only quotes escaped": rf'(?:[^"]++|(?<=\\)"(?!{cell_end}))*+',
        "loose": r'(?:[^"\r\n]++|"")*+',
    }[style]
    unquoted = rf'(?!{pad}")[^{marks}\r\n]*+'
    if style == "loose":  # As in `"Big" deal`.
        unquoted = rf'(?:{pad}"[^"\r\n]*+"|(?!{pad}"))[^{marks}\r\n]*+'
    cell = rf'(?>{pad}"({inside})"(?={cell_end}){pad}|({unquoted}))'
    indent = rf"[{marks}]*+" if runs else ""
    row = rf"{indent}(?P<cells>{cell}(?:{gap}{cell})*)(?:\r\n|\r|\n|\Z)"
    return re.compile(row, re.DOTALL), re.compile(cell + gap, re.DOTALL)


def _unescaped(cell: str, quoting: Quoting) -> str:
    return _ESCAPE.sub(r"\1", cell) if quoting.doubled_backslashes else cell.replace('\\"', '"')


def _unquoted_cell(cell: str, quoting: Quoting) -> str:
    """Backslashes are escapes here only if every quote has one, which is not so in JSON."""
    if "\\" in cell and cell.count('"') == cell.count('\\"'):
        return _unescaped(cell, quoting)
    return cell


def _read(text: str, start: int, quoting: Quoting, style: _Style, runs: bool) -> Row | None:
    row_pattern, cell_pattern = _grammar(quoting.delimiter, style, runs)
    if not (match := row_pattern.match(text, start)):
        return None
    written = match["cells"].rstrip(" \t") if runs else match["cells"]
    cells = []
    for quoted, unquoted in cell_pattern.findall(written + quoting.delimiter):
        if not quoted:
            cells.append(_unquoted_cell(unquoted, quoting))
        elif style in ("doubled", "loose") and not quoting.doubled_backslashes:
            cells.append(quoted.replace('""', '"'))
        elif style in ("doubled", "loose"):
            cells.append(quoted.replace('""', '"').replace("\\\\", "\\"))
        else:
            cells.append(_unescaped(quoted, quoting))
    return Row(cells, match.end(), "\n" in written or "\r" in written)


def readings(text: str, start: int, quoting: Quoting) -> Iterator[Row]:
    """The ways to read the row that starts at this position, the likeliest first."""
    line, end = line_from(text, start)
    delimiter = quoting.delimiter
    if '"' not in line and not quoting.doubled_backslashes:
        yield Row(split_plainly(line, delimiter), end)
        if delimiter == SPACES:  # Two spaces may also enclose an empty cell.
            yield Row(line.split(SPACES), end)
        return
    for runs in (True, False) if delimiter == SPACES else (False,):
        doubled = _read(text, start, quoting, "doubled", runs)
        # A cell that ends in `\""` would run on into the next rows.
        escapes_first = doubled is not None and doubled.several_lines and '\\""' in line
        if doubled and not escapes_first:
            yield doubled
        for style in ("escaped", "only quotes escaped"):
            escaped = _read(text, start, quoting, style, runs)
            if escaped and escaped != doubled:
                yield escaped
        if doubled and escapes_first:
            yield doubled
        if loose := _read(text, start, quoting, "loose", runs):
            yield loose
    if quoting.bare:
        yield Row(split_plainly(line, delimiter), end)


def line_from(text: str, start: int) -> tuple[str, int]:
    """The line that starts at this position, without its end, and where the next one starts."""
    match = _LINE.match(text, start)
    assert match is not None
    return match[1], match.end()
