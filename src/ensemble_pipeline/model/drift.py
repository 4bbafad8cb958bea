"""Compare new rows with the training summaries that the model carries. No labels are needed."""

from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.features.space import Space
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.names import LIST_MARK
from ensemble_pipeline.stored import stored_as

FEWEST_ROWS = 30
_SHIFTED = 0.25
_BINS = 10


@stored_as("Shift")
@dataclass(frozen=True)
class Shift:
    column: str
    description: str


def _watched(space: Space) -> list[int]:
    """Stored features. Dates always move on, so only their emptiness is watched."""
    return [j for j, origin in enumerate(space.origins) if not origin]


def count_bins(space: Space, frame: Frame) -> Floats:
    """Counts over the bins of all watched features, end to end. Those of two frames add up."""
    return np.concatenate([
        np.bincount(space.profiles[j].bins(space.values(frame, j)), minlength=len(space.profiles[j].shares))
        for j in _watched(space)
    ])  # fmt: skip


def _stability_index(expected: Floats, counts: Floats) -> float:
    """The population stability index over some ten bins of equal share, and the rest and the empty."""
    merged = (np.cumsum(expected) - expected / 2) * _BINS // 1
    merged[-2:] = _BINS + 1, _BINS + 2
    before, now = (np.bincount(merged.astype(int), part) for part in (expected, counts))
    before, now = before + 0.5 / now.sum(), (now + 0.5) / now.sum()
    return float((now - before) @ np.log(now / before))


def find_shifts(space: Space, counts: Floats) -> list[Shift]:
    shifts: dict[str, Shift] = {}
    kinds, start = {column.name: column.kind for column in space.schema.used}, 0
    for j in _watched(space):
        expected, name = space.profiles[j].shares, space.features[j].columns[0]
        own, start = counts[start : start + len(expected)], start + len(expected)
        if (rows := own.sum()) < FEWEST_ROWS:
            return []
        column, empty = name.partition(LIST_MARK)[0], own[-1] / rows
        # Chance alone gives an index of about bins / rows, on either side.
        threshold = _SHIFTED + 4 * _BINS * (1 / rows + 1 / space.sampled_rows)
        if empty - expected[-1] > 0.1 + 2 / rows**0.5 or (
            empty == 1 and expected[-1] ** rows < 1e-6
        ):
            found = f"is empty in {empty:.0%} of rows, against {expected[-1]:.0%} in training"
            shifts[column] = Shift(column, found)
        elif kinds[name] != "date" and (index := _stability_index(expected, own)) > threshold:
            shifts.setdefault(column, Shift(column, f"has shifted (stability index {index:.2f})"))
    return list(shifts.values())
