"""Rows as arrays. Each feature is one contiguous row of a matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys, Mask
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.tokens import Tokens, one_below_another


@stored_as("Items")
@dataclass(frozen=True, eq=False)
class Items:
    """The keys in a column of lists, each with the row that it came from."""

    rows: Integers
    keys: Keys


@stored_as("Frame")
@dataclass(frozen=True, eq=False)
class Frame:
    """The values of some rows. NaN and the key 0 mean empty.

    numbers, keys: of the shape (features, rows).
    lists, texts: what only transforms read. `texts` has the cells of a column under its name.
    tokens: under a feature's number, its tokens.
    """

    numbers: Floats
    keys: Keys
    lists: tuple[Items, ...] = ()
    texts: dict[str, list[str]] = field(default_factory=dict)
    tokens: dict[int, Tokens] = field(default_factory=dict)
    # Encodings that several sub-models share are computed once for each frame.
    shared: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])

    def take(self, positions: Integers) -> "Frame":
        """Select rows, once the transforms have read the lists and texts."""
        tokens = {feature: own.take(positions) for feature, own in self.tokens.items()}
        numbers, keys = self.numbers.take(positions, axis=1), self.keys.take(positions, axis=1)
        return Frame(numbers, keys, tokens=tokens)


def join_frames(frames: Sequence[Frame]) -> Frame:
    starts = np.cumsum([0, *map(len, frames)])
    lists = tuple(
        Items(
            np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.keys for part in parts]),
        )
        for parts in zip(*(frame.lists for frame in frames), strict=True)
    )
    return Frame(
        np.hstack([frame.numbers for frame in frames]),
        np.hstack([frame.keys for frame in frames]),
        lists,
        {name: [cell for f in frames for cell in f.texts[name]] for name in frames[0].texts},
        {j: one_below_another([frame.tokens[j] for frame in frames]) for j in frames[0].tokens},
    )


@stored_as("Rows")
@dataclass(frozen=True, eq=False)
class Rows:
    """Labelled rows. `number` counts from the start of the table, and is the group by default."""

    frame: Frame
    number: Keys
    label: Floats
    weight: Floats
    group: Keys
    time: Floats

    def __len__(self) -> int:
        return len(self.number)

    def take(self, positions: Integers) -> "Rows":
        roles = (getattr(self, role)[positions] for role in _ROLES)
        return Rows(self.frame.take(positions), *roles)

    def where(self, mask: Mask) -> "Rows":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def in_slices(self, size: int) -> Iterator["Rows"]:
        """All the rows, so many at a time."""
        if len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            yield self.take(np.arange(start, min(start + size, len(self))))

    def thinned(self, most: int) -> "Rows":
        """At most so many rows, evenly spaced."""
        return self if len(self) <= most else self.take(evenly(len(self), most))


_ROLES = [role.name for role in fields(Rows)[1:]]


def evenly(total: int, most: int) -> Integers:
    """Positions spread over the whole range, by a step that no period in the rows can match."""
    if total <= most:
        return np.arange(total)
    edges = np.arange(most + 1) * total // most
    return edges[:-1] + (np.arange(most) * 0.6180339887 % 1 * np.diff(edges)).astype(np.int64)


def join_rows(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    roles = (np.concatenate([getattr(part, role) for part in parts]) for role in _ROLES)
    return Rows(join_frames([part.frame for part in parts]), *roles)
