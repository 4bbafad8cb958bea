"""A mergeable account of what a column holds, from which its type is decided."""

import math
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.schema.cells import EXACT_INTEGERS, as_text, is_number, iso_moments, try_cast
from ensemble_pipeline.schema.spelling import (
    EMPTY_WORDS,
    FLAG_WORDS,
    DateOrder,
    Spelling,
    date_order,
    is_date,
    parse_number,
    tidy,
)
from ensemble_pipeline.stored import stored_as

MOST_WORDS = 8


@stored_as("Census")
@dataclass
class Census:
    """Counts of cells by what they are. Past `MOST_WORDS` distinct words, a column is plain text."""

    numbers: int = 0
    dates: int = 0
    flags: int = 0
    lists: int = 0
    words: dict[str, int] = field(default_factory=dict)
    is_text: bool = False
    low: float = math.inf
    high: float = -math.inf
    has_long_integers: bool = False
    date_orders: list[DateOrder] = field(default_factory=list)

    def __add__(self, other: "Census") -> "Census":
        words = {w: self.words.get(w, 0) + other.words.get(w, 0) for w in self.words | other.words}
        if self.is_text or other.is_text or len(words) > MOST_WORDS:
            return Census(is_text=True)
        return Census(
            numbers=self.numbers + other.numbers,
            dates=self.dates + other.dates,
            flags=self.flags + other.flags,
            lists=self.lists + other.lists,
            words=words,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            has_long_integers=self.has_long_integers or other.has_long_integers,
            date_orders=sorted({*self.date_orders, *other.date_orders}),
        )


def _count_numbers(cells: pa.Array) -> Census:
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64()).filter(pc.is_finite(cells.cast(pa.float64())))
    if not (count := len(cells) - cells.null_count):
        return Census()
    low, high = (float(end.as_py()) for end in pc.min_max(cells).values())
    long = pa.types.is_integer(cells.type) and max(-low, high) >= EXACT_INTEGERS
    return Census(numbers=count, low=low, high=high, has_long_integers=long)


def _count_text(cells: pa.Array, spelling: Spelling) -> Census:
    census, orders = Census(), set()
    for entry in pc.value_counts(cells.drop_null()):
        cell, count = entry[0].as_py(), entry[1].as_py()
        if (text := tidy(cell)) in EMPTY_WORDS:
            continue
        try:
            number = parse_number(text, spelling.decimal)
        except UserError:  # A number either way. If the column is used, reading it says so.
            number = parse_number(text, ".")
        if number is not None:
            if math.isfinite(number):
                census.numbers += count
                census.low, census.high = min(census.low, number), max(census.high, number)
                census.has_long_integers |= text.isdigit() and number >= EXACT_INTEGERS
        elif text in FLAG_WORDS:
            census.flags += count
        elif is_date(text):
            census.dates += count
            orders.add(date_order(text))
        else:
            word = cell.strip()[:100]
            census.words[word] = census.words.get(word, 0) + count
            if len(census.words) > MOST_WORDS:
                return Census(is_text=True)
    census.date_orders = sorted(order for order in orders if order)
    return census


def _as_small_integers(cells: pa.Array) -> pa.Array | None:
    """Arrow would also take `0x1F` for a whole number."""
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return try_cast(cells, pa.int32()) if data.max(initial=0) <= ord("9") else None


def survey(cells: pa.Array, spelling: Spelling) -> tuple[Census, pa.Array]:
    """Take the census of some cells, and give them a narrower type where that loses nothing."""
    present = len(cells) - cells.null_count
    if pa.types.is_list(cells.type):
        return Census(lists=present), cells
    if is_number(cells.type):
        return _count_numbers(cells), cells
    if pa.types.is_string(cells.type):
        if (integers := _as_small_integers(cells)) is not None:
            return _count_numbers(integers), integers
        if (head := _count_text(cells[:24], spelling)).is_text:
            return head, cells
        numbers = None if spelling.decimal == "," else try_cast(cells, pa.float64())
        if numbers is not None:
            census = _count_numbers(numbers)
            if census.numbers == present and max(-census.low, census.high) < EXACT_INTEGERS:
                return census, numbers
    if iso_moments(cells) is not None:
        return Census(dates=present), cells
    return _count_text(as_text(cells), spelling), cells
