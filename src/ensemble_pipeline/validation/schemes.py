"""Which rows each fold trains on and is judged on. Only row numbers, roles and the seed decide."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ensemble_pipeline.arrays import Integers, Mask
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stored import stored_as

_FIRST_PAST = 0.4
_STOPPING_SHARE = 0.2


@stored_as("Scheme")
@dataclass(frozen=True, eq=False)
class Scheme:
    """One of four rules marks the held-out rows: `assigned`, `first_given`, `cuts` or `share`.

    `share` applies within every `stride`-th block of rows, so that few blocks need be read.
    `judged` is the share of held-out rows that are scored, if they are too many.
    The fold numbered `count` holds nothing out: it is the refit on all rows.
    """

    kind: Literal["stratified", "grouped", "forward", "given", "random"]
    count: int
    seed: int
    grouped: bool
    large: bool = False
    assigned: Integers | None = None
    first_given: int = 0
    cuts: tuple[float, ...] = ()
    share: float = 0
    stride: int = 1
    block_rows: int = 1
    judged: float = 1
    timed: bool = False

    def _set_aside(self, rows: Rows, fold: int | Integers) -> Mask:
        """With time and groups, a third of the groups may be judged and the others learned from."""
        return (uniform(rows.group, "aside", self.seed) * 3).astype(int) == fold % 3

    def _fold_of(self, rows: Rows) -> Integers:
        if self.assigned is not None:
            return self.assigned[rows.number]
        if self.kind == "given":
            return np.where(rows.number >= self.first_given, 0, -1)
        if self.kind == "forward":
            fold = np.searchsorted(self.cuts, rows.time, "right") - 1
            return np.where(self._set_aside(rows, fold), fold, -1) if self.grouped else fold
        chosen = uniform(rows.group, "held out", self.seed) <= self.share
        return np.where(chosen & (rows.number // self.block_rows % self.stride == 0), 0, -1)

    def judged_in(self, rows: Rows) -> Integers:
        """The fold that each row judges, or -1."""
        fold = self._fold_of(rows)
        if self.judged < 1:
            return np.where(uniform(rows.number, "judged", self.seed) < self.judged, fold, -1)
        return fold

    def trains(self, rows: Rows, fold: int) -> Mask:
        if fold == self.count:
            return np.ones(len(rows), bool)
        if self.kind != "forward":
            return self._fold_of(rows) != fold
        past = rows.time < self.cuts[fold]
        return past & ~self._set_aside(rows, fold) if self.grouped else past

    def inner(self, rows: Rows) -> tuple[Mask, Mask]:
        """Part training rows into those to fit on and those to stop on, by the same principles."""
        if not self.timed:
            stops = uniform(rows.group, "stopping", self.seed) < _STOPPING_SHARE
            return ~stops, stops
        past = rows.time < np.quantile(rows.time, 1 - _STOPPING_SHARE, method="higher")
        return past, ~past & ~np.isin(rows.group, rows.group[past])

    def parts(self, rows: Rows, count: int) -> Integers:
        """Deal a fold's held-out rows into parts: whole groups, or else stretches of time."""
        by_time = self.timed and not self.grouped
        units = rows.time if by_time else uniform(rows.group, "parts", self.seed)
        distinct, unit = np.unique(units, return_inverse=True)
        if len(distinct) == 1:
            distinct, unit = np.unique(
                uniform(rows.number, "parts", self.seed), return_inverse=True
            )
        return unit * count // len(distinct) if by_time else unit % count

    def blocks(self, rows: Rows) -> Integers:
        """Number the held-out rows by the blocks over which the combiner is itself validated."""
        if self.count > 1:
            return self.judged_in(rows)
        if self.timed:
            return np.searchsorted(np.quantile(rows.time, [0.2, 0.4, 0.6, 0.8]), rows.time, "right")
        return (uniform(rows.group, "blocks", self.seed) * 5).astype(np.int64)

    def __str__(self) -> str:
        if self.kind == "given":
            return "the given validation rows"
        name = {"forward": "forward-in-time"}.get(self.kind, self.kind)
        return f"{self.count} {name} folds" if self.count > 1 else f"one {name} split"


def deal_folds(rows: Rows, table_rows: int, folds: int, seed: int) -> tuple[Integers, int]:
    """Deal whole groups back and forth, sorted by outcome and size, so that both come out even."""
    groups, member, sizes = np.unique(rows.group, return_inverse=True, return_counts=True)
    positives = np.bincount(member, rows.label)
    fewest = min((positives > 0).sum(), (positives < sizes).sum())
    if fewest < 2:
        raise UserError(
            "validation needs each class in at least two rows, and with --group in two groups. "
            "Add rows, or pass --validation."
        )
    folds = int(min(folds, fewest))
    outcome = np.sign(positives) + (positives == sizes)
    order = np.lexsort((uniform(groups, "folds", seed), -sizes, outcome))
    lap, place = np.divmod(np.arange(len(groups)), folds)
    fold = np.empty(len(groups), np.int8)
    fold[order] = np.where(lap % 2 & (sizes[order] > 1), folds - 1 - place, place)
    assigned = np.full(table_rows, -1, np.int8)
    assigned[rows.number] = fold[member]
    return assigned, folds


def time_cuts(rows: Rows, folds: int, newest_share: float = 1 - _FIRST_PAST) -> tuple[float, ...]:
    """Rows of one moment stay together, and the first fold has both classes to learn from."""
    levels = 1 - newest_share * (1 - np.arange(folds) / folds)
    cuts = np.unique(np.quantile(rows.time, levels, method="higher"))
    both_seen = max(rows.time[rows.label == outcome].min(initial=np.inf) for outcome in (0, 1))
    if not (cuts > both_seen).any():
        cuts = np.unique(rows.time[rows.time > both_seen])[:1]
    if not len(cuts):
        raise UserError(
            "--time: no rows are later than the first of both classes. Use a finer time."
        )
    return tuple(cuts[cuts > both_seen].tolist())
