"""Stretch and shift logits so that their probabilities come true, where rows show that they do not."""

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.metrics import logit, row_losses, sigmoid

# The summed log loss that two free numbers gain by chance, one time in twenty.
_GAIN_BY_CHANCE = 3.0
_RIDGE = 0.5
_LEAST_SLOPE = 0.05
_NEWTON_STEPS = 25


def count_rarer(label: Floats) -> float:
    """The rows of the rarer class, which bound what a sample can tell of a level."""
    return float(min(label.sum(), len(label) - label.sum()))


def calibrate(logits: Floats, label: Floats, weight: Floats) -> tuple[float, float]:
    """Platt's slope and intercept, or 1 and 0 if they gain no more than chance would.

    The slope is positive, so the order of the rows stays.
    """
    if not len(logits) or label.min() == label.max():
        return 1, 0
    # Uneven weights hold less evidence: they are scaled to sum to Kish's effective number of rows.
    weight = weight * (weight.sum() / (weight @ weight))
    centre, spread = float(logits.mean()), max(float(logits.std()), 1e-6)
    # In standard units, the pull toward no change is the same however timid the logits are.
    basis = np.array([(logits - centre) / spread, np.ones(len(logits))])
    lowest = np.array([(_LEAST_SLOPE - 1) * spread, -np.inf])

    def objective(change: Floats) -> float:
        losses = row_losses(logits + change @ basis, label)
        return float(weight @ losses + _RIDGE * change @ change / 2)

    change = np.zeros(2)
    before = value = objective(change)
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(logits + change @ basis)
        gradient = basis @ (weight * (chance - label)) + _RIDGE * change
        hessian = (basis * weight * chance * (1 - chance)) @ basis.T + _RIDGE * np.eye(2)
        step = np.linalg.solve(hessian, gradient)
        if change[0] <= lowest[0] and step[0] > 0:
            step = np.array([0, gradient[1] / hessian[1, 1]])
        if step @ gradient < 1e-4:
            break
        for length in 0.5 ** np.arange(12):
            trial = np.maximum(change - length * step, lowest)
            if (reached := objective(trial)) < value:
                change, value = trial, reached
                break
    if before - value < _GAIN_BY_CHANCE:
        return 1, 0
    return float(1 + change[0] / spread), float(change[1] - change[0] * centre / spread)


def shift_to(rate: float, logits: Floats, weight: Floats) -> float:
    """The intercept that brings the mean probability to this rate."""
    intercept = logit(rate) - float(np.average(logits, weights=weight))
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(logits + intercept)
        step = weight @ (chance - rate) / (weight @ (chance * (1 - chance)))
        intercept -= float(np.clip(step, -1, 1))
        if abs(step) < 1e-6:
            break
    return intercept


def back_to_level(earlier: Floats, logits: Floats, weight: Floats) -> float:
    """The intercept with which some rows' `logits` have the mean probability of their `earlier` ones."""
    return shift_to(float(np.average(sigmoid(earlier), weights=weight)), logits, weight)


def stretch(
    logits: Floats, label: Floats, weight: Floats, *, keep_level: bool
) -> tuple[float, float]:
    """As `calibrate`, but only where the slope itself is wrong.

    With `keep_level`, the mean probability stays as it is, whatever the rate of the labels.
    """
    if not len(logits) or label.min() == label.max():
        return 1, 0
    rate = float(np.average(label, weights=weight))
    slope, _ = calibrate(logits + shift_to(rate, logits, weight), label, weight)
    if slope == 1:
        return 1, 0
    if keep_level:
        return slope, back_to_level(logits, slope * logits, weight)
    return slope, shift_to(rate, slope * logits, weight)
