"""Split a table into folds, and give tasks the rows of each."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.cache import load, load_shared, save
from ensemble_pipeline.execution.runner import Runner, run_one, share_out
from ensemble_pipeline.recipes.validation import Validation
from ensemble_pipeline.schema.frame import Rows, join_rows
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.table.shuffling import fair_sample, is_ordered, shuffle
from ensemble_pipeline.validation.capacity import Capacity
from ensemble_pipeline.validation.choosing import choose_for_update, choose_scheme
from ensemble_pipeline.validation.overlap import find_overlap, why_barred, without_barred
from ensemble_pipeline.validation.schemes import NO_FOLD, Scheme

_BLOCKS_PER_TASK = 32


@stored_as("Split")
@dataclass(frozen=True)
class Split:
    """How the rows are split into folds: the scheme, and the files that serve it.

    `held_out_file` has the `held_out_rows` of a large table, or those that the user gave; `barred`
    counts the given rows left out. `shuffled` is set for a large table that is in some order: a
    file of rows from all over the table, in place of each block of the training rows.
    """

    scheme: Scheme
    held_out_file: str | None = None
    shuffled: tuple[str, ...] = ()
    barred: int = 0
    held_out_rows: int = 0

    def of(self, labelled: LabelledTable) -> "Folds":
        return Folds(**vars(self), labelled=labelled)


@dataclass(frozen=True, kw_only=True)
class Folds(Split):
    """Reads the rows of each fold."""

    labelled: LabelledTable

    @property
    def numbers(self) -> range:
        """With a time column there is one more fold: the refit, which also learns the newest rows."""
        return range(self.scheme.count + self.scheme.timed)

    @property
    def catches_up(self) -> bool:
        """Whether a fit, once it has been judged, goes on to learn its held-out rows.

        Other schemes have a fold or a refit that learns them, and given rows are only to judge on.
        """
        return self.scheme.large and not self.scheme.timed and not self.labelled.given_rows

    def blocks(self, fold: int) -> list[Block]:
        table, rows = self.labelled.table, self.labelled.training_rows
        given = table.blocks(rows) if fold == self.scheme.count else []
        return table.blocks(0, rows) + given

    def interleaved(self, fold: int, count: int) -> list[list[Block]]:
        """Share the blocks among so many sets that each reach over the whole table."""
        blocks = self.blocks(fold)
        return [blocks[i::count] for i in range(count)]

    def block(self, block: Block) -> Rows:
        if self.shuffled and block[0] < self.labelled.training_rows:
            return load(self.shuffled[block[0] // self.labelled.table.block_rows])
        return self.labelled.read(block)

    def stream(self, blocks: Sequence[Block], fold: int) -> Iterator[Rows]:
        """A fold's training rows in these blocks, in whatever steps are quickest to read."""
        for step in blocks if self.shuffled else self.labelled.table.by_parts(blocks):
            rows = self.block(step)
            yield rows.where(self.scheme.trains(rows, fold))

    def read(self, blocks: Sequence[Block], fold: int) -> Rows:
        return join_rows(list(self.stream(blocks, fold)))

    def training(self, fold: int) -> Rows:
        """A fold's training rows: all of them, or a sample if the table is large."""
        labelled = self.labelled
        rows = fair_sample(labelled, self.shuffled) if self.scheme.large else labelled.training()
        if fold == self.scheme.count and labelled.given_rows and not self.scheme.large:
            rows = join_rows([rows, labelled.read((labelled.training_rows, len(labelled.table)))])
        return rows.where(self.scheme.trains(rows, fold))

    def all_held_out(self) -> Rows:
        """The held-out rows of all folds, in the table's order."""
        if self.held_out_file:
            return load_shared(self.held_out_file)
        return _held_out(self.scheme, self.labelled.training())

    def held_out(self, fold: int) -> Rows | None:
        if fold == self.scheme.count:
            return None
        rows = self.all_held_out() if self.held_out_file else self.labelled.training()
        return rows.where(self.scheme.held_out_in(rows) == fold)


