"""Learned features: numbers that each fold finds with its labels, for the sub-models that want them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.features.profile import profile_numbers
from ensemble_pipeline.features.scaling import scale, scaling_of
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.stored import stored_as

_PROFILED_ROWS = 5000


class Rule(Protocol):
    def numbers(self, frame: Frame) -> Floats:
        """For rows that it did not learn from. Of the shape (features, rows)."""


class InnerRule(Protocol):
    def numbers(self, rows: Rows) -> Floats:
        """For the training rows, each without its own label."""


@stored_as("Picked")
@dataclass(frozen=True, eq=False)
class Picked:
    """Those of a rule's numbers that a sub-model takes, with their `scaling` if it wants one."""

    rule: Rule
    picks: Integers
    scaling: Floats | None

    def _inputs(self, numbers: Floats) -> Floats:
        if self.scaling is not None:
            return scale(numbers, self.picks, self.scaling)
        return numbers[self.picks].T.astype(np.float32)

    def encode(self, frame: Frame) -> Floats:
        """Of the shape (rows, picks)."""
        if self.rule not in frame.shared:
            frame.shared[self.rule] = self.rule.numbers(frame)
        return self._inputs(frame.shared[self.rule])

    def encode_training(self, rows: Rows, inner: InnerRule | None) -> Floats:
        return self._inputs(inner.numbers(rows) if inner else self.rule.numbers(rows.frame))


@stored_as("Learned")
@dataclass(frozen=True, eq=False)
class Learned:
    """A fold's rule for some numbers. `sources` has, for each number, the features that it reads.

    A rule that could remember a row's label comes with an `inner` one.
    """

    rule: Rule
    inner: InnerRule | None
    sources: tuple[tuple[int, ...], ...]
    scaling: Floats

    def picked(self, allowed: Collection[int], *, scaled: bool) -> Picked | None:
        """The numbers that read only the `allowed` features."""
        picks = [i for i, own in enumerate(self.sources) if all(j in allowed for j in own)]
        if not picks:
            return None
        return Picked(self.rule, np.array(picks), self.scaling[picks] if scaled else None)


def make_learned(
    rule: Rule, inner: InnerRule | None, sources: Collection[tuple[int, ...]], rows: Rows
) -> Learned:
    rows = rows.thinned(_PROFILED_ROWS)
    numbers = inner.numbers(rows) if inner else rule.numbers(rows.frame)
    profiles = [profile_numbers(own) for own in numbers]
    return Learned(rule, inner, tuple(sources), scaling_of(profiles, scaled=True))
