"""One column of the schema, and how its cells become numbers and keys."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.amounts import ONE_WAY, parse_amount
from ensemble_pipeline.schema.cells import (
    MIXED,
    as_floats,
    as_seconds,
    as_text,
    is_moment,
    is_number,
    is_time,
    is_typed_number,
    iso_moments,
    plain,
    text_of,
    try_cast,
    unmixed,
)
from ensemble_pipeline.schema.dates import DateRules, seconds_of
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.keys import KeyRules
from ensemble_pipeline.schema.numbers import NumberRules
from ensemble_pipeline.schema.spelling import EMPTY_WORDS, FLAG_WORDS, Spelling, tidy
from ensemble_pipeline.schema.units import ONE
from ensemble_pipeline.stored import stored_as

# `time` is a time of day or a duration. Of a `presence` column, only being empty or not counts.
# A `text` column is no feature itself, and is read only for the transforms that ask for it.
Kind = Literal["number", "flag", "time", "date", "category", "list", "presence", "text"]
ORDERED_KINDS = ("number", "flag", "time", "date")
DROPPED = "dropped, as asked"
Cell = tuple[float, str | None]

_IDLE_CLOCK = r"( 00:00:00)?(\.0+)?$"
_UNKNOWN = Spelling()
_LARGEST_DOUBLE = 1e308


@dataclass(frozen=True)
class Cells:
    """A column's numbers, and beside them any words: the cells that hold none, or their units."""

    numbers: Floats
    words: pa.Array | None = None


