"""A model's logits row by row, from which intervals come."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.validation.intervals import paired_interval


@stored_as("Scored")
@dataclass(frozen=True, eq=False)
class Scored:
    """Labelled rows, each with its number in the table and a model's logit."""

    number: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    group: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    label: Floats = field(default_factory=lambda: np.zeros(0))
    weight: Floats = field(default_factory=lambda: np.zeros(0))
    logits: Floats = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.number)

    def take(self, positions: Integers) -> "Scored":
        return Scored(*(own[positions] for own in vars(self).values()))

    def shared_with(self, other: "Scored") -> tuple["Scored", "Scored"]:
        """Each of the two, on the rows that both have."""
        _, own, others = np.intersect1d(self.number, other.number, return_indices=True)
        return self.take(own), other.take(others)

    def gap(self, metric: Metric, reference: Floats) -> tuple[float, float, float]:
        """The metric less that of other logits, and its interval. Rows of one class give none."""
        if len(np.unique(self.label)) < 2:
            return math.nan, math.nan, math.nan
        return paired_interval(metric, self.logits, reference, self.label, self.weight, self.group)


def join_scored(parts: Sequence[Scored]) -> Scored:
    return Scored(*map(np.concatenate, zip(*(vars(own).values() for own in parts), strict=True)))


def out_of_fold(held_out: OutOfFold, combination: Combination) -> Scored:
    return Scored(
        held_out.number, held_out.group, held_out.label, held_out.weight, combination.held_out
    )
