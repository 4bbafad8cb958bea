"""What a column of numbers or dates holds, once it is read: its range, and its words."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.schema.amounts import ONE_WAY, TWO_WAYS, parse_amount
from ensemble_pipeline.schema.column import Column
from ensemble_pipeline.schema.forms import Run
from ensemble_pipeline.schema.numbers import ambiguous_number
from ensemble_pipeline.schema.spelling import Spelling, tidy

_WORDS_KEPT = 1000


@dataclass(frozen=True)
class Contents:
    """A summary of some cells of a column. Those of two sets of cells add up.

    `numbers` and `word_cells` count cells, and `words` has the commonest. `has_number_words`
    tells whether any of the words is a plain number, as it may be among dates.
    """

    numbers: int = 0
    low: float = math.inf
    high: float = -math.inf
    has_thousandths: bool = False
    word_cells: int = 0
    words: Counter[str] = field(default_factory=Counter)
    has_number_words: bool = False

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(
            self.numbers + other.numbers,
            min(self.low, other.low),
            max(self.high, other.high),
            self.has_thousandths or other.has_thousandths,
            self.word_cells + other.word_cells,
            Counter(dict((self.words + other.words).most_common(_WORDS_KEPT))),
            self.has_number_words or other.has_number_words,
        )


def _writes_thousandths(column: Column, cells: pa.Array, spelling: Spelling) -> bool:
    """Whether a cell such as `75.000` has three decimals. If that cannot be known, it is refused."""
    if column.kind == "date" or not pa.types.is_string(cells.type):
        return False
    doubtful = cells.filter(pc.match_substring_regex(cells, TWO_WAYS))
    if spelling.likeliest_decimal:
        between_digits = rf"\d[{spelling.likeliest_decimal}]\d"  # Not the dot of `lbs.`
        return bool(pc.any(pc.match_substring_regex(doubtful, between_digits)).as_py())
    for text in doubtful.unique().to_pylist():
        if (amount := parse_amount(tidy(text))) and amount.doubtful:
            raise ambiguous_number(text)
    return False


def _of_numbers(values: Floats, written_so: bool) -> Contents:
    hundredths = values[np.abs(values) < 1e9] * 100
    has_thousandths = written_so or bool((np.abs(hundredths - hundredths.round()) > 1e-3).any())
    low, high = float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
    return Contents(len(values), low, high, has_thousandths)


def _of_words(words: pa.Array) -> Contents:
    texts, counts = pc.value_counts(pc.utf8_trim_whitespace(words)).flatten()
    top = pc.array_sort_indices(counts, "descending")[:_WORDS_KEPT]
    commonest = zip(texts.take(top).to_pylist(), counts.take(top).to_pylist(), strict=True)
    has_numbers = bool(pc.any(pc.match_substring_regex(texts, ONE_WAY)).as_py())
    return Contents(
        word_cells=len(words), words=Counter(dict(commonest)), has_number_words=has_numbers
    )


def read_contents(column: Column, runs: Sequence[Run]) -> tuple[Contents, Floats]:
    """The summary of some cells, and the numbers that they hold."""
    contents, values = Contents(), [np.zeros(0)]
    for cells, spelling in runs:
        written_so = _writes_thousandths(column, cells, spelling)
        read = column.read(cells, spelling)
        is_number = ~np.isnan(read.numbers)
        values.append(read.numbers[is_number])
        contents += _of_numbers(values[-1], written_so)
        if read.words is not None:
            contents += _of_words(read.words.filter(~is_number).drop_null())
    return contents, np.concatenate(values)
