"""Which spellings in a column of categories are one value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Keys, compiled
from ensemble_pipeline.schema.hashing import EMPTY, Vocabulary, spelling_keys, text_keys
from ensemble_pipeline.stored import stored_as

# What `pandas.read_csv` turns into NaN, so that it can no longer be told from an empty cell.
_LOST_IN_PANDAS = pa.array(
    ["NA", "N/A", "n/a", "None", "NULL", "null", "NaN", "nan", "#N/A", "#NA", "<NA>"]
)

_INTERVAL = r"^[(\[]\S+, \S+[)\]]$"


@compiled
def _replace(keys: Keys, aliases: Keys, target: np.uint64) -> None:
    for alias in aliases:
        for row in range(len(keys)):
            keys[row] = target if keys[row] == alias else keys[row]


@stored_as("KeyRules")
@dataclass(frozen=True)
class KeyRules:
    """What training decided about a column of categories. It holds hashes, and no values.

    fold_case: letter case does not tell values apart.
    short_dates: a typed date is keyed as a file would have it, without idle zeros.
    intervals: the values are those of `pandas.cut`, which writes `(0, 5]` also as `(0.0, 5.0]`.
    apart: spellings that would be one value, had training not held more than one of them.
    aliases: ways to write a missing value that training lacked. They are keyed as `missing`.
    """

    fold_case: bool = True
    short_dates: bool = True
    intervals: bool = False
    apart: tuple[int, ...] = ()
    aliases: tuple[int, ...] = ()
    missing: int = 0

    @cached_property
    def _apart(self) -> Vocabulary:
        return Vocabulary(np.array(self.apart, np.uint64))

    @cached_property
    def _aliases(self) -> Keys:
        return np.array(self.aliases, np.uint64)

    def refine(self, keys: Keys, texts: pa.Array) -> None:
        """Apply the column's own rules, in place, to the `text_keys` of some cells."""
        if self.intervals:
            keys[:] = text_keys(pc.replace_substring_regex(texts, r"\.0\b", ""), fold_case=True)
        if self.apart:
            as_spelt = spelling_keys(texts)
            np.copyto(keys, as_spelt, where=self._apart.find(as_spelt) < len(self.apart))
        if self.aliases:
            _replace(keys, self._aliases, np.uint64(self.missing))

    def keys(self, texts: pa.Array) -> Keys:
        keys = text_keys(texts, fold_case=self.fold_case)
        self.refine(keys, texts)
        return keys


def spellings_apart(distinct: pa.Array) -> tuple[int, ...]:
    """Among distinct cells, the spellings that share their value with another spelling."""
    as_spelt, first = np.unique(spelling_keys(distinct), return_index=True)
    values = text_keys(distinct, fold_case=True)[first]
    _, value, spellings = np.unique(values, return_inverse=True, return_counts=True)
    return tuple(as_spelt[spellings[value] > 1].tolist())


def learn_keys(texts: pa.Array) -> KeyRules:
    distinct = texts.unique()
    intervals = bool(pc.any(pc.match_substring_regex(distinct, _INTERVAL)).as_py())
    rules = KeyRules(intervals=intervals, apart=spellings_apart(distinct))
    held = rules.keys(distinct)
    if EMPTY in held:
        lost = np.unique(text_keys(_LOST_IN_PANDAS, fold_case=True))
        seen = text_keys(distinct, fold_case=True)
        return replace(rules, aliases=tuple(lost[~np.isin(lost, seen)].tolist()))
    stand_ins = pc.value_counts(texts.filter(pc.is_in(texts, _LOST_IN_PANDAS)))
    if not len(stand_ins):
        return rules
    commonest = stand_ins.field("values")[np.argmax(stand_ins.field("counts")) :][:1]
    return replace(rules, aliases=(int(EMPTY),), missing=int(rules.keys(commonest)[0]))
