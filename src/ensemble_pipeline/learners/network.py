"""Train a network: AdamW on the dense weights, Adagrad on the slots that a batch touches.

The model is a running average of the weights. That does the work of a falling learning rate, with
no need to know beforehand when validation or the deadline will end the fit.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.inputs import Batch, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner, Streaming, fit_intercept
from ensemble_pipeline.learners.layers import CURVE_WIDTH, Network, Tape
from ensemble_pipeline.learners.online import DAMPING, merge_tables
from ensemble_pipeline.learners.stopping import Judges
from ensemble_pipeline.metrics import gradients, sigmoid
from ensemble_pipeline.stored import Settings, stored_as

_F = np.float32
_EPOCHS_WITHOUT_VALIDATION = 10
# Validation lets a fit see so many rows at most, within these bounds on its epochs.
_MOST_ROWS_SEEN = 4_000_000
_MOST_EPOCHS = (8, 200)
_MOST_CURVES = 40
_STEPS_BETWEEN_CHECKS = (20, 200)
_WARM_UP_STEPS = 20
_STEPS_IN_AN_EPOCH = 20
_SMALLEST_BATCH = 32
_KNOT_ROWS = 20_000
_TOO_FEW_FOR_A_CURVE = 4
_STREAMED_PASSES = 12
# Decay acts at every step, so it is eased beyond so many rows, or more of them would not help.
_ROWS_AT_FULL_DECAY = 100_000
_LARGE_DECAY = 0.01
_MANY_VALUES = 5000
# An update starts from the mean of many steps, which steps of the full size would shake apart.
_UPDATE_RATE_SHARE = 0.3


@stored_as("NetworkSettings")
class NetworkSettings(Settings):
    """The settings of `network`. Without `epochs`, validation decides when to stop."""

    hidden: tuple[PositiveInt, ...] = Field((128, 128), min_length=1)
    activation: Literal["relu", "smooth"] = "smooth"
    dropout: float = Field(0.1, ge=0, lt=1)
    rate: float = Field(0.003, gt=0)
    decay: float = Field(0.05, ge=0)
    batch_rows: int = Field(256, ge=1)
    epochs: float | None = Field(None, gt=0)
    knots: int = Field(16, ge=0, le=128)
    embedding: int = Field(8, ge=1, le=128)
    embedding_rate: float = Field(0.04, gt=0)
    embedding_spread: float = Field(0, ge=0)


@compiled
def _adam(
    flat: Floats, gradient: Floats, moments: Floats, step: int, rate: float, decay: float
) -> None:
    first, second, average = moments[0], moments[1], moments[2]
    size = _F(rate * np.sqrt(1 - 0.98**step) / (1 - 0.9**step))
    keep, recency = _F(1 - rate * decay), _F(5 / (step + 4))
    for i in range(len(flat)):
        # The tiny terms keep an idle weight's moments from sinking into slow subnormal numbers.
        first[i] += _F(0.1) * (gradient[i] - first[i]) + _F(1e-20)
        second[i] += _F(0.02) * (gradient[i] * gradient[i] - second[i]) + _F(1e-20)
        flat[i] = keep * flat[i] - size * first[i] / (np.sqrt(second[i]) + _F(1e-4))
        average[i] += recency * (flat[i] - average[i])


@compiled
def _adagrad(table: Floats, slots: Integers, gradient: Floats, rate: float) -> None:
    size = table.shape[1] - 1
    for row in range(len(slots)):
        for j, slot in enumerate(slots[row]):
            for d in range(size):
                table[slot, size] += gradient[row, j * size + d] * gradient[row, j * size + d]
            step = _F(rate) / np.sqrt(table[slot, size] + DAMPING)
            for d in range(size):
                table[slot, d] -= step * gradient[row, j * size + d]


def _knots(numbers: Floats, count: int) -> tuple[Integers, Floats]:
    """Knots at quantiles of the distinct values and of the rows alike, for the richest columns."""
    sample = np.sort(numbers[:: max(1, len(numbers) // _KNOT_ROWS)], axis=0)
    distinct = (np.diff(sample, axis=0) > 0).sum(axis=0) + 1
    richest = np.argsort(-distinct, kind="stable")[: _MOST_CURVES if count > 1 else 0]
    curved = np.sort(richest[distinct[richest] > _TOO_FEW_FOR_A_CURVE])
    knots = np.empty((len(curved), max(count, 2)), _F)
    for own, j in zip(knots, curved, strict=True):
        values, counts = np.unique(sample[:, j], return_counts=True)
        mass = np.cumsum(np.minimum(counts, len(sample) / count))
        own[:] = np.interp(np.linspace(mass[0], mass[-1], count), mass, values)
        own += np.arange(count) * 1e-5 * (1 + np.abs(values).max())
    return curved, knots


def _initial(batch: Batch, job: Job, settings: NetworkSettings) -> Network:
    rng, inputs = np.random.default_rng(job.seed), batch.inputs
    curved, knots = _knots(inputs.numbers, settings.knots)
    embedded = inputs.numbers.shape[1] + len(curved) * CURVE_WIDTH
    sizes = (embedded + inputs.slots.shape[1] * settings.embedding, *settings.hidden)
    table = np.zeros((job.buckets, settings.embedding + 1), _F)
    network = Network(np.zeros(0, _F), table, curved, knots, sizes, settings.activation == "smooth")
    network = replace(network, flat=np.zeros(sum(np.prod(s) for s in network.shapes()), _F))
    steps, *layers, head, linear, bias = network.weights
    steps[:] = rng.normal(0, 1 / knots.shape[1], steps.shape)
    for matrix in layers[::2]:
        matrix[:] = rng.normal(0, len(matrix) ** -0.5, matrix.shape)
    head[:] = rng.normal(0, 0.1 * len(head) ** -0.5, head.shape)
    linear[embedded :: settings.embedding] = 1
    bias[:] = fit_intercept(batch)
    if settings.embedding_spread:  # The first entry goes straight to the logit, and stays 0.
        table[:, 1:-1] = rng.normal(0, settings.embedding_spread, table[:, 1:-1].shape)
    return network


@stored_as("NetworkFit")
@dataclass(eq=False)
class NetworkFit:
    """A network in training.

    `moments` holds Adam's two, and the running average of the weights. Those stay within `bounds`.
    """

    network: Network
    moments: Floats
    settings: NetworkSettings
    seed: int
    bounds: Floats | None
    step: int = 0

    def _keep_in_bounds(self) -> None:
        if self.bounds is not None:
            for weights in (self.network.flat, self.moments[2]):
                np.clip(weights, self.bounds[0], self.bounds[1], out=weights)

    def __post_init__(self) -> None:
        self._keep_in_bounds()

    def steps(self, batch: Batch, places: Floats, order: Integers) -> Iterator[None]:
        network, settings = self.network, self.settings
        rng = np.random.default_rng([self.seed, self.step])
        gradient = np.zeros_like(network.flat)
        by_weight = network.unpack(gradient)
        # Dropout masks are windows on one long draw, since drawing anew costs as much as a layer.
        draws = rng.random(4 * settings.batch_rows * max(settings.hidden), _F)
        kept = (draws >= settings.dropout) / _F(1 - settings.dropout)
        for start in range(0, len(order), settings.batch_rows):
            chosen = order[start : start + settings.batch_rows]
            rows, own_places = batch.take(chosen), places[chosen]
            windows = rng.integers(len(kept) * 3 // 4, size=len(settings.hidden))
            tape = Tape([
                kept[at : at + len(rows) * size].reshape(-1, size).copy()
                for at, size in zip(windows, settings.hidden, strict=True)
            ])  # fmt: skip
            logits = network.forward(rows.inputs, own_places, tape) + rows.offset
            errors = gradients(sigmoid(logits), rows.label, rows.weight)
            by_slot = network.backward(
                tape, own_places, errors, rows.inputs.numbers.shape[1], by_weight
            )
            self.step += 1
            rate = settings.rate * min(1, self.step / _WARM_UP_STEPS)
            _adam(network.flat, gradient, self.moments, self.step, rate, settings.decay)
            self._keep_in_bounds()
            _adagrad(network.table, rows.inputs.slots, by_slot, settings.embedding_rate)
            yield

    def advance(self, batch: Batch) -> None:
        for _ in self.steps(batch, self.network.places(batch.inputs), np.arange(len(batch))):
            pass

    def merged(self, replicas: Iterable["NetworkFit"]) -> "NetworkFit":
        each = list(replicas)
        tables = [own.network.table for own in each]
        table = merge_tables(self.network.table, tables, self.settings.embedding_rate)
        flat = np.mean([own.network.flat for own in each], axis=0)
        moments = np.mean([own.moments for own in each], axis=0)
        network = replace(self.network, flat=flat, table=table)
        return replace(self, network=network, moments=moments, step=max(own.step for own in each))

    def model(self) -> Network:
        """A slot that no row has met loses its random start."""
        table = self.network.table
        table = (
            np.where(table[:, -1:] > 0, table, 0)
            if self.settings.embedding_spread
            else table.copy()
        )
        return replace(self.network, flat=self.moments[2].copy(), table=table)


def begin_network(batch: Batch, job: Job, settings: NetworkSettings) -> NetworkFit:
    if isinstance(job.start, Network):
        network = replace(job.start, flat=job.start.flat.copy(), table=job.start.table.copy())
        network.table[:, -1] *= job.fade
        settings = settings.model_copy(update={"rate": _UPDATE_RATE_SHARE * settings.rate})
    else:
        network = _initial(batch, job, settings)
    zeros, width = np.zeros_like(network.flat), batch.inputs.numbers.shape[1]
    bounds = network.bounds(job.monotone, width) if any(job.monotone) else None
    return NetworkFit(network, np.stack([zeros, zeros, network.flat]), settings, job.seed, bounds)


def start_network(opening: Batch, job: Job, settings: NetworkSettings) -> NetworkFit:
    """Replicas can be averaged only if they part from weights that are already trained."""
    fit = begin_network(opening, job, settings)
    fit.advance(opening)
    return fit


def fit_network(batches: Iterable[Batch], job: Job, settings: NetworkSettings) -> Fitted:
    batch = join_batches(batches)
    largest_batch = max(_SMALLEST_BATCH, len(batch) // _STEPS_IN_AN_EPOCH)
    batch_rows = min(settings.batch_rows, largest_batch)
    decay = settings.decay * min(1, _ROWS_AT_FULL_DECAY / len(batch))
    settings = settings.model_copy(update={"batch_rows": batch_rows, "decay": decay})
    fit, rng = begin_network(batch, job, settings), np.random.default_rng(job.seed)
    places = fit.network.places(batch.inputs)
    per_epoch = math.ceil(len(batch) / settings.batch_rows)
    checks = None if settings.epochs and job.start is None else job.validation
    most_epochs = np.clip(_MOST_ROWS_SEEN / len(batch), *_MOST_EPOCHS)
    epochs = settings.epochs or (_EPOCHS_WITHOUT_VALIDATION if checks is None else most_epochs)
    between = int(np.clip(per_epoch // 2, *_STEPS_BETWEEN_CHECKS))

    def steps() -> Iterator[None]:
        while True:
            yield from fit.steps(batch, places, rng.permutation(len(batch)))

    def at_the_end() -> bool:
        return fit.step >= epochs * per_epoch or job.out_of_time

    if checks is None:
        for _ in steps():
            if at_the_end():
                break
        return Fitted(fit.model(), {"epochs": fit.step / per_epoch})
    judges, best = Judges(job), fit.model()
    if job.start is not None:
        judges.see_start(best.predict(checks.inputs))
    for _ in steps():
        last = at_the_end()
        if last or fit.step % between == 0:
            model = fit.model()
            if judges.see(fit.step, model.predict(checks.inputs), margin=1e-5)[-1]:
                best = model
        judges.watching &= fit.step - judges.steps <= np.maximum(3 * between, judges.steps / 4)
        if last or not judges.watching.any():
            break
    unit = f"batches, of which an epoch has {per_epoch}"
    return judges.fitted(best, {"epochs": max(judges.chosen, 1) / per_epoch}, unit)


def network_seconds(settings: NetworkSettings, rows: int, width: int) -> float:
    curves = min(width // 2, _MOST_CURVES) if settings.knots else 0
    sizes = (width + CURVE_WIDTH * curves, *settings.hidden)
    products = sum(a * b for a, b in pairwise(sizes))
    epochs = settings.epochs or float(np.clip(14 * (30_000 / rows) ** 0.15, 1, 30))
    return 0.05 + epochs * rows * (1e-6 + 6e-11 * products)


def _passes(settings: NetworkSettings, has_slots: bool) -> int:
    if settings.epochs:
        return math.ceil(settings.epochs)
    # Embeddings memorise their rows in a second pass.
    return 1 if has_slots else _STREAMED_PASSES


def _when_large(most_values: int) -> dict[str, Any]:
    changes: dict[str, Any] = {"settings": {"decay": _LARGE_DECAY}}
    if most_values > _MANY_VALUES:  # A vector for each value takes the place of target encoding.
        changes["features"] = {"categories": ["hashed"], "codes": False, "pairs": []}
    return changes


NETWORK = Learner(
    name="network",
    fit=fit_network,
    settings=NetworkSettings,
    sparse=True,
    most_buckets=2**20,
    stops_early=lambda settings: settings.epochs is None,
    keeps_judges=True,
    takes_start=True,
    stretch=Network.stretched,
    takes_monotone=True,
    seconds=network_seconds,
    streaming=Streaming(start_network, _passes),
    slot_settings=("embedding", "embedding_rate", "embedding_spread"),
    when_large=_when_large,
)
