"""The validation schemes. Only row numbers, roles and the seed decide which rows are held out.

The words given to `uniform` seed its draws, so changing one changes the results.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ensemble_pipeline.arrays import Integers, Mask
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.parts import Block, Table

NO_FOLD = -1
# With time and groups, one in so many groups may be held out, and the others are learned from.
GROUP_SETS = 3
_STOPPING_SHARE = 0.2
_SECTION_ENDS = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scheme(ABC):
    """A rule for the rows that each of `count` folds learns from, and those that it holds out.

    The fold numbered `count` holds nothing out: it is the refit on all rows. `scored_share` of the
    held-out rows are scored, which is less than all if they are too many.
    """

    may_lose_a_class: ClassVar[bool] = True

    seed: int
    count: int = 1
    grouped: bool = False
    timed: bool = False
    large: bool = False
    scored_share: float = 1

    @abstractmethod
    def _fold_of(self, rows: Rows) -> Integers:
        """The fold that holds each row out, or `NO_FOLD`."""

    def _trains(self, rows: Rows, fold: int) -> Mask:
        return self._fold_of(rows) != fold

    def _named(self, name: str) -> str:
        return f"{self.count} {name} folds" if self.count > 1 else f"one {name} split"

    def trains(self, rows: Rows, fold: int) -> Mask:
        return np.ones(len(rows), bool) if fold == self.count else self._trains(rows, fold)

    def held_out_in(self, rows: Rows) -> Integers:
        """The fold that holds each row out and scores it, or `NO_FOLD`."""
        fold = self._fold_of(rows)
        if self.scored_share == 1:
            return fold
        scored = uniform(rows.number, "judged", self.seed) < self.scored_share
        return np.where(scored, fold, NO_FOLD)

    def held_out_blocks(self, table: Table) -> list[Block]:
        """The blocks in which held-out rows can lie."""
        return table.blocks()

    def stopping_split(self, rows: Rows) -> tuple[Mask, Mask]:
        """Split training rows into those to fit on and those to stop on, by the same principles."""
        if not self.timed:
            stops = uniform(rows.group, "stopping", self.seed) < _STOPPING_SHARE
            return ~stops, stops
        past = rows.time < np.quantile(rows.time, 1 - _STOPPING_SHARE, method="higher")
        return past, ~past & ~np.isin(rows.group, rows.group[past])

    def deal(self, rows: Rows, count: int) -> Integers:
        """Deal a fold's held-out rows into so many sets: whole groups, or else stretches of time."""
        by_time = self.timed and not self.grouped
        units = rows.time if by_time else uniform(rows.group, "parts", self.seed)
        distinct, unit = np.unique(units, return_inverse=True)
        if len(distinct) == 1:
            units = uniform(rows.number, "parts", self.seed)
            distinct, unit = np.unique(units, return_inverse=True)
        return unit * count // len(distinct) if by_time else unit % count

    def sections(self, rows: Rows) -> Integers:
        """Number the held-out rows by the sections over which the combiner is itself validated."""
        if self.count > 1:
            return self.held_out_in(rows)
        if self.timed:
            return np.searchsorted(np.quantile(rows.time, _SECTION_ENDS), rows.time, "right")
        count = len(_SECTION_ENDS) + 1
        return (uniform(rows.group, "blocks", self.seed) * count).astype(np.int64)


@stored_as("DealtFolds")
@dataclass(frozen=True, eq=False)
class DealtFolds(Scheme):
    """Stratified folds of rows or of whole groups. `assigned` has the fold of each row number."""

    assigned: Integers

    def _fold_of(self, rows: Rows) -> Integers:
        return self.assigned[rows.number]

    def __str__(self) -> str:
        return self._named("grouped" if self.grouped else "stratified")


@stored_as("ForwardFolds")
@dataclass(frozen=True, eq=False)
class ForwardFolds(Scheme):
    """Each fold learns from the rows before its cut in time, and holds out those up to the next."""

    cuts: tuple[float, ...]

    def _set_aside(self, rows: Rows, fold: int | Integers) -> Mask:
        group_set = (uniform(rows.group, "aside", self.seed) * GROUP_SETS).astype(int)
        return group_set == fold % GROUP_SETS

    def _fold_of(self, rows: Rows) -> Integers:
        fold = np.searchsorted(self.cuts, rows.time, "right") - 1
        return np.where(self._set_aside(rows, fold), fold, NO_FOLD) if self.grouped else fold

    def _trains(self, rows: Rows, fold: int) -> Mask:
        past = rows.time < self.cuts[fold]
        return past & ~self._set_aside(rows, fold) if self.grouped else past

    def __str__(self) -> str:
        return self._named("forward-in-time")


@stored_as("GivenRows")
@dataclass(frozen=True, eq=False)
class GivenRows(Scheme):
    """Holds out the validation rows that the user gave, which are numbered from `first`."""

    first: int

    def _fold_of(self, rows: Rows) -> Integers:
        return np.where(rows.number >= self.first, 0, NO_FOLD)

    def held_out_blocks(self, table: Table) -> list[Block]:
        return table.blocks(self.first)

    def __str__(self) -> str:
        return "the given validation rows"


@stored_as("GroupedSplit")
@dataclass(frozen=True, eq=False)
class GroupedSplit(Scheme):
    """Holds out a `share` of a large table's groups."""

    share: float

    def _fold_of(self, rows: Rows) -> Integers:
        return np.where(uniform(rows.group, "held out", self.seed) <= self.share, 0, NO_FOLD)

    def __str__(self) -> str:
        return self._named("grouped")


@stored_as("RandomSplit")
@dataclass(frozen=True, eq=False)
class RandomSplit(Scheme):
    """Holds out a `share` of every `stride`-th block of a large table, so that few need be read."""

    may_lose_a_class = False

    share: float
    stride: int = 1
    block_rows: int = 1

    def _fold_of(self, rows: Rows) -> Integers:
        drawn = uniform(rows.group, "held out", self.seed) <= self.share
        return np.where(drawn & (rows.number // self.block_rows % self.stride == 0), 0, NO_FOLD)

    def held_out_blocks(self, table: Table) -> list[Block]:
        return table.blocks()[:: self.stride]

    def __str__(self) -> str:
        return self._named("random")
