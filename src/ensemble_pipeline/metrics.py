"""The outcome, which is one of two classes: its link, its loss, and the figures that judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.stored import stored_as

Metric = Literal["logloss", "auc"]
METRIC_NAMES: dict[Metric, str] = {"logloss": "log loss", "auc": "AUC"}
_EXACT_SCORES = 500_000
_GRID = 2048
_LARGEST_LOGIT = 35
_INTERCEPT_STEPS = 12
_INTERCEPT_PENALTY = 0.1
# The same link and loss, by the name that XGBoost has for them.
XGBOOST_OBJECTIVE = "binary:logistic"


def sigmoid(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT)))


def logit(chance: float) -> float:
    return float(np.log(chance / (1 - chance)))


def row_losses(logits: Floats, label: Floats) -> Floats:
    return np.maximum(logits, 0) - label * logits + np.log1p(np.exp(-np.abs(logits)))


def gradients(chance: Floats, label: Floats, weight: Floats) -> Floats:
    """The first derivative of each row's weighted loss by its logit."""
    return weight * (chance - label)


def curvatures(chance: Floats, weight: Floats) -> Floats:
    """The second derivative of each row's weighted loss by its logit."""
    return weight * chance * (1 - chance)


def best_intercept(offset: Floats, label: Floats, weight: Floats) -> float:
    """The constant that best corrects the offset, pulled a little toward 0, by Newton's method."""
    intercept = 0.0
    for _ in range(_INTERCEPT_STEPS):
        chance = sigmoid(offset.astype(np.float64) + intercept)
        gradient = weight @ (chance - label) + _INTERCEPT_PENALTY * intercept
        curvature = weight @ (chance * (1 - chance)) + _INTERCEPT_PENALTY
        step = np.clip(gradient / curvature, -2, 2)
        intercept -= float(step)
        if abs(step) < 1e-3:
            break
    return intercept


@stored_as("Tally")
@dataclass(frozen=True, eq=False)
class Tally:
    """The weight of positive and of negative rows at each distinct logit, in ascending order."""

    logits: Floats
    positives: Floats
    negatives: Floats

    @property
    def total(self) -> float:
        return float(self.positives.sum() + self.negatives.sum())

    @property
    def base_rate(self) -> float:
        return float(self.positives.sum() / self.total)

    @property
    def logloss(self) -> float:
        loss = self.positives @ np.logaddexp(0, -self.logits)
        return float((loss + self.negatives @ np.logaddexp(0, self.logits)) / self.total)

    @property
    def base_logloss(self) -> float:
        rate = np.clip(self.base_rate, 1e-12, 1 - 1e-12)
        return float(-rate * np.log(rate) - (1 - rate) * np.log1p(-rate))

    @property
    def auc(self) -> float:
        pairs = self.positives.sum() * self.negatives.sum()
        below = np.cumsum(self.negatives) - self.negatives / 2
        return float(self.positives @ below / pairs) if pairs else float("nan")

    @property
    def normalised_entropy(self) -> float:
        """Log loss as a share of what always predicting the base rate would lose."""
        return self.logloss / self.base_logloss if 0 < self.base_rate < 1 else float("nan")

    @property
    def predicted_to_observed(self) -> float:
        predicted = sigmoid(self.logits) @ (self.positives + self.negatives)
        return float(predicted / self.positives.sum()) if self.base_rate else float("nan")

    def figures(self) -> dict[str, float]:
        names = ("auc", "logloss", "normalised_entropy", "predicted_to_observed")
        return {name: getattr(self, name) for name in names}


def _gather(logits: Floats, positives: Floats, negatives: Floats) -> Tally:
    distinct, position = np.unique(logits, return_inverse=True)
    return Tally(distinct, np.bincount(position, positives), np.bincount(position, negatives))


def tally(logits: Floats, label: Floats, weight: Floats) -> Tally:
    return _gather(logits.astype(np.float64), weight * label, weight * (1 - label))


def coarse(logits: Floats, scores: int) -> Floats:
    """Exact for up to half a million `scores`. Beyond, they are rounded so that memory is bounded."""
    return np.round(logits * _GRID) / _GRID if scores > _EXACT_SCORES else logits


def merge_tallies(parts: Sequence[Tally]) -> Tally:
    logits, positives, negatives = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("logits", "positives", "negatives")
    )
    return _gather(coarse(logits, len(logits)), positives, negatives)


def loss(metric: Metric, logits: Floats, label: Floats, weight: Floats) -> float:
    """Lower is better. Rows of one class have no AUC, and are judged by log loss."""
    if metric == "auc" and label.min() < label.max():
        return 1 - tally(logits, label, weight).auc
    return float(np.average(row_losses(logits.astype(np.float64), label), weights=weight))
