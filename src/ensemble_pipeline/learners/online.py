"""Logistic regression that streams, with a learning rate for each coordinate (Adagrad)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled_in_place, prefetch
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners.contract import Job, fit_intercept
from ensemble_pipeline.learners.linear import Linear, make_linear, signs_of
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.tokens import no_tokens

RATES = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
# Added to the summed squared gradients. It acts as a prior: a rare slot moves little at first.
DAMPING = np.float32(4)
_ROWS_AHEAD = 2
_SLOTS_AT_ONCE = 2**14  # The sums of a merge then stay in the cache.


@compiled_in_place
def _descend(
    table: Floats, numbers: Floats, slots: Integers, label: Floats, weight: Floats, offset: Floats,
    starts: Integers, codes: Integers, values: Floats, signs: Floats, rate: np.float32,
) -> float:  # fmt: skip
    """One step for each row. Returns the loss that each row had before its own step.

    The link and loss of `metrics.py` are written out here, so that they compile into the loop.
    `starts`, `codes` and `values` are those of the tokens.
    """
    dense = table[len(table) - len(signs) :]
    total = 0.0
    for row in range(len(label)):
        for slot in slots[min(row + _ROWS_AHEAD, len(label) - 1)]:
            prefetch(table, slot)
        logit = offset[row] + dense[0, 0]
        for slot in slots[row]:
            logit += table[np.uint32(slot), 0]
        for i in range(starts[row], starts[row + 1]):
            logit += table[codes[i], 0] * values[i]
        for j, value in enumerate(numbers[row]):
            logit += dense[j + 1, 0] * value
        chance = np.float32(1 / (1 + np.exp(-min(max(logit, -15), 15))))
        total -= weight[row] * np.log(chance if label[row] else 1 - chance)
        gradient = weight[row] * (chance - label[row])
        for slot in slots[row]:
            at = np.uint32(slot)
            table[at, 1] += gradient * gradient
            table[at, 0] -= rate * gradient / np.sqrt(table[at, 1] + DAMPING)
        for i in range(starts[row], starts[row + 1]):
            at, own = codes[i], gradient * values[i]
            table[at, 1] += own * own
            table[at, 0] -= rate * own / np.sqrt(table[at, 1] + DAMPING)
        for j in range(len(dense)):
            own = gradient * numbers[row, j - 1] if j else gradient
            dense[j, 1] += own * own
            dense[j, 0] -= rate * own / np.sqrt(dense[j, 1] + DAMPING)
            if dense[j, 0] * signs[j] < 0:
                dense[j, 0] = 0
    return total


@compiled_in_place
def _gather(base: Floats, replica: Floats, rate: float, sums: Floats) -> None:
    for at in range(len(base)):
        if replica[at, -1] == base[at, -1]:
            continue
        pull = 2 * rate * (np.sqrt(replica[at, -1] + DAMPING) - np.sqrt(base[at, -1] + DAMPING))
        if pull > 0:
            reach = pull / -np.expm1(-pull)
            for j in range(base.shape[1] - 1):
                sums[at, j] += reach * (replica[at, j] - base[at, j])
            sums[at, -2] += replica[at, -1] - base[at, -1]
            sums[at, -1] += pull


@compiled_in_place
def _settle(base: Floats, sums: Floats, merged: Floats) -> None:
    for at in range(len(base)):
        pull = sums[at, -1]
        share = np.float32(-np.expm1(-pull) / pull) if pull > 0 else np.float32(0)
        for j in range(base.shape[1] - 1):
            merged[at, j] = base[at, j] + share * sums[at, j]
        merged[at, -1] = base[at, -1] + sums[at, -2]


def merge_tables(base: Floats, replicas: Iterable[Floats], rate: float) -> Floats:
    """Merge Adagrad tables, whose last column sums the squared gradients.

    A coordinate covers the share `1 - exp(-pull)` of the way to its optimum, where `pull` sums its
    step sizes times the curvature. Solving that for each replica's optimum makes the moves of a
    rare slot add up, and those of a common one average, as they would in a single pass.
    """
    tables, merged = list(replicas), np.empty_like(base)
    for start in range(0, len(base), _SLOTS_AT_ONCE):
        own = slice(start, start + _SLOTS_AT_ONCE)
        sums = np.zeros((len(base[own]), base.shape[1] + 1), np.float32)
        for table in tables:
            _gather(base[own], table[own], rate, sums)
        _settle(base[own], sums, merged[own])
    return merged


@stored_as("OnlineLogistic")
@dataclass(frozen=True, eq=False)
class OnlineLogistic:
    """A streamed logistic regression in progress.

    `table` has a weight and its squared gradients for each slot, the intercept and each number.
    `signs` has those that the last two must keep. `room` is the most slots that the model keeps.
    """

    table: Floats
    buckets: int
    rate: float
    signs: Floats
    room: int = 0

    def learn(self, batch: Batch) -> float:
        inputs = batch.inputs
        tokens = no_tokens(len(batch)) if inputs.tokens is None else inputs.tokens
        return _descend(
            self.table, inputs.numbers, inputs.slots, batch.label, batch.weight, batch.offset,
            tokens.starts, tokens.codes, tokens.values, self.signs, np.float32(self.rate),
        )  # fmt: skip

    def advance(self, batch: Batch) -> None:
        self.learn(batch)

    def weights_of(self, inputs: Inputs) -> Floats:
        """The weight of each slot of each row."""
        return self.table.reshape(-1).take(2 * inputs.slots)

    @property
    def dense(self) -> Floats:
        return self.table[self.buckets + 1 :, 0]

    @property
    def intercept(self) -> float:
        return float(self.table[self.buckets, 0])

    def merged(self, replicas: Iterable["OnlineLogistic"]) -> "OnlineLogistic":
        return replace(self, table=merge_tables(self.table, (r.table for r in replicas), self.rate))

    def model(self) -> Linear:
        used = np.flatnonzero(self.table[: self.buckets, 0])
        dense = self.table[self.buckets :].copy()
        dense[dense[:, 0] * self.signs < 0, 0] = 0  # A merge may overshoot.
        weights, curvature = np.concatenate([dense, self.table.take(used, axis=0)]).T
        return make_linear(weights, curvature, used, self.room)


def new_online(opening: Batch, job: Job, rate: float) -> OnlineLogistic:
    """A state that knows what the job's start does, or else only the share of positives."""
    signs = signs_of(job.monotone, 1 + opening.inputs.numbers.shape[1])
    table = np.zeros((job.buckets + len(signs), 2), np.float32)
    if not isinstance(start := job.start, Linear):
        table[job.buckets, 0] = fit_intercept(opening)
        return OnlineLogistic(table, job.buckets, rate, signs)
    places = np.r_[job.buckets : len(table), start.slots.keys]
    table[places, 0], table[places, 1] = start.weights, job.fade * start.curvature
    return OnlineLogistic(table, job.buckets, rate, signs, start.room_to_grow)


def start_online(opening: Batch, job: Job, rate: float | None) -> OnlineLogistic:
    """Without a rate, take the one that loses least on the opening rows, each scored when new."""
    best, least = None, np.inf
    for candidate in [rate] if rate else RATES:
        state = new_online(opening, job, candidate)
        if (loss := state.learn(opening)) >= least:
            break
        best, least = state, loss
    assert best is not None
    return best
