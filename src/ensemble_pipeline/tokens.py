"""Tokens: for each row, a list of any length of hashed words or the like, each with a value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled
from ensemble_pipeline.stored import stored_as

# The bit of a code that marks its token as one by which a text is known again, as a copy is.
TELLING = 2**31
_GIST_SIZE = 3


@compiled
def _gists(starts: Integers, codes: Integers) -> Integers:
    gists = np.zeros(len(starts) - 1, np.uint32)
    for row in range(len(gists)):
        own = codes[starts[row] : starts[row + 1]]
        telling = own[own >= TELLING]
        gists[row] = (np.sort(telling)[:_GIST_SIZE] if len(telling) else own).sum()
    return gists


@compiled
def _gather(starts: Integers, rows: Integers, items: Floats, size: int) -> Floats:
    out, at = np.empty(size, items.dtype), 0
    for row in rows:
        for i in range(starts[row], starts[row + 1]):
            out[at] = items[i]
            at += 1
    return out


@compiled
def _scatter(starts: Integers, items: Floats, targets: Integers, out: Floats) -> None:
    for row, target in enumerate(targets):
        for i in range(starts[row + 1] - starts[row]):
            out[target + i] = items[starts[row] + i]


@compiled
def _dot(starts: Integers, codes: Integers, values: Floats, weights: Floats) -> Floats:
    sums = np.zeros(len(starts) - 1)
    for row in range(len(sums)):
        total = 0.0
        for i in range(starts[row], starts[row + 1]):
            if codes[i] < len(weights):
                total += values[i] * weights[codes[i]]
        sums[row] = total
    return sums


def starts_of(counts: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@stored_as("Tokens")
@dataclass(frozen=True, eq=False)
class Tokens:
    """A sparse matrix by rows. Row i has the entries from `starts[i]` up to `starts[i + 1]`.

    `codes` are uint32, and `values` float32.
    """

    starts: Integers
    codes: Integers
    values: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> Integers:
        return np.diff(self.starts)

    def take(self, rows: Integers) -> "Tokens":
        rows = np.asarray(rows, np.int64)
        starts = starts_of(self.counts[rows])
        codes = _gather(self.starts, rows, self.codes, starts[-1])
        return Tokens(starts, codes, _gather(self.starts, rows, self.values, starts[-1]))

    def with_codes(self, codes: Integers) -> "Tokens":
        return replace(self, codes=codes.astype(np.uint32, copy=False))

    def dot(self, weights: Floats) -> Floats:
        """Each row's sum of values times weights. A code beyond the weights counts for nothing."""
        return _dot(self.starts, self.codes, self.values, weights)

    def gists(self) -> "Tokens":
        """A token for each row from its lowest telling codes (MinHash), which near copies mostly share."""
        codes = _gists(self.starts, self.codes)
        return Tokens(np.arange(len(self) + 1), codes, np.ones(len(self), np.float32))

    def row_keys(self) -> Keys:
        """Equal for rows with the same codes."""
        squares = self.codes.astype(np.uint64) ** np.uint64(2)
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(squares)])
        return np.diff(sums[self.starts])


def no_tokens(rows: int) -> Tokens:
    return Tokens(np.zeros(rows + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32))


def one_below_another(parts: Sequence[Tokens]) -> Tokens:
    return Tokens(
        starts_of(np.concatenate([part.counts for part in parts])),
        np.concatenate([part.codes for part in parts]),
        np.concatenate([part.values for part in parts]),
    )


def side_by_side(parts: Sequence[Tokens]) -> Tokens:
    """Join several lists of the same rows."""
    if len(parts) == 1:
        return parts[0]
    starts = np.sum([part.starts for part in parts], axis=0)
    codes, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    targets = starts[:-1].copy()
    for part in parts:
        _scatter(part.starts, part.codes, targets, codes)
        _scatter(part.starts, part.values, targets, values)
        targets += part.counts
    return Tokens(starts, codes, values)
