"""What passes from the features to a learner."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Inputs:
    """Dense float32 `numbers` and hashed int32 `slots`, both with a row for each row."""

    numbers: Floats
    slots: Integers

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, positions: Integers) -> "Inputs":
        return Inputs(self.numbers.take(positions, axis=0), self.slots.take(positions, axis=0))


@dataclass(frozen=True, eq=False)
class Batch:
    """A learner fits what must be added to `offset` to give the logit. All three are float32."""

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
    numbers = np.concatenate([part.inputs.numbers for part in parts])
    slots = np.concatenate([part.inputs.slots for part in parts])
    rest = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("label", "weight", "offset")
    )
    return Batch(Inputs(numbers, slots), *rest)
