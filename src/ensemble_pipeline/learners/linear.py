"""The fitted form of a logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ensemble_pipeline import limits
from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.stored import stored_as

_SPARE_SLOTS = 500


@compiled
def _logits(
    numbers: Floats, dense: Floats, positions: Integers, sparse: Floats, intercept: float
) -> Floats:
    logits = np.empty(len(numbers))
    for row in range(len(numbers)):
        total = intercept
        for j in range(len(dense)):
            total += numbers[row, j] * dense[j]
        for position in positions[row]:
            if position < len(sparse):
                total += sparse[position]
        logits[row] = total
    return logits


@stored_as("Linear")
@dataclass(frozen=True, eq=False)
class Linear:
    """A linear model. `sparse` has a weight for each of the `slots` that training met.

    Tokens share those weights. Other slots count for nothing. An update goes on from `certainty`:
    for the intercept and then each weight, the root of the loss's summed curvature. The first
    update sets `room`, the most slots that later ones keep.
    """

    intercept: float
    dense: Floats
    slots: Vocabulary
    sparse: Floats
    certainty: Floats | None = None
    room: int = 0

    @property
    def weights(self) -> Floats:
        return np.concatenate([[self.intercept], self.dense, self.sparse])

    @property
    def curvature(self) -> Floats:
        assert self.certainty is not None
        return np.square(self.certainty, dtype=np.float32)

    @property
    def room_to_grow(self) -> int:
        return self.room or int(limits.GROWTH * len(self.slots)) + _SPARE_SLOTS

    def weights_of(self, inputs: Inputs) -> Floats:
        """The weight of each slot of each row."""
        return self._with_unmet[self.slots.find(inputs.slots.view(np.uint32))]

    @cached_property
    def _with_unmet(self) -> Floats:
        return np.append(self.sparse, np.float32(0))

    def predict(self, inputs: Inputs) -> Floats:
        positions = inputs.slots  # Without sparse weights, none of them counts.
        if len(self.sparse):
            positions = self.slots.find(inputs.slots.view(np.uint32))
        logits = _logits(inputs.numbers, self.dense, positions, self.sparse, self.intercept)
        if (tokens := inputs.tokens) is not None:
            positions = self.slots.find(tokens.codes)
            logits += tokens.with_codes(positions).dot(self.sparse)
        return logits


def make_linear(weights: Floats, curvature: Floats, slots: Integers, room: int = 0) -> Linear:
    """From values for the intercept, the numbers and the `slots`, in that order.

    Where there is not `room` for all slots, those stay whose loss would cost most.
    """
    split = len(weights) - len(slots)
    if room and len(slots) > room:
        worth = weights[split:] ** 2 * curvature[split:]
        kept = np.sort(np.argpartition(-worth, room)[:room])
        places = np.concatenate([np.arange(split), split + kept])
        weights, curvature, slots = weights[places], curvature[places], slots[kept]
    return Linear(
        float(weights[0]),
        weights[1:split].astype(np.float64),
        Vocabulary(slots.astype(np.uint32)),
        weights[split:].astype(np.float32),
        np.minimum(np.sqrt(curvature), np.finfo(np.float16).max).astype(np.float16),
        room,
    )


def places_among(model: Linear, slots: Integers) -> Integers:
    """Where the model's `weights` lie among those of one with these sorted slots."""
    split = 1 + len(model.dense)
    return np.concatenate([np.arange(split), split + np.searchsorted(slots, model.slots.keys)])


def merge_linear(models: Sequence[Linear], weights: Sequence[float]) -> Linear:
    """The result is as certain as the models are on average."""
    slots = np.unique(np.concatenate([model.slots.keys for model in models]))
    sums, curvature = np.zeros((2, 1 + len(models[0].dense) + len(slots)))
    for model, weight in zip(models, weights, strict=True):
        places = places_among(model, slots)
        sums[places] += weight * model.weights
        curvature[places] += model.curvature / len(models)
    return make_linear(sums, curvature, slots, max(model.room for model in models))


def signs_of(monotone: Sequence[int], size: int) -> Floats:
    """For so many of a linear model's `weights`, the sign that each must not go against, or 0."""
    signs = np.zeros(size, np.float32)
    signs[1 : 1 + len(monotone)] = monotone
    return signs
