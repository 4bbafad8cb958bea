"""What passes from the features to a learner."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.tokens import Tokens, one_below_another

_MOST_RUNS = 64
_FEWEST_IN_A_RUN = 32


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a model sees of some rows, as arrays with a row for each.

    numbers: float32.
    slots: int32 hashed positions, with a column for each category.
    tokens: their codes are hashed positions in the same range. None if there are none.
    """

    numbers: Floats
    slots: Integers
    tokens: Tokens | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def slots_as_tokens(self) -> Tokens:
        starts = np.arange(len(self) + 1) * self.slots.shape[1]
        codes = self.slots.astype(np.uint32).ravel()
        return Tokens(starts, codes, np.ones(len(codes), np.float32))

    def take(self, positions: Integers) -> "Inputs":
        numbers, slots = self.numbers.take(positions, axis=0), self.slots.take(positions, axis=0)
        return Inputs(numbers, slots, None if self.tokens is None else self.tokens.take(positions))


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows to learn from, in float32. A learner fits what `offset` lacks of their logits."""

    inputs: Inputs
    label: Floats
    weight: Floats
    offset: Floats

    def __len__(self) -> int:
        return len(self.label)

    def after(self, logits: Floats) -> "Batch":
        """The rows of which these logits are known already."""
        return replace(self, offset=self.offset + logits.astype(np.float32))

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
        one_below_another(tokens) if tokens else None,
    )
    return Batch(
        inputs,
        np.concatenate([part.label for part in parts]),
        np.concatenate([part.weight for part in parts]),
        np.concatenate([part.offset for part in parts]),
    )


def deal_in_runs(batch: Batch, sets: int) -> Integers:
    """Number the rows by so many sets, which take runs of each class in turn.

    Neighbours, the likeliest near copies, stay together, and yet each set reaches over the whole
    of a sorted table.
    """
    rank = np.empty(len(batch))
    for outcome in (0, 1):
        own = batch.label == outcome
        rank[own] = np.arange(own.sum()) / max(own.sum(), 1)
    runs = sets * np.clip(len(batch) // _FEWEST_IN_A_RUN // sets, 1, _MOST_RUNS // sets)
    return (rank * runs).astype(np.int64) % sets
