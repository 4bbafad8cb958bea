"""Ridge logistic regression on rows in memory, by Newton steps and conjugate gradients."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners.contract import Job, fit_intercept
from ensemble_pipeline.learners.linear import Linear, make_linear, places_among, signs_of
from ensemble_pipeline.metrics import curvatures, gradients, row_losses, sigmoid
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.tokens import side_by_side

_MOST_STEPS = 30
_MOST_INNER_STEPS = 20
_MOST_HALVINGS = 12
_LARGEST_GRAM = 1000
# At this penalty, the rows that a starting model has learned count as the new ones do.
EVEN_PENALTY = 30


def _conjugate_gradients(
    hessian: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], target: Floats
) -> Floats:
    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    size = first = residual @ direction
    for _ in range(_MOST_INNER_STEPS):
        if size <= 0.01 * first:
            break
        curved = hessian(direction)
        length = size / (direction @ curved)
        solution += length * direction
        residual -= length * curved
        eased = precondition(residual)
        size, last = residual @ eased, size
        direction = eased + size / last * direction
    return solution


def _one_hot(inputs: Inputs) -> tuple[Integers, scipy.sparse.csr_array]:
    """The slots that occur, and a matrix that has a column for each."""
    tokens = inputs.slots_as_tokens()
    if inputs.tokens is not None:
        tokens = side_by_side([tokens, inputs.tokens])
    used = np.unique(tokens.codes)
    columns = Vocabulary(used).find(tokens.codes)
    entries = (tokens.values, columns, tokens.starts.astype(np.int32))
    return used, scipy.sparse.csr_array(entries, shape=(len(inputs), len(used)))


class Solver:
    """Solves for one penalty after another, each from the last `weights` (intercept, dense, slots).

    The penalty pulls them toward `centre`: zero, or the job's start, where each is held the harder
    the more certain it is.
    """

    def __init__(self, batch: Batch, job: Job) -> None:
        self.batch, self.job, self.numbers = batch, job, batch.inputs.numbers
        self.used, self.onehot = _one_hot(batch.inputs)
        self.squares = self.onehot if batch.inputs.tokens is None else self.onehot.power(2)
        self.split = 1 + self.numbers.shape[1]
        self.centre, self.known = np.zeros((2, self.split + len(self.used)))
        self.signs = signs_of(job.monotone, len(self.centre))
        self.start = job.start if isinstance(job.start, Linear) else None
        if self.start:
            places = np.r_[: self.split, self.split + self.start.slots.find(self.used)]
            self.centre = np.append(self.start.weights, 0)[places]
            self.known = job.fade * np.append(self.start.curvature, 0)[places]
        self.weights = self.centre.copy()
        if not self.start:
            self.weights[0] = fit_intercept(batch)
        self.logits = batch.offset + self._forward(self.weights).astype(np.float64)
        # The dense block's Gram matrix undoes correlations, which would slow the inner solver.
        self.gram = None
        if self.split <= _LARGEST_GRAM:
            sample = self.numbers[:: max(1, len(batch) // (100 * self.split))]
            sample = np.hstack([np.ones((len(sample), 1), np.float32), sample])
            self.gram = (sample.T @ sample).astype(np.float64) / len(sample)
            self.gram += 1e-3 * np.eye(self.split)

    def _forward(self, weights: Floats) -> Floats:
        single = weights.astype(np.float32)
        logits = self.numbers @ single[1 : self.split] + single[0]
        return logits + self.onehot @ single[self.split :] if len(self.used) else logits

    def _backward(self, by_row: Floats) -> Floats:
        by_row = by_row.astype(np.float32, copy=False)
        sparse = by_row @ self.onehot if len(self.used) else []
        return np.concatenate([[by_row.sum(dtype=np.float64)], by_row @ self.numbers, sparse])

    def _direction(self, ridge: Floats, gradient: Floats, curvature: Floats) -> Floats:
        """A weight that its sign holds at zero stays there."""
        free = ~((self.weights == 0) & (self.signs * gradient > 0))
        split, total = self.split, float(curvature.sum())
        diagonal = ridge + total
        if len(self.used):
            diagonal[split:] = ridge[split:] + curvature @ self.squares
        inverse = (
            None if self.gram is None else np.linalg.inv(total * self.gram + np.diag(ridge[:split]))
        )

        def precondition(vector: Floats) -> Floats:
            eased = vector / diagonal
            if inverse is not None:
                eased[:split] = inverse @ vector[:split]
            return free * eased

        def hessian(vector: Floats) -> Floats:
            return free * (self._backward(curvature * self._forward(vector)) + ridge * vector)

        return _conjugate_gradients(hessian, precondition, -gradient * free)

    def _model(self) -> Linear:
        by_row = curvatures(sigmoid(self.logits), self.batch.weight).astype(np.float32)
        by_number = np.einsum("i,ij,ij->j", by_row, self.numbers, self.numbers)
        curvature = self.known + np.concatenate([[by_row.sum()], by_number, by_row @ self.squares])
        own = make_linear(self.weights, curvature, self.used)
        if not (start := self.start):
            return own
        slots = np.union1d(start.slots.keys, self.used)
        merged = np.zeros((2, self.split + len(slots)))
        merged[:, places_among(start, slots)] = start.weights, self.job.fade * start.curvature
        merged[:, places_among(own, slots)] = self.weights, curvature
        return make_linear(merged[0], merged[1], slots, start.room_to_grow)

    def solve(self, penalty: float, tolerance: float = 2e-5) -> Linear:
        """Minimise the summed log loss plus `penalty / 2` times the squared weights."""
        batch, ridge = self.batch, np.full(len(self.weights), float(penalty))
        ridge[0] = 1e-3
        ridge += penalty / EVEN_PENALTY * self.known

        def objective(logits: Floats, weights: Floats) -> float:
            pulled = ridge @ (weights - self.centre) ** 2 / 2
            return float(batch.weight @ row_losses(logits, batch.label) + pulled)

        value = objective(self.logits, self.weights)
        for _ in range(_MOST_STEPS):
            chance = sigmoid(self.logits)
            gradient = self._backward(gradients(chance, batch.label, batch.weight))
            gradient += ridge * (self.weights - self.centre)
            curvature = curvatures(chance, batch.weight).astype(np.float32)
            direction = self._direction(ridge, gradient, curvature)
            change, before = self._forward(direction), value
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                logits, weights = self.logits + length * change, self.weights + length * direction
                if (overshoot := weights * (self.signs * weights < 0)).any():
                    logits, weights = logits - self._forward(overshoot), weights - overshoot
                if (trial := objective(logits, weights)) <= value:
                    self.logits, self.weights, value = logits, weights, trial
                    break
            # Newton's next gain would be about the square of this one.
            settled = before - value < tolerance * len(batch) and not overshoot.any()
            if settled or self.job.out_of_time:
                break
        return self._model()
