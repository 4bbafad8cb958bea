"""Arithmetic features: the sums, differences, products and ratios that explain a model's residuals.

A formula joins two operands. Each is a number feature or an earlier formula, so a second round can
find a sum of three or four.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.features.profile import LARGEST
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.stored import stored_as

SIGNS = "+-*/"
_PLUS, _MINUS, _TIMES, _OVER = range(len(SIGNS))
_EDGES = 16
_GLANCED_ROWS = 128
# Added to a bin's curvature, so that a few rows cannot make a formula look good.
_DAMPING = 2.0
# How many of a round's best formulas are judged again as others are chosen.
_SHORTLIST = 200
# The first round chooses a formula for each operand, within these bounds. The second adds a third.
_CHOSEN = (9, 36)
_BUILT_ON = 6
# A chosen formula takes this share of what it explains out of the residuals.
_STEP = 0.5


@compiled
def _compute(sign: int, left: Floats, right: Floats, out: Floats) -> None:
    """A result that is no ordinary number, such as a ratio to zero, is empty."""
    for row in range(len(out)):
        if sign == _PLUS:
            value = left[row] + right[row]
        elif sign == _MINUS:
            value = left[row] - right[row]
        elif sign == _TIMES:
            value = left[row] * right[row]
        else:
            value = left[row] / right[row]
        out[row] = value if abs(value) < LARGEST else np.nan


@compiled
def _compute_all(numbers: Floats, formulas: Integers) -> Floats:
    out, count = np.empty((len(formulas), numbers.shape[1])), len(numbers)
    for i, (sign, left, right) in enumerate(formulas):
        first = numbers[left] if left < count else out[left - count]
        second = numbers[right] if right < count else out[right - count]
        _compute(sign, first, second, out[i])
    return out


@stored_as("Arithmetic")
@dataclass(frozen=True, eq=False)
class Arithmetic:
    """Formulas, each as (its sign, its left operand, its right operand).

    Operands are numbered: the number features, and then the formulas.
    """

    formulas: Integers

    def numbers(self, frame: Frame) -> Floats:
        return _compute_all(frame.numbers, self.formulas)

    def written(self, names: Sequence[str]) -> list[str]:
        """Each formula as text, from the names of the number features."""
        operands, formulas = list(names), []
        for sign, left, right in self.formulas:
            formulas.append(f"{operands[left]} {SIGNS[sign]} {operands[right]}")
            operands.append(f"({formulas[-1]})")
        return formulas

    def sources(self, count: int) -> list[tuple[int, ...]]:
        """For each formula, the features that it reads, of `count` number features."""
        sources: list[tuple[int, ...]] = [(j,) for j in range(count)]
        for _, left, right in self.formulas:
            sources.append(tuple(sorted({*sources[left], *sources[right]})))
        return sources[count:]


@compiled
def _bin(values: Floats, bins: Integers) -> None:
    """Cut at quantiles. A value that equals an edge, as a frequent zero does, has a bin of its own."""
    glanced = values[:: max(1, len(values) // _GLANCED_ROWS)]
    known = np.sort(glanced[~np.isnan(glanced)])
    bins[:] = 0
    for edge in range(_EDGES if len(known) else 0):
        at = known[(2 * edge + 1) * len(known) // (2 * _EDGES)]
        for row in range(len(values)):
            bins[row] += np.uint8(values[row] > at) + np.uint8(values[row] >= at)
    for row in range(len(values)):
        bins[row] = 2 * _EDGES + 1 if np.isnan(values[row]) else bins[row]


@compiled
def _gain(bins: Integers, residuals: Floats, curvature: Floats) -> float:
    """What a value for each bin would gain beyond chance, in standard deviations of chance."""
    sums, information = np.zeros(2 * _EDGES + 2), np.zeros(2 * _EDGES + 2)
    squares = np.zeros(2 * _EDGES + 2)
    for row, own in enumerate(bins):
        sums[own] += residuals[row]
        squares[own] += residuals[row] * residuals[row]
        information[own] += curvature[row]
    return ((sums**2 - squares) / (information + _DAMPING)).sum() / np.sqrt(2 * _EDGES)


@compiled
def _gains(operands: Floats, formulas: Integers, residuals: Floats, curvature: Floats) -> Floats:
    values, bins = np.empty(len(residuals), np.float32), np.empty(len(residuals), np.uint8)
    gains = np.empty(len(formulas))
    for i, (sign, left, right) in enumerate(formulas):
        _compute(sign, operands[left], operands[right], values)
        _bin(values, bins)
        gains[i] = _gain(bins, residuals, curvature)
    return gains


def _choose(
    operands: Floats, candidates: Integers, most: int, residuals: Floats, curvature: Floats
) -> Integers:
    """The best candidates, one after another. What each explains is taken out of `residuals`."""
    gains = _gains(operands, candidates, residuals, curvature)
    shortlist = np.argsort(-gains, kind="stable")[:_SHORTLIST]
    candidates, gains = candidates[shortlist], gains[shortlist]
    bins = np.empty((len(candidates), len(residuals)), np.uint8)
    for own, values in zip(bins, _compute_all(operands, candidates), strict=True):
        _bin(values.astype(np.float32), own)
    chosen: list[int] = []
    while len(chosen) < min(most, len(candidates)):
        # Gains mostly fall as the residuals shrink, so only the leader's is brought up to date.
        best = int(np.argmax(gains))
        gains[best] = _gain(bins[best], residuals, curvature)
        if gains[best] < gains.max():
            continue
        chosen.append(best)
        gains[best] = -np.inf
        effects = np.bincount(bins[best], residuals) / (
            np.bincount(bins[best], curvature) + _DAMPING
        )
        residuals -= _STEP * effects[bins[best]] * curvature
    return candidates[chosen]


def _with_every_sign(pairs: list[tuple[int, int]]) -> Integers:
    formulas = [(sign, left, right) for left, right in pairs for sign in range(len(SIGNS))]
    return np.array(formulas, np.int64).reshape(-1, 3)


def can_be_operands(feature_set: FeatureSet) -> list[int]:
    """The numbers that are more than flags, and not monotone."""
    return [
        j
        for j, profile in enumerate(feature_set.numbers)
        if profile.distinct > 2 and j not in feature_set.directions
    ]


def find_arithmetic(
    numbers: Floats, among: list[int], residuals: Floats, curvature: Floats
) -> Arithmetic:
    """Search the pairs `among` the numbers, and then join the best formulas with more operands."""
    residuals = residuals.astype(np.float64)
    most = int(np.clip(len(among), *_CHOSEN))
    pairs = list(itertools.combinations(among, 2))
    first = _choose(numbers, _with_every_sign(pairs), most, residuals.copy(), curvature)
    best = list(range(len(numbers), len(numbers) + min(_BUILT_ON, len(first))))
    pairs = [*itertools.product(best, among), *itertools.combinations(best, 2)]
    operands = np.vstack([numbers, _compute_all(numbers, first)])
    second = _choose(operands, _with_every_sign(pairs), most // 3, residuals, curvature)
    return Arithmetic(np.vstack([first, second]))
