"""Small summaries of each feature, made without labels. They drive encodings and the drift check."""

from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.stored import stored_as

MOST_BINS = 64
MOST_KEYS = 64
TYPICAL = 64
LARGEST = 1e30
# An outlier lies so many times the range of the inner values beyond them.
_FAR_OUT = 100


@stored_as("NumberProfile")
@dataclass(frozen=True, eq=False)
class NumberProfile:
    """A summary of a number feature, with the `shares` of its bins and last of empty cells.

    A value falls in the bin that counts the `edges` below it.
    """

    edges: Floats
    shares: Floats
    typical: Floats
    low: float
    high: float
    centre: float
    scale: float
    distinct: int
    whole: bool

    def bins(self, values: Floats) -> Integers:
        return _bins(self.edges, values)


@stored_as("CategoryProfile")
@dataclass(frozen=True, eq=False)
class CategoryProfile:
    """A summary of a category: its commonest `keys`, and the `shares` of each, the rest and the empty."""

    keys: Keys
    shares: Floats
    typical: Keys
    distinct: int

    def bins(self, keys: Keys) -> Integers:
        return _key_bins(self.keys, keys)


def _bins(edges: Floats, values: Floats) -> Integers:
    return np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))


def _key_bins(common: Keys, keys: Keys) -> Integers:
    bins = np.where(keys == EMPTY, len(common) + 1, len(common))
    for position, key in enumerate(common):
        bins[keys == key] = position
    return bins


def _typical(ordered: np.ndarray) -> np.ndarray:
    """The middles of equal shares of the rows, which explanations put in place of a row's own value."""
    return ordered[(2 * np.arange(TYPICAL) + 1) * len(ordered) // (2 * TYPICAL)]


def _edges(distinct: Floats, counts: Integers) -> Floats:
    """Midpoints between distinct values, which cut the rows into bins of about equal size."""
    chosen = np.arange(len(distinct))
    if len(distinct) > MOST_BINS:
        # A value that fills many bins, such as a zero, takes one, and leaves the rest to others.
        mass = np.cumsum(np.minimum(counts, max(counts.sum() // MOST_BINS, 1)))
        chosen = np.unique(np.searchsorted(mass, mass[-1] * np.arange(1, MOST_BINS) / MOST_BINS))
    chosen = chosen[chosen < len(distinct) - 1]
    return (distinct[chosen] + distinct[chosen + 1]) / 2


def _bounds(ordered: Floats, distinct: Floats) -> tuple[float, float]:
    """The range for scaling: without the extremes, and any far outliers however many they are."""
    trim = max(len(ordered) // 1000, min(2, len(ordered) // 10))
    low, high = ordered[trim], ordered[-1 - trim]
    if low == high:
        low, high = ordered[0], ordered[-1]
    inner_low, inner_high = distinct[len(distinct) // 10], distinct[(len(distinct) - 1) * 9 // 10]
    if reach := _FAR_OUT * (inner_high - inner_low):
        low, high = max(low, inner_low - reach), min(high, inner_high + reach)
    return low, high


def profile_numbers(values: Floats) -> NumberProfile:
    ordered = np.sort(values)
    empty = int(np.isnan(ordered).sum())
    known = np.clip(ordered[: len(ordered) - empty], -LARGEST, LARGEST)
    known = known if len(known) else np.zeros(1)
    starts = np.flatnonzero(np.r_[True, known[1:] != known[:-1]])
    distinct, counts = known[starts], np.diff(starts, append=len(known))
    edges = _edges(distinct, counts)
    low, high = _bounds(known, distinct)
    clipped = np.clip(known, low, high)
    in_bins = np.diff(np.searchsorted(known, edges, "right"), prepend=0, append=len(known))
    return NumberProfile(
        edges=edges,
        shares=np.r_[in_bins * (empty < len(values)), empty] / len(values),
        typical=_typical(ordered),
        low=float(low),
        high=float(high),
        centre=float(clipped.mean()),
        scale=float(max(clipped.std(), (high - low) / 12) or 1),
        distinct=len(distinct),
        whole=bool((distinct == np.floor(distinct)).all()),
    )


def profile_categories(keys: Keys) -> CategoryProfile:
    distinct, counts = np.unique(keys[keys != EMPTY], return_counts=True)
    top = np.argsort(-counts, kind="stable")[:MOST_KEYS]
    rest, empty = counts.sum() - counts[top].sum(), len(keys) - counts.sum()
    shares = np.r_[counts[top], rest, empty] / len(keys)
    return CategoryProfile(distinct[top], shares, _typical(np.sort(keys)), len(distinct))
