"""Cut one large file into pieces that tasks read side by side."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from ensemble_pipeline.execution import storage

# In these a line feed is never a part of another character, and no state lasts from line to line.
_BYTEWISE = re.compile(r"utf-8(-sig)?|ascii|iso8859-\d+|cp125\d")
_WINDOWS = (2**18, 2**22)

# Given whole lines from anywhere in a file: the position of one that seems to start a row, if any.
RowFinder = Callable[[str], int | None]


@dataclass(frozen=True)
class Piece:
    """Some bytes of a text file, or some groups of rows of a columnar one. The last has no `stop`."""

    start: int = 0
    stop: int | None = None


WHOLE = Piece()


class CutInsideRow(Exception):
    """A piece's last row reaches into the next piece, whose rows are then not to be trusted."""


def between(cuts: list[int]) -> list[Piece]:
    starts = sorted({0, *cuts})
    return [*(Piece(start, stop) for start, stop in pairwise(starts)), Piece(starts[-1])]


def _cut_near(url: str, encoding: str, position: int, find_row: RowFinder) -> int:
    """Gives 0, which is no cut, if no row is found."""
    for size in _WINDOWS:
        with storage.reading(url, position, position + size) as file:
            window = file.read(size)
        first = window.find(b"\n") + 1
        text = window[first : window.rfind(b"\n") + 1].decode(encoding, "surrogateescape")
        if (start := find_row(text)) is not None:
            return position + first + len(text[:start].encode(encoding, "surrogateescape"))
    return 0


def cut_text(url: str, encoding: str, size: int, count: int, find_row: RowFinder) -> list[Piece]:
    """At most `count` pieces of a file of `size` bytes, each starting where a row seems to."""
    if not _BYTEWISE.fullmatch(encoding):
        return [WHOLE]
    encoding = encoding.removesuffix("-sig")
    return between([_cut_near(url, encoding, i * size // count, find_row) for i in range(1, count)])
