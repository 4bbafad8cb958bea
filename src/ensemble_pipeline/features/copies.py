"""Rows that are equal, or nearly so: natural repeats, and copies that must be kept together."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ensemble_pipeline.arrays import Floats, Keys, Mask
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Frame, Rows, evenly
from ensemble_pipeline.schema.hashing import Vocabulary, number_keys
from ensemble_pipeline.schema.names import whole_column
from ensemble_pipeline.stored import stored_as

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
# A row that chance alone would put so often in the table will come again among new rows.
_OFTEN_BY_CHANCE = 5
_MANY_REPEATS = 20
_FEW_VALUES = 32
_OF_EACH_CLASS = 2
# Near copies differ in at most so many columns, and fewer pairs of them than this show nothing.
MOST_VARYING = 3
FEWEST_PAIRS = 50
_OF_THE_PAIRS = 0.25
_ANCHORS = 8
_GLANCED_ROWS = 2000


def _feature_keys(frame: Frame, feature: int) -> Keys:
    keys: Keys
    if feature in frame.tokens:
        keys = frame.tokens[feature].row_keys()
    elif feature < len(frame.numbers):
        keys = number_keys(frame.numbers[feature])
    else:
        keys = frame.keys[feature - len(frame.numbers)]
    return keys


def _features(frame: Frame) -> range:
    return range(len(frame.numbers) + len(frame.keys))


def _hash(frame: Frame, features: Iterable[int]) -> Keys:
    keys = np.zeros(len(frame), np.uint64)
    for feature in features:
        keys = (keys + _feature_keys(frame, feature) + _HALF) * _MULTIPLIER
        keys ^= keys >> _HALF
    return keys


def row_keys(frame: Frame, ignored: Collection[int] = ()) -> Keys:
    """A hash of each row's features."""
    return _hash(frame, (j for j in _features(frame) if j not in ignored))


def _chance_of_a_match(keys: Keys) -> float:
    sizes = np.unique(keys, return_counts=True)[1]
    return float(sizes @ (sizes - 1) + 1) / (len(keys) * (len(keys) - 1) + 1)


def differences_of_neighbours(frame: Frame) -> Mask:
    """For each feature and some pairs of similar but unequal rows, whether they differ in it.

    The rows of a pair share an anchor: a run of features, in order of variety, that is just long
    enough to single out a row. Several anchors are tried, since one may hold what varies.
    """
    few = frame.take(evenly(len(frame), _GLANCED_ROWS))
    chances = np.array([_chance_of_a_match(_feature_keys(few, j)) for j in _features(frame)])
    by_variety = np.argsort(chances, kind="stable")
    pairs = [np.zeros((2, 0), np.int64)]
    for start in range(min(_ANCHORS, len(chances))):
        matches = len(frame) * np.cumprod(chances[by_variety[start:]])
        keys = _hash(frame, by_variety[start : start + 1 + (matches > 1).sum()])
        order = np.argsort(keys, kind="stable")
        same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
        same = same[evenly(len(same), _GLANCED_ROWS)]
        pairs.append(np.array([order[same], order[same + 1]]))
    left, right = map(frame.take, np.unique(np.hstack(pairs), axis=1))
    differs = np.zeros((len(chances), len(left)), bool)
    for j in _features(frame):
        differs[j] = _feature_keys(left, j) != _feature_keys(right, j)
    return differs[:, differs.any(axis=0)]