def _held_out(scheme: Scheme, rows: Rows) -> Rows:
    return rows.where(scheme.held_out_in(rows) != NO_FOLD)


def _save_in_order(folder: str, each: list[Rows]) -> str:
    rows = join_rows(each)
    in_order = (rows.number[1:] > rows.number[:-1]).all()
    return save(folder, rows if in_order else rows.take(np.argsort(rows.number)))


def _extract(folds: Folds, folder: str, blocks: Sequence[Block]) -> str:
    each = [_held_out(folds.scheme, folds.block(own)) for own in blocks]
    return _save_in_order(folder, each)


def _join(folder: str, files: list[str]) -> str:
    return _save_in_order(folder, [load(file) for file in files])


def _with_held_out_file(runner: Runner, folder: str, folds: Folds) -> Folds:
    scheme, labelled = folds.scheme, folds.labelled
    blocks = scheme.held_out_blocks(labelled.table)
    tasks = share_out(blocks, math.ceil(len(blocks) / _BLOCKS_PER_TASK))
    files = runner.map(partial(_extract, folds, folder), tasks)
    file = files[0] if len(files) == 1 else run_one(runner, partial(_join, folder, files))
    if not (labelled.given_rows and (scheme.grouped or scheme.timed)):
        return replace(folds, held_out_file=file)
    tasks = share_out(folds.blocks(0), runner.workers)
    barred = np.any(runner.map(partial(find_overlap, scheme, file, folds.block), tasks), axis=0)
    if barred.any():
        why = why_barred(scheme, labelled.feature_set.schema)
        file = run_one(runner, partial(without_barred, file, barred, why, folder))
    return replace(folds, held_out_file=file, barred=int(barred.sum()))


def _has_one_class(rows: Rows) -> bool:
    return len(np.unique(rows.label)) < 2


def _check(folds: Folds) -> int:
    """Returns the number of held-out rows."""
    scheme = folds.scheme
    for fold in range(scheme.count):
        if not folds.held_out(fold) or (
            scheme.may_lose_a_class and _has_one_class(folds.training(fold))
        ):
            raise UserError(
                f"with {scheme}, one side has no rows or only one class. "
                "Add rows or groups, lower validation.folds in the recipe, or pass --validation."
            )
    if _has_one_class(held_out := folds.all_held_out()):
        raise UserError(
            f"with {scheme}, the held-out rows are all of one class. Pass --validation rows with both."
        )
    return len(held_out)


def _split_in_memory(labelled: LabelledTable, choose: Callable[[Sequence[str]], Scheme]) -> Split:
    chosen = Split(choose(()))
    _check(chosen.of(labelled))
    return chosen


def split(
    runner: Runner,
    folder: str,
    labelled: LabelledTable,
    settings: Validation,
    seed: int,
    given: Scheme | None = None,
    *,
    for_update: bool = False,
) -> Split:
    """Choose the scheme unless one is `given`, write its files, and check that each fold can be used."""
    anew = partial(choose_for_update if for_update else choose_scheme, labelled, settings, seed)

    def choose(shuffled: Sequence[str]) -> Scheme:
        return given or anew(shuffled)

    large = Capacity.of(labelled, settings).is_large
    if not large and not labelled.given_rows:
        return run_one(runner, partial(_split_in_memory, labelled, choose))
    shuffled: tuple[str, ...] = ()
    if large and is_ordered(runner, labelled):
        shuffled = shuffle(runner, labelled, seed, folder)
    scheme = run_one(runner, partial(choose, shuffled))
    folds = _with_held_out_file(runner, folder, Split(scheme, shuffled=shuffled).of(labelled))
    held_out_rows = run_one(runner, partial(_check, folds))
    return Split(scheme, folds.held_out_file, shuffled, folds.barred, held_out_rows)
