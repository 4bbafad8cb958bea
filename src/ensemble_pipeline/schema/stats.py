"""What reading a column shows: whether it holds text, and what that text proves about its spelling."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.schema.amounts import TWO_WAYS, parse_amount
from ensemble_pipeline.schema.cells import EXACT_INTEGERS, as_floats, try_cast, unmixed
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.schema.hashing import bytes_in, has_idle_digits
from ensemble_pipeline.schema.packing import as_small_integers
from ensemble_pipeline.schema.spelling import DateOrder, DecimalMark, Spelling, tidy
from ensemble_pipeline.stored import stored_as

_CELLS_PARSED = 64
_DAY_AND_MONTH = r"^\D*(?P<first>\d\d?)[-/.](?P<middle>\d\d?)[-/.](?:\d{4}|\d\d)(?:[^\d.]|$)"
_Proof = TypeVar("_Proof")


@stored_as("ColumnStats")
@dataclass(frozen=True)
class ColumnStats:
    """What some cells of a column show. Those of two sets of cells add up.

    `marks` and `orders` are the decimal marks and the orders of dates that a cell proves.
    `text_bytes` is the size of all the cells of text.
    """

    filled: bool = False
    has_text: bool = False
    marks: tuple[DecimalMark, ...] = ()
    orders: tuple[DateOrder, ...] = ()
    text_bytes: int = 0

    def __add__(self, other: "ColumnStats") -> "ColumnStats":
        return ColumnStats(
            self.filled or other.filled,
            self.has_text or other.has_text,
            tuple(sorted({*self.marks, *other.marks})),
            tuple(sorted({*self.orders, *other.orders})),
            self.text_bytes + other.text_bytes,
        )

    @property
    def disagrees(self) -> bool:
        return len(self.marks) > 1 or len(self.orders) > 1


def _proven_marks(cells: pa.Array) -> tuple[DecimalMark, ...]:
    """Text that is mostly not numbers, such as addresses, proves nothing."""
    marked = cells.filter(pc.match_substring_regex(cells, r"[.,]\d"))
    telling = marked.filter(pc.invert(pc.match_substring_regex(marked, TWO_WAYS)))
    texts = telling.take(evenly(len(telling), _CELLS_PARSED)).to_pylist()
    amounts = list(filter(None, (parse_amount(tidy(text)) for text in texts)))
    if 2 * len(amounts) < len(texts):
        return ()
    return tuple(sorted({amount.proven_mark for amount in amounts if amount.proven_mark}))


def _proven_orders(cells: pa.Array) -> tuple[DateOrder, ...]:
    parts = pc.extract_regex(cells, _DAY_AND_MONTH).drop_null()
    first, middle = (part.cast(pa.int8()).to_numpy() for part in parts.flatten())
    orders: list[DateOrder] = []
    if ((first > 12) & (first <= 31) & (middle <= 12)).any():
        orders.append("dmy")
    if ((middle > 12) & (middle <= 31) & (first <= 12)).any():
        orders.append("mdy")
    return tuple(orders)


def column_stats(cells: pa.Array) -> ColumnStats:
    filled, texts = cells.null_count < len(cells), unmixed(cells)[-1]
    if not pa.types.is_string(texts.type) or texts.null_count == len(texts):
        return ColumnStats(filled)
    data = bytes_in(texts)
    if data.min(initial=255) >= ord("0"):  # All separators come before the digits.
        return ColumnStats(filled, has_text=True, text_bytes=len(data))
    return ColumnStats(filled, True, _proven_marks(texts), _proven_orders(texts), len(data))


def narrow(cells: pa.Array, asked: Spelling) -> tuple[ColumnStats, pa.Array]:
    """Take the stats of some cells, and store them as numbers where that loses nothing."""
    if not pa.types.is_string(cells.type):
        return column_stats(cells), cells
    filled = cells.null_count < len(cells)
    if (integers := as_small_integers(cells)) is not None:
        return ColumnStats(filled), integers
    # Arrow would also take `0x1F` and `1e5`, which may be codes.
    if bytes_in(cells).max(initial=0) > ord("9") or has_idle_digits(cells):
        return column_stats(cells), cells
    if (integers := try_cast(cells, pa.int32(), pa.int64())) is not None:
        return ColumnStats(filled), integers
    numbers = None if asked.asked_decimal == "," else try_cast(cells, pa.float64())
    if numbers is not None and np.nanmax(np.abs(as_floats(numbers))) < EXACT_INTEGERS:
        marks = _proven_marks(cells[:_CELLS_PARSED]) or _proven_marks(cells)
        if marks:
            return ColumnStats(filled, marks=marks), numbers
    return column_stats(cells), cells


def _only(proofs: Iterable[_Proof]) -> _Proof | None:
    distinct = set(proofs)
    return distinct.pop() if len(distinct) == 1 else None


def find_spellings(
    own: Mapping[str, ColumnStats], whole: Mapping[str, ColumnStats], asked: Spelling
) -> dict[str, Spelling]:
    """How one file writes each column of text. `whole` is the stats of all the files.

    A column's own cells count first, then those of its neighbours, then the other files.
    """
    neighbours = _only(mark for stats in own.values() for mark in stats.marks)
    spellings = {}
    for name, stats in own.items():
        if stats.has_text:
            decimal = _only(stats.marks)
            if not stats.marks:
                decimal = neighbours or _only(whole[name].marks)
            dates = _only(stats.orders or whole[name].orders)
            spellings[name] = replace(asked, decimal=decimal, dates=dates)
    return {name: spelling for name, spelling in spellings.items() if spelling != Spelling()}
