"""Target encoding: a category's smoothed log odds, and its count.

A training row is encoded from the other inner folds alone, so that it never meets its own label
or that of its group. Any other row is encoded from all the training rows.
"""

from dataclasses import dataclass

import numpy as np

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


@stored_as("Targets")
@dataclass(frozen=True, eq=False)
class Targets:
    """A fitted target encoding. `table` has two values for each key, and last for an unknown one."""

    fields: Fields
    vocabulary: Vocabulary
    table: Floats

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
    """Counts over a fixed vocabulary. They are bounded in size, and those of two sets of rows add up."""

    fields: Fields
    vocabulary: Vocabulary
    seed: int

    def empty(self) -> Floats:
        return np.zeros((INNER_FOLDS, len(self.vocabulary) + 1, 2))

    def count(self, rows: Rows, counts: Floats) -> Floats:
        for own in rows.in_slices(SLICE_ROWS):
            positions = self.vocabulary.find(self.fields.keys(own.frame))
            _count(positions, inner_folds_of(own.group, self.seed), own.label, own.weight, counts)
        return counts

    def finish(self, counts: Floats) -> InnerTargets:
        total = counts.sum(axis=0)
        prior = np.clip(total[:, 0].sum() / total[:, 1].sum(), 1e-6, 1 - 1e-6)

        def table(seen: Floats, share: float) -> Floats:
            positives, size = np.maximum(seen, 0).T
            negatives = np.maximum(size - positives, 0)
            odds = (positives / prior + SMOOTHING) / (negatives / (1 - prior) + SMOOTHING)
            values = np.column_stack([np.log(odds), np.log1p(size / share) / 4]).astype(np.float32)
            values[-1] = 0
            return values

        tables = np.stack([table(total - own, 1 - 1 / INNER_FOLDS) for own in counts])
        return InnerTargets(
            Targets(self.fields, self.vocabulary, table(total, 1)), tables, self.seed
        )


def make_counter(fields: Fields, sample: Rows, seed: int) -> Counter:
    keys = np.sort(fields.keys(sample.frame), axis=None)
    return Counter(fields, Vocabulary(keys[np.r_[True, keys[1:] != keys[:-1]]]), seed)


def count_targets(
    fields: Fields, rows: Rows, seed: int, vocabulary_rows: int = _VOCABULARY_ROWS
) -> InnerTargets:
    """The encodings of rows that are all at hand. A value is known if a sample of them has it."""
    counter = make_counter(fields, rows.thinned(vocabulary_rows), seed)
    return counter.finish(counter.count(rows, counter.empty()))
