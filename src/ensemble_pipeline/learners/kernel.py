"""A kernel model: logistic regression on a row's closeness to some centres (Nyström's method).

The kernel is Laplace's. Each centre is the mean of several distinct rows, so the model holds no row.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.inputs import Batch, Inputs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner
from ensemble_pipeline.learners.linear import Linear, make_linear
from ensemble_pipeline.learners.logistic import LogisticSettings, fit_logistic
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.stored import Settings, stored_as

_F = np.float32
_MOST_ROWS = 20_000
_ROWS_IN_A_CENTRE = 4
_ROWS_AT_ONCE = 256
# Brings the kernel's best penalty among those that logistic regression tries.
_STRETCH = 20
_WIDEST_RANGE = 2.5
_JITTER = 1e-3
# The first, small fit from which the inputs' relevance is read.
_TRIAL_CENTRES = 300
_TRIAL_ROWS = 5000
_TRIAL_PENALTY = 30
_RELEVANCE_POWER = 0.7


class KernelSettings(Settings):
    """The settings of `kernel`. With `relevance`, inputs count by how far a first fit leans on them."""

    centres: int = Field(1000, ge=1, le=10_000)
    width: float = Field(1, gt=0)
    relevance: bool = True
    penalty: float | None = Field(None, gt=0)


def _squashed(numbers: Floats) -> Floats:
    """No far value may outweigh all other inputs."""
    return numbers / np.sqrt(1 + numbers * numbers / 4)


def _distances(points: Floats, centres: Floats) -> Floats:
    squares = points @ (-2 * centres.T)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    # The small term keeps the root smooth, so that rounding in the product cannot show.
    squares += np.einsum("ij,ij->i", centres, centres) + _F(1e-2)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _closeness(points: Floats, centres: Floats) -> Floats:
    distances = _distances(points, centres)
    return np.exp(np.negative(distances, out=distances), out=distances)


@stored_as("Kernel")
@dataclass(frozen=True, eq=False)
class Kernel:
    """A weight for each centre. `scales` take the squashed inputs to where the centres lie.

    `certainty` is that of the regression behind the weights.
    """

    scales: Floats
    centres: Floats
    weights: Floats
    intercept: float
    certainty: Floats | None = None

    def points(self, inputs: Inputs) -> Floats:
        return _squashed(inputs.numbers) * self.scales

    def predict(self, inputs: Inputs) -> Floats:
        points, logits = self.points(inputs), np.empty(len(inputs))
        for start in range(0, len(points), _ROWS_AT_ONCE):
            own = slice(start, start + _ROWS_AT_ONCE)
            logits[own] = _closeness(points[own], self.centres) @ self.weights
        return logits + self.intercept

    def stretched(self, factor: float) -> "Kernel":
        return replace(self, weights=_F(factor) * self.weights, intercept=factor * self.intercept)


def _centres(points: Floats, most: int, rng: np.random.Generator) -> Floats:
    """The means of random rows and their nearest neighbours. Too few rows give the origin."""
    _, first = np.unique(points @ rng.normal(size=points.shape[1]), return_index=True)
    points = points[np.sort(first)]
    if len(points) <= _ROWS_IN_A_CENTRE:
        return np.zeros((1, points.shape[1]), _F)
    drawn = rng.choice(points, min(most, len(points) // 2), replace=False)
    nearest = np.argpartition(_distances(drawn, points), _ROWS_IN_A_CENTRE)[:, :_ROWS_IN_A_CENTRE]
    return points[np.unique(np.sort(nearest), axis=0)].mean(axis=1)


def _fit(batch: Batch, job: Job, settings: KernelSettings, relevance: Floats) -> Fitted:
    points = _squashed(batch.inputs.numbers)
    # By its range, a flag counts alike whether it came as 0 and 1 or standardised.
    scales = relevance / np.clip(np.ptp(points, axis=0), 0.5, _WIDEST_RANGE)
    spread = np.sqrt(2 * (points.var(axis=0) @ scales**2))
    scales = (scales / max(settings.width * spread, 1e-6)).astype(_F)
    points *= scales
    centres = _centres(points, settings.centres, np.random.default_rng(job.seed))
    return _reweighed(Kernel(scales, centres, np.zeros(len(centres), _F), 0), batch, job, settings)


def _reweighed(kernel: Kernel, batch: Batch, job: Job, settings: KernelSettings) -> Fitted:
    """With weights that also make up for what the kernel's own lack."""
    centres = kernel.centres
    # In this basis, the plain penalty of logistic regression is the kernel's own norm.
    among_centres = _closeness(centres, centres).astype(np.float64)
    root = np.linalg.cholesky(among_centres + _JITTER * np.eye(len(centres)))
    basis = (_STRETCH * np.linalg.inv(root).T).astype(_F)

    def in_basis(rows: Batch) -> Batch:
        closeness = _closeness(kernel.points(rows.inputs), centres)
        rows = rows.after(closeness @ kernel.weights + kernel.intercept)
        return replace(rows, inputs=Inputs(closeness @ basis, rows.inputs.slots[:, :0]))

    known = None
    if job.validation is not None:
        known = kernel.predict(job.validation.inputs) if job.start is not None else None
        job = replace(job, validation=in_basis(job.validation))
    if kernel.certainty is not None:
        curvature = np.square(kernel.certainty, dtype=_F)
        job = replace(job, start=make_linear(np.zeros_like(curvature), curvature, np.zeros(0)))
    fitted = fit_logistic([in_basis(batch)], job, LogisticSettings(penalty=settings.penalty))
    assert isinstance(fitted.model, Linear)
    weights = (kernel.weights + basis @ fitted.model.dense).astype(_F)
    intercept, certainty = kernel.intercept + fitted.model.intercept, fitted.model.certainty
    return fitted.on_top_of(Kernel(kernel.scales, centres, weights, intercept, certainty), known)


