"""Curves and tables of the ensemble's held-out predictions."""

from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.metrics import Tally, sigmoid

_POINTS = 300


@dataclass(frozen=True)
class Cuts:
    """What follows from flagging every row at or above each threshold."""

    threshold: Floats
    flagged: Floats
    precision: Floats
    recall: Floats
    false_alarms: Floats
    lift: Floats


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


def thresholds_for(tally: Tally, flagged: Floats) -> Floats:
    above = np.cumsum((tally.positives + tally.negatives)[::-1]) / tally.total
    at = np.minimum(np.searchsorted(above, flagged), len(above) - 1)
    return np.unique(sigmoid(tally.logits)[::-1][at])[::-1]


def curve(tally: Tally) -> Cuts:
    return cuts_at(tally, thresholds_for(tally, np.linspace(0.05, 1, _POINTS) ** 2))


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
