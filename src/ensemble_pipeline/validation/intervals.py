"""Whether one model is really better than another, with whole groups as the units of chance."""

import math

import numpy as np

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.metrics import Metric, logit, row_losses, tally
from ensemble_pipeline.schema.hashing import uniform

_RESAMPLES = 1000
_MOST_UNITS = 1000
_STANDARD_ERRORS = 1.645
_LIKELIHOOD_RATIO = 20


def _contributions(metric: Metric, logits: Floats, label: Floats, weight: Floats) -> Floats:
    """Values whose weighted mean is the metric, and moves as it does when rows are resampled.

    For AUC these come from each row's placement among the other class, as in DeLong's test.
    """
    if metric == "logloss":
        return row_losses(logits, label)
    scores = tally(logits, label, weight)
    at, rate, auc = np.searchsorted(scores.logits, logits), scores.base_rate, scores.auc
    beaten = (np.cumsum(scores.negatives) - scores.negatives / 2) / scores.negatives.sum()
    beaten_by = 1 - (np.cumsum(scores.positives) - scores.positives / 2) / scores.positives.sum()
    return auc + np.where(label == 1, (beaten[at] - auc) / rate, (beaten_by[at] - auc) / (1 - rate))


def paired_intervals(
    metric: Metric, members: Floats, reference: Floats, label: Floats, weight: Floats, group: Keys
) -> Floats:
    """For each member: its metric less the reference's, and the two ends of a paired 95% interval."""
    # Groups are dealt whole into a bounded number of units, which are then resampled.
    _, unit = np.unique((uniform(group, "units") * _MOST_UNITS).astype(int), return_inverse=True)
    count = unit.max() + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    sizes = np.maximum(draws @ np.bincount(unit, weight), 1e-12)
    base, rows = _contributions(metric, reference, label, weight), []
    for logits in members:
        sums = np.bincount(unit, weight * (_contributions(metric, logits, label, weight) - base))
        rows.append([sums.sum() / weight.sum(), *np.quantile(draws @ sums / sizes, [0.025, 0.975])])
    return np.array(rows)


def paired_interval(
    metric: Metric, logits: Floats, reference: Floats, label: Floats, weight: Floats, group: Keys
) -> tuple[float, float, float]:
    """For one model. Resampling a few groups understates chance, by the factor that Student's t gives."""
    from scipy.special import ndtri, stdtrit  # Tasks do without SciPy.

    gap, *ends = paired_intervals(metric, logits[None], reference, label, weight, group)[0].tolist()
    if (units := len(np.unique(group))) < 2:
        return gap, -math.inf, math.inf
    factor = float(stdtrit(units - 1, 0.975) / ndtri(0.975)) * math.sqrt(units / (units - 1))
    low, high = (gap + factor * (end - gap) for end in ends)
    return gap, low, high


def verdict(metric: Metric, low: float, high: float) -> str:
    """On a model whose metric less another's lies in this interval."""
    if low <= 0 <= high:
        return "within noise"
    return "better" if (low > 0) == (metric == "auc") else "worse"


def beats_base_rate(logits: Floats, label: Floats, weight: Floats, group: Keys) -> bool:
    """Whether the log loss is below the base rate's by more than chance gives one time in twenty.

    Two tests must agree. The standard error allows for groups and weights, but misleads on few rows
    or a rare class. The likelihood ratio holds on any number of rows, by Markov's inequality.
    """
    rate = np.clip(np.average(label, weights=weight), 1e-12, 1 - 1e-12)
    base = np.full(len(label), logit(rate))
    gains = row_losses(base, label) - row_losses(logits, label)
    gain = np.average(gains, weights=weight)
    _, unit = np.unique(group, return_inverse=True)
    error = np.linalg.norm(np.bincount(unit, weight * (gains - gain))) / weight.sum()
    effective_rows = weight.sum() ** 2 / (weight @ weight)
    return bool(gain > max(_STANDARD_ERRORS * error, np.log(_LIKELIHOOD_RATIO) / effective_rows))
