"""A logistic regression on hashed fields and pairs, and a network that learns what it misses.

The network starts from the regression's logit, and sees the weight of each of a row's slots. On the
rows that they were learned from, those weights look better than they are. So a row gets them from
a fit that lacks it: one on the other inner folds or, in a stream, the state just before its turn.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field, PositiveInt

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.inputs import Batch, Inputs, deal_in_runs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner, Streaming
from ensemble_pipeline.learners.layers import Network
from ensemble_pipeline.learners.linear import Linear, merge_linear
from ensemble_pipeline.learners.logistic import LOGISTIC, LogisticSettings, fit_logistic
from ensemble_pipeline.learners.network import (
    NETWORK,
    NetworkFit,
    NetworkSettings,
    begin_network,
    fit_network,
    network_seconds,
)
from ensemble_pipeline.learners.online import OnlineLogistic, new_online, start_online
from ensemble_pipeline.stored import stored_as

_INNER_FOLDS = 5
_ROWS_AT_ONCE = 4096
# A value's own weight is the regression's, so rare values can share a vector.
_MOST_VECTORS = 2**16
# Weights of slots are small beside standardised numbers.
_WEIGHT_SCALE = 4.0


@stored_as("WideSettings")
class WideSettings(NetworkSettings):
    """The settings of `wide_and_deep`. `penalty` and `wide_rate` are those of its regression."""

    hidden: tuple[PositiveInt, ...] = Field((128, 64), min_length=1)
    dropout: float = Field(0, ge=0, lt=1)
    rate: float = Field(0.001, gt=0)
    decay: float = Field(0.01, ge=0)
    knots: int = Field(0, ge=0, le=128)
    embedding: int = Field(4, ge=1, le=128)
    embedding_spread: float = Field(0.1, ge=0)
    penalty: float | None = Field(None, gt=0)
    wide_rate: float | None = Field(None, gt=0)


def _through(wide: Linear | OnlineLogistic, scale: float, inputs: Inputs) -> tuple[Floats, Inputs]:
    """The regression's logits, and the network's inputs."""
    weights = wide.weights_of(inputs)
    logits = wide.intercept + inputs.numbers @ wide.dense + weights.sum(axis=1, dtype=np.float64)
    numbers = np.hstack([inputs.numbers, np.float32(scale) * weights])
    return logits, Inputs(numbers, inputs.slots % np.int32(_MOST_VECTORS))


def _after(wide: Linear | OnlineLogistic, scale: float, batch: Batch) -> Batch:
    """The rows as the network sees them."""
    logits, inputs = _through(wide, scale, batch.inputs)
    return replace(batch.after(logits), inputs=inputs)


@stored_as("WideNetwork")
@dataclass(frozen=True, eq=False)
class WideNetwork:
    """The network sees the regression's weights times `scale`."""

    wide: Linear
    deep: Network
    scale: float

    def predict(self, inputs: Inputs) -> Floats:
        logits, deep_inputs = _through(self.wide, self.scale, inputs)
        return logits + self.deep.predict(deep_inputs)

    def stretched(self, factor: float) -> "WideNetwork":
        wide = merge_linear([self.wide], [factor])
        return WideNetwork(wide, self.deep.stretched(factor), self.scale / factor)


def _jobs(job: Job) -> tuple[Job, Job, float]:
    """For the regression and for the network, neither with validation rows, and the weights' scale."""
    start = job.start if isinstance(job.start, WideNetwork) else None
    wide = replace(job, validation=None, start=start.wide if start else None)
    buckets = min(job.buckets, _MOST_VECTORS)
    deep = replace(wide, buckets=buckets, start=start.deep if start else None)
    return wide, deep, start.scale if start else _WEIGHT_SCALE


def _regression(batch: Batch, job: Job, penalty: float) -> Linear:
    model = fit_logistic([batch], job, LogisticSettings(penalty=penalty)).model
    assert isinstance(model, Linear)
    return model


def fit_wide(batches: Iterable[Batch], job: Job, settings: WideSettings) -> Fitted:
    """An inner fold chooses the penalty, so that the validation rows only stop the network."""
    batch = join_batches(batches)
    inner = deal_in_runs(batch, _INNER_FOLDS)
    if not inner.any():  # There is at most one row of each class, and none to spare.
        batch, inner = join_batches([batch, batch]), np.repeat([0, 1], len(batch))

    def sides(fold: int) -> tuple[Batch, Batch]:
        return batch.take(np.flatnonzero(inner != fold)), batch.take(np.flatnonzero(inner == fold))

    wide_job, deep_job, scale = _jobs(job)
    penalty = settings.penalty
    if penalty is None:
        others, own = sides(0)
        choosing = replace(wide_job, validation=own, quarters=None)
        penalty = fit_logistic([others], choosing, LogisticSettings()).settled["penalty"]
    wide = _regression(batch, wide_job, penalty)
    rows = [
        _after(_regression(others, wide_job, penalty), scale, own)
        for others, own in map(sides, np.unique(inner))
    ]
    validation = None if job.validation is None else _after(wide, scale, job.validation)
    deep = fit_network(rows, replace(deep_job, validation=validation), settings)
    assert isinstance(deep.model, Network)
    known = None if job.validation is None else wide.predict(job.validation.inputs)
    fitted = deep.on_top_of(WideNetwork(wide, deep.model, scale), known)
    return replace(fitted, settled={**deep.settled, "penalty": penalty})


@stored_as("WideFit")
@dataclass(frozen=True, eq=False)
class WideFit:
    wide: OnlineLogistic
    deep: NetworkFit
    scale: float

    def advance(self, batch: Batch) -> None:
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            rows = batch.take(np.arange(start, min(start + _ROWS_AT_ONCE, len(batch))))
            self.deep.advance(_after(self.wide, self.scale, rows))
            self.wide.advance(rows)

    def merged(self, replicas: Iterable["WideFit"]) -> "WideFit":
        each = list(replicas)
        wide = self.wide.merged(own.wide for own in each)
        return WideFit(wide, self.deep.merged(own.deep for own in each), self.scale)

    def model(self) -> WideNetwork:
        return WideNetwork(self.wide.model(), self.deep.model(), self.scale)


def start_wide(opening: Batch, job: Job, settings: WideSettings) -> WideFit:
    """A trial finds the regression's rate and the network's knots. Then both start afresh."""
    wide_job, deep_job, scale = _jobs(job)
    trial = start_online(opening, wide_job, settings.wide_rate)
    deep = begin_network(_after(trial, scale, opening), deep_job, settings)
    fit = WideFit(new_online(opening, wide_job, trial.rate), deep, scale)
    fit.advance(opening)
    return fit


def _seconds(settings: WideSettings, rows: int, width: int) -> float:
    wide = LOGISTIC.seconds(LogisticSettings(), rows, width)
    return 3 * wide + network_seconds(settings, rows, width)


WIDE_AND_DEEP = Learner(
    name="wide_and_deep",
    fit=fit_wide,
    settings=WideSettings,
    encoding={"numbers": ("plain", "binned"), "categories": ("hashed",), "pairs": "auto"},
    sparse=True,
    most_buckets=LOGISTIC.most_buckets,
    stops_early=lambda settings: settings.epochs is None,
    keeps_judges=True,
    takes_start=True,
    stretch=WideNetwork.stretched,
    takes_monotone=True,
    seconds=_seconds,
    bytes_per_cell=16,
    streaming=Streaming(
        start_wide,
        lambda *_: 1,  # In a second pass the regression would know each row.
        own_settings=("wide_rate",),
        idle_settings=("penalty", "epochs"),
    ),
    slot_settings=NETWORK.slot_settings,
)
