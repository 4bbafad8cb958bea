"""The fitted form of a logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.stored import stored_as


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

    Tokens share those weights. Other slots count for nothing.
    """

    intercept: float
    dense: Floats
    slots: Vocabulary
    sparse: Floats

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


def make_linear(intercept: float, dense: Floats, slots: Integers, sparse: Floats) -> Linear:
    vocabulary = Vocabulary(slots.astype(np.uint32))
    return Linear(float(intercept), dense.astype(np.float64), vocabulary, sparse.astype(np.float32))


def merge_linear(models: Sequence[Linear], weights: Sequence[float]) -> Linear:
    slots, position = np.unique(np.concatenate([m.slots.keys for m in models]), return_inverse=True)
    sparse = np.concatenate([m.sparse * weight for m, weight in zip(models, weights, strict=True)])
    return make_linear(
        np.dot(weights, [model.intercept for model in models]),
        np.dot(weights, [model.dense for model in models]),
        slots,
        np.bincount(position, sparse, len(slots)),
    )
