"""What passes from the features to a learner."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers

NO_TOKEN = -1


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a model sees of some rows, as arrays with a row for each.

    numbers: float32.
    slots: int32 hashed positions, with a column for each category.
    tokens: int32 hashed positions in the same range, padded with `NO_TOKEN`. None if there are none.
    """

    numbers: Floats
    slots: Integers
    tokens: Integers | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def slots_and_tokens(self) -> Integers:
        return self.slots if self.tokens is None else np.hstack([self.slots, self.tokens])

    def take(self, positions: Integers) -> "Inputs":
        numbers, slots = self.numbers.take(positions, axis=0), self.slots.take(positions, axis=0)
        return Inputs(numbers, slots, None if self.tokens is None else self.tokens[positions])


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows to learn from, in float32. A learner fits what `offset` lacks of their logits."""

    inputs: Inputs
    label: Floats
    weight: Floats
    offset: Floats

    def __len__(self) -> int:
        return len(self.label)

    def take(self, positions: Integers) -> "Batch":
        return Batch(
            self.inputs.take(positions),
            self.label[positions],
            self.weight[positions],
            self.offset[positions],
        )


def join_batches(batches: Iterable[Batch]) -> Batch:
    parts = list(batches)
    if len(parts) == 1:
        return parts[0]
    tokens = [part.inputs.tokens for part in parts if part.inputs.tokens is not None]
    inputs = Inputs(
        np.concatenate([part.inputs.numbers for part in parts]),
        np.concatenate([part.inputs.slots for part in parts]),
        np.concatenate(tokens) if tokens else None,
    )
    return Batch(
        inputs,
        np.concatenate([part.label for part in parts]),
        np.concatenate([part.weight for part in parts]),
        np.concatenate([part.offset for part in parts]),
    )
