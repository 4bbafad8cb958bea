"""Quick tests of what a linear model misses: codes, pairs of columns, and segments.

Each test asks whether the residuals of some rows predict those of others, across inner folds that
keep groups whole, and answers with a z-score.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled
from ensemble_pipeline.features.encoding import standardise
from ensemble_pipeline.features.fields import Field, make_fields
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import INNER_FOLDS, count_targets, inner_folds_of
from ensemble_pipeline.metrics import curvatures, gradients, logit, sigmoid
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.hashing import Vocabulary

_MOST_CELLS = 6_000_000
_FEWEST_ROWS, _MOST_ROWS = 2000, 100_000
_PROBE_STEPS = 25
_PENALTY = 10
_MOST_FEATURES = 600
_MOST_SEGMENTERS = 150
_MOST_SLOPES = 48
_MOST_CODES = 40
_KNOTS = 12
_PAIRED = 20
_MOST_PAIRS = 24
_SIGNIFICANT = 3.0
_THREADS = 2
FEW_VALUES = 32


@dataclass(frozen=True)
class Probe:
    """A logistic fit to a sample. `matrix` has a standardised column for each of `features`."""

    rows: Rows
    features: Integers
    matrix: Floats
    gram: Floats
    correlations: Floats
    residuals: Floats
    curvature: Floats
    inner_folds: Integers


def fit_probe(feature_set: FeatureSet, rows: Rows, seed: int) -> Probe:
    rows = rows.thinned(
        max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // len(feature_set.features)))
    )
    matrix = standardise(feature_set, rows.frame)
    if feature_set.categories:
        singles = [(j,) for j in range(len(feature_set.numbers), len(feature_set.features))]
        encoded = count_targets(make_fields(feature_set, singles), rows, seed).encode(rows)
        matrix = np.hstack([matrix, encoded[:, :, 0].T])
    weight = (rows.weight / rows.weight.mean()).astype(np.float32)
    matrix -= weight @ matrix / len(rows)
    matrix /= np.maximum(matrix.std(axis=0), 1e-6)
    rate = np.clip(np.average(rows.label, weights=weight), 1e-4, 1 - 1e-4)
    correlations = (weight * (rows.label - rate)).astype(np.float32) @ matrix / len(rows)
    features = np.sort(np.argsort(-np.abs(correlations), kind="stable")[:_MOST_FEATURES])
    matrix = matrix[:, features] if len(features) < matrix.shape[1] else matrix
    gram = (matrix.T @ matrix).astype(np.float64)
    # Steps with the curvature's upper bound of 1/4 always descend (Böhning and Lindsay's method).
    inverse = np.linalg.inv(gram / 4 + _PENALTY * np.eye(len(features)))
    logits, coefficients = np.full(len(rows), logit(rate)), np.zeros(len(features))
    for _ in range(_PROBE_STEPS):
        residuals = -gradients(sigmoid(logits), rows.label, weight).astype(np.float32)
        step = inverse @ (residuals @ matrix - _PENALTY * coefficients)
        coefficients += step
        logits += matrix @ step.astype(np.float32) + 4 * residuals.mean()
    chance = sigmoid(logits)
    return Probe(
        rows, features, matrix, gram, correlations, -gradients(chance, rows.label, weight),
        curvatures(chance, weight), inner_folds_of(rows.group, seed),
    )  # fmt: skip


@compiled
def _agreement(value: Integers, inner: Integers, residuals: Floats, curvature: Floats) -> float:
    size = value.max() + 1
    sums, information = np.zeros((size, INNER_FOLDS)), np.zeros(size)
    for row in range(len(value)):
        sums[value[row], inner[row]] += residuals[row]
        information[value[row]] += curvature[row]
    agreement = variance = 0.0
    for v in range(size):
        total = squares = fourths = 0.0
        for own in sums[v]:
            total, squares, fourths = total + own, squares + own**2, fourths + own**4
        # Sums over pairs of different inner folds. Their signs are random if the value says nothing.
        agreement += (total**2 - squares) / 2 / (information[v] + 2)
        variance += (squares**2 - fourths) / 2 / (information[v] + 2) ** 2
    return agreement / np.sqrt(variance + 1e-12)


def _positions(keys: Keys) -> Integers:
    ordered = np.sort(keys)
    return Vocabulary(ordered[np.r_[True, ordered[1:] != ordered[:-1]]]).find(keys)


def _scores(
    feature_set: FeatureSet, probe: Probe, fields: list[Field], residuals: Floats
) -> dict[Field, float]:
    def score(field: Field) -> float:
        value = _positions(make_fields(feature_set, [field]).keys(probe.rows.frame)[0])
        return _agreement(value, probe.inner_folds, residuals, probe.curvature)

    with ThreadPoolExecutor(_THREADS) as pool:  # A large table has one fold, and so one task.
        return dict(zip(fields, pool.map(score, fields), strict=True))


def _best(scores: dict[Field, float], most: int) -> list[Field]:
    ranked = sorted(scores, key=lambda field: -scores[field])
    return [field for field in ranked[:most] if scores[field] > _SIGNIFICANT]


def _roughness(values: Floats, probe: Probe) -> float:
    """The agreement within each value that is left once a smooth curve has been fitted."""
    _, value = np.unique(values, return_inverse=True)
    count = value.max() + 1
    sums, information = np.bincount(value, probe.residuals), np.bincount(value, probe.curvature)
    knots = np.linspace(0, count - 1, np.clip(count // 3, 2, _KNOTS))
    basis = np.array([np.interp(np.arange(count), knots, peak) for peak in np.eye(len(knots))])
    curve = np.linalg.solve((basis * information) @ basis.T + np.eye(len(knots)), basis @ sums)
    residuals = probe.residuals - (curve @ basis)[value] * probe.curvature
    return _agreement(value.astype(np.int32), probe.inner_folds, residuals, probe.curvature)


def find_codes(feature_set: FeatureSet, probe: Probe) -> list[Field]:
    """Number columns whose exact values say more than their sizes do."""
    scores: dict[Field, float] = {
        (j,): _roughness(probe.rows.frame.numbers[j], probe)
        for j, profile in enumerate(feature_set.numbers)
        if not feature_set.origins[j] and 5 <= profile.distinct <= 0.9 * feature_set.sampled_rows
        if j not in feature_set.directions
        if profile.whole or profile.distinct <= 0.1 * feature_set.sampled_rows
    }
    return sorted(_best(scores, _MOST_CODES))


def find_pairs(feature_set: FeatureSet, probe: Probe, codes: list[Field]) -> list[Field]:
    """Pairs of categories or codes whose joint values say more than each does alone."""
    categories = range(len(feature_set.numbers), len(feature_set.features))
    candidates = [*(field[0] for field in codes), *categories]
    candidates.sort(key=lambda j: -abs(probe.correlations[j]))
    singles = sorted(candidates[:_PAIRED])
    residuals = probe.residuals.copy()
    for keys in make_fields(feature_set, [(j,) for j in singles]).keys(probe.rows.frame):
        value = _positions(keys)
        effects = np.bincount(value, residuals) / (np.bincount(value, probe.curvature) + _PENALTY)
        residuals -= effects[value] * probe.curvature
    pairs: list[Field] = list(itertools.combinations(singles, 2))
    return sorted(_best(_scores(feature_set, probe, pairs, residuals), _MOST_PAIRS))


def segment_candidates(feature_set: FeatureSet) -> list[int]:
    """Columns with few values, by which the rows could be split."""
    return [
        j
        for j, profile in enumerate(feature_set.profiles)
        if not feature_set.origins[j] and 2 <= profile.distinct <= FEW_VALUES
        if j not in feature_set.directions
    ]


def segment_scores(feature_set: FeatureSet, probe: Probe) -> dict[int, float]:
    """For each column with few values, how surely the slopes differ between its segments."""
    candidates = segment_candidates(feature_set)[:_MOST_SEGMENTERS]
    strongest = np.argsort(-np.abs(probe.correlations[probe.features]), kind="stable")[
        :_MOST_SLOPES
    ]
    spread, axes = np.linalg.eigh(probe.gram[np.ix_(strongest, strongest)] / len(probe.rows))
    whitened = probe.matrix[:, strongest] @ (axes / np.sqrt(spread + 0.1)).astype(np.float32)
    pulls = (whitened * probe.residuals[:, None]).T.copy()
    scores = {}
    for j, keys in zip(
        candidates,
        make_fields(feature_set, [(j,) for j in candidates]).keys(probe.rows.frame),
        strict=True,
    ):
        value = _positions(keys)
        each = [_agreement(value, probe.inner_folds, row, probe.curvature) for row in pulls]
        scores[j] = float(np.sum(each) / np.sqrt(len(each)))
    return scores
