"""Clip, centre and scale numbers by their profiles."""

from collections.abc import Iterable

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled, inlined
from ensemble_pipeline.features.profile import LARGEST, NumberProfile


def scaling_of(profiles: Iterable[NumberProfile], *, scaled: bool) -> Floats:
    """For each number: the bounds, the centre, the scale, and what stands for an empty cell."""
    raw = (-LARGEST, LARGEST, 0, 1, np.nan)
    rows = [(p.low, p.high, p.centre, p.scale, 0) if scaled else raw for p in profiles]
    return np.array(rows, np.float64).reshape(-1, 5)


@inlined
def scale_one(
    value: float, low: float, high: float, centre: float, size: float, empty: float
) -> float:
    return empty if np.isnan(value) else (min(max(value, low), high) - centre) / size


@compiled
def scale(numbers: Floats, picks: Integers, scaling: Floats) -> Floats:
    """Some of the numbers, from the shape (features, rows) to (rows, picks)."""
    out = np.empty((numbers.shape[1], len(picks)), np.float32)
    for j, feature in enumerate(picks):
        low, high, centre, size, empty = scaling[j]
        for row in range(len(out)):
            out[row, j] = scale_one(numbers[feature, row], low, high, centre, size, empty)
    return out
