"""Find the header among the first rows of delimited text or of a worksheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.schema.names import find_column, fold_name, squash
from ensemble_pipeline.schema.sheet import check_names

ROWS_SEARCHED = 200
_Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """A table's column names, and where they stand.

    `skip` counts the rows before the data. `recognised` counts the names that are the label or the
    model's columns. If the header is `absent`, the names are `c1`, `c2` and so on.
    """

    names: list[str]
    skip: int
    recognised: int = 0
    absent: bool = False


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _names(row: Sequence[str]) -> list[str]:
    return [unicodedata.normalize("NFC", cell).strip() or f"c{j}" for j, cell in enumerate(row, 1)]


def _numbered(width: int) -> list[str]:
    return [f"c{j}" for j in range(1, width + 1)]


def _repeats(row: Sequence[str], later: _Rows) -> bool:
    return any(a == b != "" for other in later for a, b in zip(row, other, strict=False))


@lru_cache(8)
def _known_names(request: Request) -> frozenset[str]:
    """The label and the model's columns, squashed."""
    return frozenset(squash(name) or name for name in (request.label, *request.landmarks))


def _naming_row(rows: _Rows, request: Request, numbered: bool) -> tuple[int, int] | None:
    """The fullest row with the most known names: its position, and how many it has."""
    known = _known_names(request)
    best, most, fullest = None, 0, 0
    for index, row in enumerate(rows):
        # `C-1` is a value, and no other spelling of `c1`.
        spelt = map(fold_name, row) if numbered else (squash(cell) or cell for cell in row)
        count = len(known.intersection(spelt))
        # Beside an earlier header, a data row must be far fuller to take its place.
        if count > most or (count == most > 0 and _filled(row) > 1.5 * fullest):
            best, most, fullest = index, count, _filled(row)
    return None if best is None else (best, most)


def _first_full_row(rows: _Rows, width: int) -> int:
    """A title has a cell or two. A longer row of another width is a broken one, and is reported."""
    for index, row in enumerate(rows):
        if _filled(row) > (1 if len(row) == width else min(2, width / 2)) or _filled(row) == width:
            return index
    return len(rows) - 1


def _first_data_row(rows: _Rows, width: int) -> int:
    """Without a header, rows that are all but empty are data too, unless they hold a title."""
    full = _first_full_row(rows, width)
    for index, row in enumerate(rows[:full]):
        if not _filled(row):
            continue
        is_title = re.search(r"[^\W\d]", row[0]) and not _repeats(row, rows[index + 1 :])
        if len(row) != width or is_title:
            return full
    return next((index for index, row in enumerate(rows[:full]) if len(row) == width), full)


def locate_header(rows: _Rows, request: Request) -> Header:
    """The likeliest header of these rows, which may yet be unusable."""
    widths = Counter(len(row) for row in rows if _filled(row))
    if not widths:
        return Header([], 0)
    width = max(widths, key=lambda size: (widths[size] * (size > 1), size))
    numbered = bool(request.headerless or re.fullmatch(r"c\d+", request.label))
    if found := _naming_row(rows, request, numbered):
        index, recognised = found
        # In a file without a header, a cell such as `c1` may be a value. Values repeat; names do not.
        if not (numbered and _repeats(rows[index], rows[index + 1 :])):
            return Header(_names(rows[index]), index + 1, recognised)
    if numbered:
        return Header(_numbered(width), _first_data_row(rows, width), absent=True)
    first = _first_full_row(rows, width)
    cells = [cell.strip() for cell in rows[first]]
    if len(set(cells)) < len(cells) and find_column(request.label, set(cells)) is None:
        return Header(_numbered(width), first, absent=True)
    return Header(_names(rows[first]), first + 1)


def check_header(header: Header, request: Request) -> Header:
    """Refuse an unusable header. A file that has none may lack the label of the model's files."""
    if not header.names:
        raise UserError("the file is empty.")
    if header.absent and request.headerless not in (None, len(header.names)):
        names = [name for name in _numbered(request.headerless or 0) if name != request.label]
        if len(names) != len(header.names):
            raise UserError(
                f"it has no header and {len(header.names)} columns. The model was trained on "
                f"{request.headerless}, or one fewer without the label."
            )
        header = replace(header, names=names)
    check_names(header.names)
    return header


def find_header(rows: _Rows, request: Request) -> Header:
    """The header is the fullest row that names the label, or at scoring the most known columns."""
    return check_header(locate_header(rows, request), request)