@stored_as("Column")
@dataclass(frozen=True)
class Column:
    """A column's kind, with the rules by which its cells are read.

    left_out: the reason why it is not a feature.
    takes_words: training held words among its numbers or dates. Otherwise a word is refused.
    takes_numbers: training held numbers among its dates that are not Excel's days.
    also_category: it gives a category too, of its `words` alone or of all its cells `as spelt`.
    is_text: it holds free text, for the transform `text`. It may be a category as well.
    """

    name: str
    kind: Kind
    left_out: str | None = None
    numbers: NumberRules = NumberRules()
    dates: DateRules = DateRules()
    keys: KeyRules = KeyRules()
    takes_words: bool = False
    takes_numbers: bool = False
    also_category: Literal["words", "as spelt"] | None = None
    is_text: bool = False

    def texts(self, cells: pa.Array) -> pa.Array:
        """The text by which cells are keyed as categories."""
        if self.keys.short_dates and is_moment(cells.type):
            return pc.replace_substring_regex(as_text(cells), _IDLE_CLOCK, "", max_replacements=1)
        return as_text(cells)

    def text_of(self, value: Any) -> str | None:
        """`texts` for one Python value."""
        value = plain(value)
        if isinstance(value, timedelta):
            return str(value // timedelta(milliseconds=1))
        if isinstance(value, datetime) and self.keys.short_dates:
            return re.sub(_IDLE_CLOCK, "", str(value).replace("+00:00", "Z"), count=1)
        return text_of(value)

    def category_keys(self, cells: pa.Array) -> Keys:
        return self.keys.keys(self.texts(cells))

    def _word(self, text: str, *, is_a_number: bool = False) -> Cell:
        if self.kind == "flag":
            return math.nan, None
        if self.takes_numbers if is_a_number and self.kind == "date" else self.takes_words:
            return math.nan, text
        if self.numbers.short_clocks:
            raise UserError(
                f"{quote(text)} is not a time of two parts. Training held only those, which may be "
                "hours or minutes first. Write it the same way, as in 62:10 for 1:02:10."
            )
        unit = self.numbers.currency or self.numbers.unit.removeprefix(ONE)
        wanted = f"number in {unit}" if self.kind == "number" and unit else self.kind
        raise UserError(f"{quote(text)} is not a {wanted}. Mend or empty that cell.")

    def _read_number(self, number: float, text: str) -> Cell:
        if self.kind == "date":
            seconds = self.dates.read_number(number)
            return self._word(text, is_a_number=True) if seconds is None else (seconds, None)
        self.numbers.check_bare(number)
        return self._word(text) if self.numbers.needs_unit and number else (number, None)

    def _read_text(self, cell: str, spelling: Spelling) -> Cell:
        text = tidy(cell)
        if text in EMPTY_WORDS:
            return math.nan, None
        if self.kind == "date":
            if (seconds := self.dates.read(text, spelling)) is not None:
                return seconds, None
            if (amount := parse_amount(text)) and not (amount.unit or amount.currency):
                return self._read_number(amount.value(spelling.likeliest_decimal or "."), cell)
            return self._word(cell)
        if text in FLAG_WORDS and not self.takes_words:
            return self._read_number(FLAG_WORDS[text], cell)
        if (read := self.numbers.read(text, spelling)) is None:
            return self._word(cell)
        return read if math.isfinite(read[0]) else (math.nan, None)

    def read_one(self, value: Any, spelling: Spelling = _UNKNOWN) -> Cell:
        """The number and the word of one Python value. A typed value does not pass through text."""
        value = plain(value)
        if self.kind == "presence":
            key = self.keys.keys(pa.array([self.text_of(value)], pa.string()))[0]
            return float(key != EMPTY), None
        if value is None:
            return math.nan, None
        if is_typed_number(value):
            if not abs(value) < _LARGEST_DOUBLE:
                return math.nan, None
            return self._read_number(float(value), str(value))
        if isinstance(value, datetime) and self.kind == "date":
            return seconds_of(value), None
        if isinstance(value, timedelta) and self.numbers.per_second:
            return value.total_seconds() * self.numbers.per_second, None
        return self._read_text(text_of(value) or "", spelling)

    def _read_distinct(self, cells: pa.Array, spelling: Spelling) -> Cells:
        coded = cells.dictionary_encode(null_encoding="encode")
        read = [self.read_one(cell, spelling) for cell in coded.dictionary.to_pylist()]
        numbers = np.array([number for number, _ in read], np.float64)[coded.indices.to_numpy()]
        words = [word for _, word in read]
        return Cells(
            numbers, pa.array(words, pa.string()).take(coded.indices) if any(words) else None
        )

    def _read_texts(self, cells: pa.Array, spelling: Spelling) -> Cells:
        """Arrow reads the cells that are plain numbers, and Python each of the others once."""
        points = self.numbers.takes_points(spelling)
        if points and (numbers := try_cast(cells, pa.float64())) is not None:
            return Cells(as_floats(numbers))
        easy = pc.match_substring_regex(cells, ONE_WAY)
        others = self._read_distinct(pc.if_else(easy, None, cells), spelling)
        easy_numbers = as_floats(pc.if_else(easy, cells, None))
        return Cells(np.fmax(easy_numbers, others.numbers), others.words)

    def read(self, cells: pa.Array, spelling: Spelling) -> Cells:
        """`read_one` for a whole column, by Arrow's own casts wherever they apply."""
        if self.kind == "presence":
            return Cells((self.category_keys(cells) != EMPTY).astype(np.float64))
        if cells.type == MIXED:
            typed, texts = (self.read(part, spelling) for part in unmixed(cells))
            words = [part.words for part in (typed, texts) if part.words is not None]
            return Cells(
                np.fmax(typed.numbers, texts.numbers), pc.coalesce(*words) if words else None
            )
        is_text = pa.types.is_string(cells.type)
        if self.kind == "date":
            if (moments := iso_moments(cells)) is not None:
                return Cells(as_seconds(moments))
        elif is_time(cells.type) and self.numbers.per_second:
            return Cells(as_seconds(cells) * self.numbers.per_second)
        elif (is_number(cells.type) or is_text) and not self.numbers.needs_unit:
            read = self._read_texts(cells, spelling) if is_text else Cells(as_floats(cells))
            if not (self.numbers.percent and np.any(abs(read.numbers) > self.numbers.largest_bare)):
                return read
        return self._read_distinct(cells, spelling)
