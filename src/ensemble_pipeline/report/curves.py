"""Curves and tables of the ensemble's held-out predictions."""

from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.metrics import Tally, sigmoid

_POINTS = 300
_DIGITS = 5


@dataclass(frozen=True)
class Cuts:
    """What follows from flagging every row at or above each threshold."""

    threshold: Floats
    flagged: Floats
    precision: Floats
    recall: Floats
    false_alarms: Floats
    lift: Floats

    def rows(self) -> list[list[float]]:
        return np.column_stack(list(vars(self).values())).tolist()


def cuts_at(tally: Tally, thresholds: Floats) -> Cuts:
    first = np.searchsorted(sigmoid(tally.logits), thresholds)
    hits, misses = (
        np.r_[np.cumsum(side[::-1])[::-1], 0][first] for side in (tally.positives, tally.negatives)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = hits / (hits + misses)
        return Cuts(
            thresholds, (hits + misses) / tally.total, precision, hits / tally.positives.sum(),
            misses / tally.negatives.sum(), precision / tally.base_rate,
        )  # fmt: skip


def _reaching(tally: Tally, weights: Floats, shares: Floats) -> Floats:
    """The highest thresholds that flag at least these shares of the weights."""
    above = np.cumsum(weights[::-1]) / (weights.sum() or 1)
    at = np.minimum(np.searchsorted(above, shares), len(above) - 1)
    return sigmoid(tally.logits)[::-1][at]


def cuts_reaching(tally: Tally, flagged: Floats, recalls: Floats) -> Cuts:
    """At the thresholds for these shares flagged and these recalls, rounded down as they are shown."""
    exact = np.r_[
        _reaching(tally, tally.positives + tally.negatives, flagged),
        _reaching(tally, tally.positives, recalls),
    ]
    digits = _DIGITS - np.ceil(np.log10(exact))
    return cuts_at(tally, np.unique(np.floor(exact * 10**digits) / 10**digits)[::-1])


def curve(tally: Tally) -> Cuts:
    flagged = np.linspace(0.05, 1, _POINTS) ** 2
    thresholds = _reaching(tally, tally.positives + tally.negatives, flagged)
    return cuts_at(tally, np.unique(thresholds)[::-1])


def calibration(tally: Tally, bins: int = 12) -> tuple[Floats, Floats]:
    """The mean prediction and the observed rate, in bins of equal weight."""
    weight = tally.positives + tally.negatives
    _, bin_of = np.unique(
        ((np.cumsum(weight) - weight / 2) / tally.total * bins).astype(int), return_inverse=True
    )
    sizes = np.bincount(bin_of, weight)
    return np.bincount(bin_of, weight * sigmoid(tally.logits)) / sizes, np.bincount(
        bin_of, tally.positives
    ) / sizes
