"""Fields: one or more features taken together as a single category."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled, compiled_in_place
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.hashing import mix, number_keys, text_keys
from ensemble_pipeline.schema.names import fold_name
from ensemble_pipeline.stored import stored_as

Field = tuple[int, ...]
_NO_FEATURE = -1
_BLOCK_ROWS = 500
_U = np.uint64


@compiled_in_place
def _bins(values: Floats, edges: Floats, out: Keys) -> None:
    """An empty value has the bin 0. Edge by edge, so that the processor takes many rows at once."""
    for row in range(len(values)):
        out[row] = values[row] == values[row]
    for edge in edges:
        for row in range(len(values)):
            out[row] += _U(values[row] > edge)


@compiled_in_place
def _mix_in(own: Keys, out: Keys) -> None:
    for row in range(len(own)):
        out[row] = mix(out[row] + own[row])


@compiled
def _key_block(
    numbers: Floats, keys: Keys, parts: Integers, salts: Keys, edges: Floats, start: int, out: Keys
) -> None:
    """Write the keys of the rows from `start` on, as far as `out` has room."""
    stop = min(start + out.shape[1], numbers.shape[1])
    bins = np.empty(stop - start, np.uint64)
    for j in range(len(parts)):
        field = out[j]
        field[:] = salts[j]
        for feature in parts[j]:
            if feature == _NO_FEATURE:
                continue
            if feature >= len(numbers):
                _mix_in(keys[feature - len(numbers)][start:stop], field)
            elif j >= len(edges):
                _mix_in(number_keys(numbers[feature][start:stop]), field)
            else:
                _bins(numbers[feature][start:stop], edges[j], bins)
                _mix_in(bins, field)


@compiled
def _slots(
    numbers: Floats, keys: Keys, parts: Integers, salts: Keys, edges: Floats, buckets: int
) -> Integers:
    rows = numbers.shape[1]
    slots = np.empty((rows, len(parts)), np.int32)
    block = np.empty((len(parts), min(rows, _BLOCK_ROWS)), np.uint64)  # It stays in the cache.
    for start in range(0, rows, _BLOCK_ROWS):
        _key_block(numbers, keys, parts, salts, edges, start, block)
        for row in range(min(_BLOCK_ROWS, rows - start)):
            own = slots[start + row]
            for j in range(len(own)):
                own[j] = block[j, row] >> _U(32)
    codes = slots.reshape(-1).view(np.uint32)
    if buckets & (buckets - 1):
        codes %= np.uint32(buckets)
    else:
        codes &= np.uint32(buckets - 1)
    return slots


@stored_as("Fields")
@dataclass(frozen=True, eq=False)
class Fields:
    """Gives each row a key in each of some fields, whose features are listed in `parts`.

    The first fields, one for each row of `edges`, are binned numbers. Other numbers are codes.
    """

    parts: Integers
    salts: Keys
    edges: Floats

    def __len__(self) -> int:
        return len(self.parts)

    def keys(self, frame: Frame) -> Keys:
        """Of the shape (fields, rows)."""
        keys = np.empty((len(self), len(frame)), np.uint64)
        _key_block(frame.numbers, frame.keys, self.parts, self.salts, self.edges, 0, keys)
        return keys

    def slots(self, frame: Frame, buckets: int) -> Integers:
        """Of the shape (rows, fields): the `h(v) mod d` of the click paper's Algorithm 1."""
        return _slots(frame.numbers, frame.keys, self.parts, self.salts, self.edges, buckets)


def name_keys(names: Sequence[str]) -> Keys:
    """Salts that ignore letter case, except to tell `Age` from `age`."""
    folded = [fold_name(name) for name in names]
    distinct = folded if len(set(folded)) == len(folded) else names
    return text_keys(pa.array([f"<{name}>" for name in distinct], pa.string()))


def make_fields(
    feature_set: FeatureSet,
    fields: Sequence[Field],
    binned: Sequence[int] = (),
    bins: int = 0,
    *,
    named: bool = True,
) -> Fields:
    edges = np.full((len(binned), bins), np.inf)
    for j, feature in enumerate(binned):
        own = feature_set.numbers[feature].edges
        if len(own) > bins:
            own = own[:: math.ceil(len(own) / bins)]
        edges[j, : len(own)] = own
    fields = [*((feature,) for feature in binned), *fields]
    names = ["&".join(feature_set.features[j].name for j in field) for field in fields]
    for j in range(len(binned)):
        names[j] += " bin"
    salts = name_keys(names)
    if not named:
        salts[len(binned) :] = 0
    parts = np.full((len(fields), max([2, *map(len, fields)])), _NO_FEATURE, np.int64)
    for j, field in enumerate(fields):
        parts[j, : len(field)] = field
    return Fields(parts, salts, edges)
