"""Which value of the label column is the positive class."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.amounts import parse_number
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import EMPTY_WORDS, tidy
from ensemble_pipeline.stored import stored_as

_MOST_VALUES = 50
_OBVIOUS = {
    ("0", "1"),
    ("-1", "1"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("negative", "positive"),
}


def _canonical(cell: str | None) -> str:
    text = tidy(cell or "")
    number = parse_number(text)
    if number is not None and math.isfinite(number):
        return f"{number + 0.0:.17g}"
    return {"true": "1", "false": "0"}.get(text, text)


def count_labels(cells: pa.Array) -> Counter[str]:
    """Count the commonest values as they were typed."""
    counted = pc.value_counts(as_text(cells).fill_null(""))
    top = counted.take(pc.array_sort_indices(counted.field(1), "descending")[:_MOST_VALUES])
    return Counter({entry["values"]: entry["counts"] for entry in top.to_pylist()})


def _show(counts: Counter[str]) -> str:
    shown = ", ".join(f"{quote(value)} ({count:,})" for value, count in counts.most_common(8))
    return (shown or "nothing") + (" and others" if len(counts) > 8 else "")


@stored_as("Label")
@dataclass(frozen=True)
class Label:
    column: str
    negative: str
    positive: str
    reason: str

    def _outcome(self, cell: str | None) -> float | None:
        text = _canonical(cell)
        classes = {_canonical(self.negative): 0.0, _canonical(self.positive): 1.0}
        return classes.get(text, math.nan if text in EMPTY_WORDS else None)

    def is_positive(self, cell: str) -> bool:
        return self._outcome(cell) == 1

    def check(self, counts: Counter[str]) -> None:
        if any(self._outcome(value) is None for value in counts):
            raise UserError(
                f"the label {quote(self.column)} holds {_show(counts)}, but the classes in training "
                f"were {quote(self.negative)} and {quote(self.positive)}. Spell them the same way."
            )

    def of(self, sheet: Sheet) -> Floats:
        """The `outcomes` of some rows of a table whose labels have been checked."""
        sheet.map_cells(self.column, self.outcomes, outcomes := np.empty(len(sheet)))
        return outcomes

    def outcomes(self, cells: pa.Array) -> Floats:
        """1 for the positive class, 0 for the negative one and NaN for an empty cell."""
        coded = as_text(cells).dictionary_encode(null_encoding="encode")
        outcomes = [self._outcome(cell) for cell in coded.dictionary.to_pylist()]
        if None in outcomes:
            self.check(count_labels(cells))
        return np.array(outcomes, np.float64)[coded.indices.to_numpy()]

    def tally(self, counts: Counter[str]) -> tuple[int, int]:
        """How many rows are negative, and how many positive."""
        negatives, positives = (
            sum(count for value, count in counts.items() if self._outcome(value) == outcome)
            for outcome in (0, 1)
        )
        return negatives, positives


def decide_label(column: str, counts: Counter[str], positive: str | None) -> Label:
    classes: Counter[str] = Counter()
    typed: dict[str, str] = {}
    for value, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        classes[_canonical(value)] += count
        typed.setdefault(_canonical(value), value.strip())
    # `none` against `fraud` is a class, while `NA` beside two classes is an empty cell.
    for word in EMPTY_WORDS - ({"none", "nil"} if len(classes.keys() - {""}) == 2 else set()):
        del classes[word]
    shown = _show(Counter({typed[value]: count for value, count in classes.items()}))
    if len(classes) != 2:
        raise UserError(
            f"the label {quote(column)} must hold exactly two classes, but holds {shown}. "
            "Mend those cells, or name another column with --label."
        )
    common, rare = sorted(classes, key=lambda value: (classes[value], value), reverse=True)
    if positive is not None:
        chosen, reason = _canonical(positive), "as asked"
        if chosen not in classes:  # YAML turns `yes` and `no` into true and false.
            chosen = {"1": "yes", "0": "no"}.get(chosen, chosen)
        if chosen not in classes:
            raise UserError(f"--positive is {quote(positive)}, but {quote(column)} holds {shown}.")
    elif obvious := _OBVIOUS & {(common, rare), (rare, common)}:
        chosen, reason = obvious.pop()[1], "by convention"
    else:
        chosen, reason = rare, "the rarer class; --positive changes that"
    return Label(column, typed[common if chosen == rare else rare], typed[chosen], reason)