def _relevance(batch: Batch, job: Job, settings: KernelSettings) -> Floats:
    """From the mean square of a small model's slope along each input."""
    batch = batch.take(evenly(len(batch), _TRIAL_ROWS))
    small = KernelSettings(centres=_TRIAL_CENTRES, width=settings.width, penalty=_TRIAL_PENALTY)
    alike = np.ones(batch.inputs.numbers.shape[1])
    trial = _fit(batch, replace(job, validation=None), small, alike).model
    assert isinstance(trial, Kernel)
    points = trial.points(batch.inputs)
    distances = _distances(points, trial.centres)
    pulls = np.exp(-distances) / distances * trial.weights
    slopes = pulls @ trial.centres - pulls.sum(axis=1)[:, None] * points
    return np.sqrt((slopes.astype(np.float64) ** 2).mean(axis=0)) ** _RELEVANCE_POWER


def fit_kernel(batches: Iterable[Batch], job: Job, settings: KernelSettings) -> Fitted:
    batch = join_batches(batches)
    batch = batch.take(evenly(len(batch), _MOST_ROWS))
    if isinstance(job.start, Kernel):
        return _reweighed(job.start, batch, job, settings)
    relevance = np.ones(batch.inputs.numbers.shape[1])
    if settings.relevance:
        relevance = _relevance(batch, job, settings)
    return _fit(batch, job, settings, relevance)


def _seconds(settings: KernelSettings, rows: int, width: int) -> float:
    centres = min(settings.centres, rows // 2)
    return 0.1 + min(rows, _MOST_ROWS) * centres * (8e-8 + 3e-11 * (centres + 2 * width))


KERNEL = Learner(
    name="kernel",
    fit=fit_kernel,
    settings=KernelSettings,
    stops_early=lambda settings: settings.penalty is None,
    keeps_judges=True,
    takes_start=True,
    stretch=Kernel.stretched,
    seconds=_seconds,
)
