"""Rows that are equal in every feature: natural repeats, and copies that must be kept together."""

from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Keys, Mask
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import Vocabulary, number_keys
from ensemble_pipeline.stored import stored_as

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# A row that chance alone would put so often in the table will come again among new rows.
_OFTEN_BY_CHANCE = 5
_MANY_REPEATS = 20
_FEW_VALUES = 32
_OF_EACH_CLASS = 2


def row_keys(frame: Frame) -> Keys:
    """A hash of all of each row's features."""
    keys = np.zeros(len(frame), np.uint64)
    for own in (*map(number_keys, frame.numbers), *frame.keys):
        keys = (keys + own + _HALF) * _MULTIPLIER
        keys ^= keys >> _HALF
    return keys


@stored_as("Copies")
@dataclass(frozen=True, eq=False)
class Copies:
    """The rule for a table with copied rows: equal rows form a group, but for the `natural` keys.

    `count` is the number of rows that repeat an earlier one.
    """

    natural: Vocabulary
    count: int = 0

    def applies_to(self, keys: Keys) -> Mask:
        return self.natural.find(keys) == len(self.natural)

    def grouped(self, rows: Rows) -> Rows:
        keys = row_keys(rows.frame)
        return replace(rows, group=np.where(self.applies_to(keys), keys, rows.group))


def chance_of_each_row(feature_set: FeatureSet, frame: Frame) -> Floats:
    """How likely a new row is to equal each of these, if the columns were independent."""
    by_source: dict[object, Floats] = {}
    for j, feature in enumerate(feature_set.features):
        counts_a_list = any(column in feature_set.schema.lists for column in feature.columns)
        if feature_set.origins[j] and not counts_a_list:
            continue
        _, value, sizes = np.unique(
            feature_set.values(frame, j), return_inverse=True, return_counts=True
        )
        # The features of one column, such as the parts of a date, count once.
        source = j if counts_a_list else feature.columns
        by_source[source] = np.minimum(by_source.get(source, 1), sizes[value] / len(frame))
    return np.prod(list(by_source.values()), axis=0)


def natural_repeats(feature_set: FeatureSet, rows: Rows, expected: Floats) -> Vocabulary:
    """The keys of rows that recur by themselves. `expected` is each row's count by chance.

    Columns that depend on each other make rows recur far more often than that. So a row is also
    natural if it is very common, and either has both labels or is made of a few categories.
    """
    keys, first, member, sizes = np.unique(
        row_keys(rows.frame), return_index=True, return_inverse=True, return_counts=True
    )
    positives = np.bincount(member, rows.label)
    mixed = np.minimum(positives, sizes - positives) >= _OF_EACH_CLASS
    stored = (
        own
        for own, origin in zip(feature_set.profiles, feature_set.origins, strict=True)
        if not origin
    )
    coarse = not feature_set.schema.lists and all(own.distinct <= _FEW_VALUES for own in stored)
    common = (sizes >= _MANY_REPEATS) & (mixed | coarse)
    return Vocabulary(keys[common | (expected[first] >= _OFTEN_BY_CHANCE)])
