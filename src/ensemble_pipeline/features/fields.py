"""Fields: one or more features taken together as a single category."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.hashing import mix, number_keys, text_keys
from ensemble_pipeline.schema.names import fold_name
from ensemble_pipeline.stored import stored_as

Field = tuple[int, ...]
_NO_FEATURE = -1
_BLOCK_ROWS = 256


@compiled
def _keys(numbers: Floats, keys: Keys, parts: Integers, salts: Keys, edges: Floats) -> Keys:
    out = np.empty((len(parts), numbers.shape[1]), np.uint64)
    for j in range(len(parts)):
        out[j] = salts[j]
        for feature in parts[j]:
            if feature == _NO_FEATURE:
                continue
            if feature >= len(numbers):
                own = keys[feature - len(numbers)]
            elif j >= len(edges):
                own = number_keys(numbers[feature])
            else:
                own = np.zeros(numbers.shape[1], np.uint64)
                for row, value in enumerate(numbers[feature]):
                    below = 1
                    for k in range(edges.shape[1]):
                        below += value > edges[j, k]
                    own[row] = 0 if np.isnan(value) else below
            for row in range(len(own)):
                out[j, row] = mix(out[j, row] + own[row])
    return out


@compiled
def _slots(keys: Keys, buckets: int) -> Integers:
    slots = np.empty((keys.shape[1], keys.shape[0]), np.int32)
    for start in range(0, len(slots), _BLOCK_ROWS):
        for j in range(len(keys)):
            for row in range(start, min(start + _BLOCK_ROWS, len(slots))):
                slots[row, j] = (keys[j, row] >> np.uint64(32)) % np.uint64(buckets)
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
        return _keys(frame.numbers, frame.keys, self.parts, self.salts, self.edges)

    def slots(self, frame: Frame, buckets: int) -> Integers:
        """Of the shape (rows, fields): the `h(v) mod d` of the click paper's Algorithm 1."""
        return _slots(self.keys(frame), buckets)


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
