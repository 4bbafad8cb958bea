"""Target encoding: a category's smoothed log odds, and its count.

A training row is encoded from the other inner folds alone, so that it never meets its own label
or that of its group. Any other row is encoded from all the training rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline import limits
from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled
from ensemble_pipeline.features.fields import Fields
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import Vocabulary, uniform
from ensemble_pipeline.stored import stored_as

INNER_FOLDS = 8
SMOOTHING = 5.0
# Rows are keyed and encoded so many at a time, which bounds the memory.
SLICE_ROWS = 100_000
_VOCABULARY_ROWS = 300_000
_SPARE_KEYS = 200


def inner_folds_of(group: Keys, seed: int) -> Integers:
    return (uniform(group, "inner", seed) * INNER_FOLDS).astype(np.int32)


@compiled
def _count(
    positions: Integers, inner: Integers, label: Floats, weight: Floats, counts: Floats
) -> None:
    for field in positions:
        for row, position in enumerate(field):
            counts[inner[row], position, 0] += weight[row] * label[row]
            counts[inner[row], position, 1] += weight[row]


def _prior(positives: float, size: float) -> float:
    return float(np.clip(positives / size, 1e-6, 1 - 1e-6))


@stored_as("Targets")
@dataclass(frozen=True, eq=False)
class Targets:
    """A fitted target encoding. `table` has two values for each key, and last for an unknown one.

    `totals` has the weight of the positive rows and of all, over all fields. Counts are divided by
    `unit`, so that they keep their meaning as updates add rows. The first update sets `room`, the
    most keys that later ones keep.
    """

    fields: Fields
    vocabulary: Vocabulary
    table: Floats
    totals: tuple[float, float] = (0, 0)
    unit: float = 1
    room: int = 0

    def counts(self) -> Floats:
        """What the table was made from: for each of its rows, the weight of the positives and of all."""
        prior = _prior(*self.totals)
        log_odds, log_size = self.table[:-1].astype(np.float64).T
        odds, size = np.exp(log_odds), self.unit * np.expm1(4 * log_size)
        positives = odds * (size / (1 - prior) + SMOOTHING) - SMOOTHING
        positives /= 1 / prior + odds / (1 - prior)
        known = np.column_stack([np.clip(positives, 0, size), size])
        return np.vstack([known, self.totals - known.sum(axis=0)])

    def look_up(self, frame: Frame) -> Floats:
        """Of the shape (fields, rows, 2)."""
        return self.table.take(self.vocabulary.find(self.fields.keys(frame)), axis=0)

    def encode(self, frame: Frame) -> Floats:
        """The same, but once for all the sub-models that score a frame."""
        if self not in frame.shared:
            frame.shared[self] = self.look_up(frame)
        return frame.shared[self]


@stored_as("InnerTargets")
@dataclass(frozen=True, eq=False)
class InnerTargets:
    """The tables for training rows, one for each inner fold. They are not saved with a model."""

    outer: Targets
    tables: Floats
    seed: int

    def encode(self, rows: Rows) -> Floats:
        positions = self.outer.vocabulary.find(self.outer.fields.keys(rows.frame))
        start = inner_folds_of(rows.group, self.seed) * self.tables.shape[1]
        return self.tables.reshape(-1, 2).take(start + positions, axis=0)


@stored_as("Counter")
@dataclass(frozen=True, eq=False)
class Counter:
    """Counts over a fixed vocabulary. They are bounded in size, and those of two sets of rows add up.

    In an update, they are added to the share `fade` of the `earlier` ones.
    """

    fields: Fields
    vocabulary: Vocabulary
    seed: int
    earlier: Targets | None = None
    fade: float = 1

    def empty(self) -> Floats:
        return np.zeros((INNER_FOLDS, len(self.vocabulary) + 1, 2))

    def count(self, rows: Rows, counts: Floats) -> Floats:
        for own in rows.in_slices(SLICE_ROWS):
            positions = self.vocabulary.find(self.fields.keys(own.frame))
            _count(positions, inner_folds_of(own.group, self.seed), own.label, own.weight, counts)
        return counts

    def _with_earlier(self, earlier: Targets, counts: Floats) -> InnerTargets:
        """Where there is no room for all keys, the rarest count as unknown."""
        total = counts.sum(axis=0)
        places = np.append(self.vocabulary.find(earlier.vocabulary.keys), len(self.vocabulary))
        total[places] += self.fade * earlier.counts()
        totals = total.sum(axis=0)
        room = earlier.room or int(limits.GROWTH * len(earlier.vocabulary)) + _SPARE_KEYS
        kept = np.sort(np.argsort(-total[:-1, 1], kind="stable")[:room])
        unit = earlier.unit * totals[1] / earlier.totals[1]
        vocabulary, kept = Vocabulary(self.vocabulary.keys[kept]), np.append(kept, -1)
        blank = Targets(self.fields, vocabulary, np.zeros(0), tuple(totals), unit, room)
        return self._filled(blank, total[kept], counts[:, kept], counts[..., 1].sum() / totals[1])

    def _filled(
        self, blank: Targets, total: Floats, counts: Floats, new_share: float
    ) -> InnerTargets:
        prior = _prior(*blank.totals)

        def table(seen: Floats, share: float) -> Floats:
            positives, size = np.maximum(seen, 0).T
            negatives = np.maximum(size - positives, 0)
            odds = (positives / prior + SMOOTHING) / (negatives / (1 - prior) + SMOOTHING)
            sizes = np.log1p(size / (share * blank.unit)) / 4
            values = np.column_stack([np.log(odds), sizes]).astype(np.float32)
            values[-1] = 0
            return values

        tables = np.stack([table(total - own, 1 - new_share / INNER_FOLDS) for own in counts])
        return InnerTargets(replace(blank, table=table(total, 1)), tables, self.seed)

    def finish(self, counts: Floats) -> InnerTargets:
        if self.earlier:
            return self._with_earlier(self.earlier, counts)
        total = counts.sum(axis=0)
        blank = Targets(self.fields, self.vocabulary, np.zeros(0), tuple(total.sum(axis=0)))
        return self._filled(blank, total, counts, 1)


def make_counter(
    fields: Fields, sample: Rows, seed: int, earlier: Targets | None = None, fade: float = 1
) -> Counter:
    keys = fields.keys(sample.frame).ravel()
    keys = np.sort(np.concatenate([keys, earlier.vocabulary.keys]) if earlier else keys)
    return Counter(
        fields, Vocabulary(keys[np.r_[True, keys[1:] != keys[:-1]]]), seed, earlier, fade
    )


def count_targets(
    fields: Fields, rows: Rows, seed: int, vocabulary_rows: int = _VOCABULARY_ROWS
) -> InnerTargets:
    """The encodings of rows that are all at hand. A value is known if a sample of them has it."""
    counter = make_counter(fields, rows.thinned(vocabulary_rows), seed)
    return counter.finish(counter.count(rows, counter.empty()))