def varying_features(feature_set: FeatureSet, frame: Frame) -> tuple[int, ...]:
    """The features of the few columns in which otherwise equal rows differ, if there are such."""
    differs, columns = differences_of_neighbours(frame), feature_set.features_by_column
    by_column = np.array([differs[own].any(axis=0) for own in columns.values()])
    most = min(MOST_VARYING, (len(columns) - 1) // 2)
    close = by_column[:, by_column.sum(axis=0) <= most]
    if close.shape[1] < FEWEST_PAIRS:
        return ()
    varying = set(compress(columns, close.mean(axis=1) >= _OF_THE_PAIRS))
    if len(varying) > most:
        return ()
    return tuple(
        j
        for j, feature in enumerate(feature_set.features)
        if any(whole_column(name) in varying for name in feature.columns)
    )


def by_gist(rows: Rows, text_numbers: Collection[int]) -> Rows:
    """The rows with only the gist of each text, and without the numbers that come from texts."""
    numbers = rows.frame.numbers.copy()
    numbers[list(text_numbers)] = 0
    gists = {feature: tokens.gists() for feature, tokens in rows.frame.tokens.items()}
    return replace(rows, frame=Frame(numbers, rows.frame.keys, tokens=gists))


@stored_as("Copies")
@dataclass(frozen=True, eq=False)
class Copies:
    """The rule for a table with copied rows: equal rows form a group, but for the `natural` keys.

    `count` is the number of rows that repeat an earlier one. Rows count as equal even if they
    differ in the `ignored` features. With `text_numbers`, texts are compared by their gist.
    """

    natural: Vocabulary
    count: int = 0
    ignored: tuple[int, ...] = ()
    text_numbers: tuple[int, ...] = ()

    def applies_to(self, keys: Keys) -> Mask:
        return self.natural.find(keys) == len(self.natural)

    def grouped(self, rows: Rows) -> Rows:
        compared = by_gist(rows, self.text_numbers) if self.text_numbers else rows
        keys = row_keys(compared.frame, self.ignored)
        return replace(rows, group=np.where(self.applies_to(keys), keys, rows.group))


def chance_of_each_row(feature_set: FeatureSet, frame: Frame, ignored: Collection[int]) -> Floats:
    """How likely a new row is to equal each of these, if the columns were independent."""
    by_source: dict[object, Floats] = {}
    for j, feature in enumerate(feature_set.features):
        counts_a_list = any(column in feature_set.schema.lists for column in feature.columns)
        reads_text = any(column in feature_set.schema.texts for column in feature.columns)
        if j in ignored or (feature_set.origins[j] and not counts_a_list and not reads_text):
            continue
        values = _feature_keys(frame, j) if j in frame.tokens else feature_set.values(frame, j)
        _, value, sizes = np.unique(values, return_inverse=True, return_counts=True)
        if j in frame.tokens:  # A text that is there twice was copied. Only stock phrases recur.
            sizes = np.where(sizes >= _OFTEN_BY_CHANCE, sizes, 0)
        # The features of one column, such as the parts of a date, count once.
        source = j if counts_a_list else feature.columns
        by_source[source] = np.minimum(by_source.get(source, 1), sizes[value] / len(frame))
    return np.prod(list(by_source.values()), axis=0)


def natural_repeats(
    feature_set: FeatureSet, rows: Rows, expected: Floats, ignored: Collection[int]
) -> Vocabulary:
    """The keys of rows that recur by themselves. `expected` is each row's count by chance.

    Columns that depend on each other make rows recur far more often than that. So a row is also
    natural if it is very common, and either has both labels or is made of a few categories.
    """
    keys, first, member, sizes = np.unique(
        row_keys(rows.frame, ignored), return_index=True, return_inverse=True, return_counts=True
    )
    positives = np.bincount(member, rows.label)
    mixed = np.minimum(positives, sizes - positives) >= _OF_EACH_CLASS
    stored = (
        own
        for j, own in enumerate(feature_set.profiles)
        if not feature_set.origins[j] and j not in ignored
    )
    has_more = feature_set.schema.lists or feature_set.schema.texts
    coarse = not has_more and all(own.distinct <= _FEW_VALUES for own in stored)
    common = (sizes >= _MANY_REPEATS) & (mixed | coarse)
    return Vocabulary(keys[common | (expected[first] >= _OFTEN_BY_CHANCE)])
