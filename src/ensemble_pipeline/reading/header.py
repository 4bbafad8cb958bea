"""Find the header among the first rows of delimited text or of a worksheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.schema.names import find_column, fold
from ensemble_pipeline.schema.sheet import check_names

ROWS_SEARCHED = 200


@dataclass(frozen=True)
class Header:
    """`skip` counts the rows before the data. `recognised` means that a landmark was seen."""

    names: list[str]
    skip: int
    recognised: bool = False
    absent: bool = False


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _named(row: Sequence[str], skip: int, recognised: bool) -> Header:
    names = [unicodedata.normalize("NFC", cell).strip() or f"c{j}" for j, cell in enumerate(row, 1)]
    check_names(names)
    return Header(names, skip, recognised)


def _numbered(width: int, request: Request) -> list[str]:
    names = [f"c{j}" for j in range(1, (request.headerless or width) + 1)]
    if width == len(names) - 1:
        names.remove(request.label)
    if width != len(names):
        raise UserError(
            f"it has no header and {width} columns. The model was trained on "
            f"{request.headerless}, or one fewer without the label."
        )
    check_names(names)
    return names


def _repeats(row: Sequence[str], later: Sequence[Sequence[str]]) -> bool:
    return any(a == b != "" for other in later for a, b in zip(row, other, strict=False))


def find_header(rows: Sequence[Sequence[str]], request: Request) -> Header:
    """The header is the fullest row that names the label, or at scoring the most known columns."""
    widths = Counter(len(row) for row in rows if _filled(row))
    if not widths:
        raise UserError("the file is empty.")
    width = max(widths, key=lambda size: (widths[size] * (size > 1), size))
    known = {fold(name) for name in (request.label, *request.landmarks)}
    best, most = None, (0, 0)
    for index, row in enumerate(rows):
        merit = (len(known.intersection(map(fold, row))), _filled(row))
        # Beside an earlier header, a data row must be far fuller to take its place.
        if merit[0] > most[0] or (merit[0] == most[0] > 0 and merit[1] > 1.5 * most[1]):
            best, most = index, merit
    wants_numbers = request.headerless or re.fullmatch(r"c\d+", request.label)
    # In a file without a header, a cell such as `c1` may be a value. Values repeat; names do not.
    if best is not None and not (wants_numbers and _repeats(rows[best], rows[best + 1 :])):
        return _named(rows[best], best + 1, recognised=True)
    # A title has a cell or two. A longer row of another width is a broken one, and is reported.
    first = next(
        index
        for index, row in enumerate(rows)
        if _filled(row) > (1 if len(row) == width else min(2, width / 2))
        or _filled(row) == width
        or index == len(rows) - 1
    )
    if wants_numbers:
        return Header(_numbered(width, request), first, absent=True)
    cells = [cell.strip() for cell in rows[first]]
    if len(set(cells)) < len(cells) and find_column(request.label, set(cells)) is None:
        return Header(_numbered(width, request), first, absent=True)
    return _named(rows[first], first + 1, recognised=False)
