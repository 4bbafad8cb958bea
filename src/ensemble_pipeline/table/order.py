"""Notice that a table's rows are in some order, so that a block of them is no fair sample."""

from collections.abc import Iterator

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.schema.frame import Frame, evenly

_BINS = 16
_EDGE_ROWS = 2000
_FEWEST_EXPECTED = 5
_STANDARD_ERRORS = 7


def _bins(frame: Frame) -> Iterator[Integers]:
    """For each feature, every row's bin: by size for a number, and by hash for a category."""
    few = evenly(len(frame), _EDGE_ROWS)
    for values in frame.numbers:
        edges = np.sort(values[few])[np.arange(1, _BINS) * len(few) // _BINS]
        yield np.where(np.isnan(values), _BINS, np.searchsorted(edges, values))
    for keys in frame.keys:
        yield (keys % np.uint64(_BINS + 1)).astype(np.int64)


def _uneven(counts: Floats) -> bool:
    """Pearson's chi-squared test, on the counts of each bin in each block."""
    counts = counts[:, counts.mean(axis=0) >= _FEWEST_EXPECTED]
    counts = counts[counts.any(axis=1)]
    if min(counts.shape) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    statistic = ((counts - expected) ** 2 / expected).sum()
    return bool(statistic > freedom + _STANDARD_ERRORS * np.sqrt(2 * freedom))


def blocks_differ(sample: Frame, block: Integers) -> bool:
    """Whether some feature's values depend on the `block` that a row came from."""
    distinct, block = np.unique(block, return_inverse=True)
    shape = (len(distinct), _BINS + 1)
    return any(
        _uneven(np.bincount(block * shape[1] + bins, minlength=np.prod(shape)).reshape(shape))
        for bins in _bins(sample)
    )


def is_heaped(rates: Floats, sizes: Integers) -> bool:
    """Whether the rarer class is heaped up in some block. `rates` has each block's share of positives."""
    rates = rates if np.average(rates, weights=sizes) < 0.5 else 1 - rates
    mean = np.average(rates, weights=sizes)
    return bool((rates > min(1.5 * mean, mean + 0.1) + 5 * np.sqrt(mean / sizes)).any())
