"""Compare new rows with the training summaries that the model carries. No labels are needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.text import TEXT
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.names import whole_column
from ensemble_pipeline.stored import stored_as

FEWEST_ROWS = 30
_SHIFTED = 0.25
_BINS = 10
_MORE_EMPTY = 0.1
_UNLIKELY = 1e-6


@stored_as("Shift")
@dataclass(frozen=True)
class Shift:
    column: str
    description: str


def _watched(feature_set: FeatureSet) -> list[int]:
    """Stored features, and the length of texts. Of dates, which always move on, only emptiness counts."""
    return [
        j
        for j, origin in enumerate(feature_set.origins)
        if origin in ("", TEXT.name) and j not in feature_set.token_counts
    ]


def count_bins(feature_set: FeatureSet, frame: Frame) -> Floats:
    """Counts over the bins of all watched features, end to end. Those of two frames add up."""
    counts = [np.zeros(0, np.int64)]
    for j in _watched(feature_set):
        profile = feature_set.profiles[j]
        bins = profile.bins(feature_set.values(frame, j))
        counts.append(np.bincount(bins, minlength=len(profile.shares)))
    return np.concatenate(counts)


def _by_feature(feature_set: FeatureSet, counts: Floats) -> Iterator[tuple[int, Floats]]:
    start = 0
    for j in _watched(feature_set):
        stop = start + len(feature_set.profiles[j].shares)
        yield j, counts[start:stop]
        start = stop


def blended(feature_set: FeatureSet, counts: Floats, share: float) -> FeatureSet:
    """With histograms in which the counted rows have this share."""
    profiles: list[Any] = list(feature_set.profiles)
    for j, own in _by_feature(feature_set, counts):
        shares = (1 - share) * profiles[j].shares + share * own / own.sum()
        profiles[j] = replace(profiles[j], shares=shares)
    split = len(feature_set.numbers)
    return replace(feature_set, numbers=tuple(profiles[:split]), categories=tuple(profiles[split:]))


def _stability_index(expected: Floats, counts: Floats) -> float:
    """The population stability index over some ten bins of equal share, and the rest and the empty."""
    merged = (np.cumsum(expected) - expected / 2) * _BINS // 1
    merged[-2:] = _BINS + 1, _BINS + 2
    before, now = (np.bincount(merged.astype(int), part) for part in (expected, counts))
    before, now = before + 0.5 / now.sum(), (now + 0.5) / now.sum()
    return float((now - before) @ np.log(now / before))


def find_shifts(feature_set: FeatureSet, counts: Floats) -> list[Shift]:
    shifts: dict[str, Shift] = {}
    kinds = {column.name: column.kind for column in feature_set.schema.used}
    for j, own in _by_feature(feature_set, counts):
        expected, name = feature_set.profiles[j].shares, feature_set.features[j].columns[0]
        if (rows := own.sum()) < FEWEST_ROWS:
            return []
        column, empty = whole_column(name), own[-1] / rows
        # Chance alone gives an index of about bins / rows, on either side.
        threshold = _SHIFTED + 4 * _BINS * (1 / rows + 1 / feature_set.sampled_rows)
        more_empty = empty - expected[-1] > _MORE_EMPTY + 2 / rows**0.5
        all_empty = empty == 1 and expected[-1] ** rows < _UNLIKELY
        if more_empty or all_empty:
            found = f"is empty in {empty:.0%} of rows, against {expected[-1]:.0%} in training"
            shifts[column] = Shift(column, found)
        elif kinds[name] != "date" and (index := _stability_index(expected, own)) > threshold:
            shifts.setdefault(column, Shift(column, f"has shifted (stability index {index:.2f})"))
    return list(shifts.values())
