"""Choose the validation scheme, and give tasks the rows of a fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Mask
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.execution.cache import load, load_shared, save
from ensemble_pipeline.execution.runner import Runner, run_one, share_out
from ensemble_pipeline.recipes.validation import Validation
from ensemble_pipeline.schema.frame import Rows, evenly, join_rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.table.shuffling import is_ordered, shuffle
from ensemble_pipeline.validation.schemes import Scheme, deal_folds, time_cuts

_HELD_OUT_SHARE = 0.1
_HELD_OUT_CELLS = 10_000_000
_HELD_OUT_BLOCKS = 16


@stored_as("Split")
@dataclass(frozen=True)
class Split:
    """How the rows are split into folds: the scheme, and the files that serve it.

    `held_out_file` holds the rows that judge a large table, or that the user gave; `barred` counts
    those given that may not judge. `shuffled` is set for a large table that is in some order: a
    file of rows from all over the table, in place of each block of the training rows.
    """

    scheme: Scheme
    held_out_file: str | None = None
    shuffled: tuple[str, ...] = ()
    barred: int = 0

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

    def read(self, blocks: Sequence[Block], fold: int) -> Rows:
        parts = map(self.block, blocks)
        return join_rows([rows.where(self.scheme.trains(rows, fold)) for rows in parts])

    def training(self, fold: int) -> Rows:
        """A fold's training rows: all of them, or a sample if the table is large."""
        labelled = self.labelled
        rows = _sample(labelled, self.shuffled) if self.scheme.large else labelled.training()
        if fold == self.scheme.count and self.scheme.kind == "given" and not self.scheme.large:
            rows = join_rows([rows, labelled.read((labelled.training_rows, len(labelled.table)))])
        return rows.where(self.scheme.trains(rows, fold))

    def judged(self) -> Rows:
        """The held-out rows of all folds, in the table's order."""
        if self.held_out_file:
            return load_shared(self.held_out_file)
        rows = self.labelled.training()
        return rows.where(self.scheme.judged_in(rows) >= 0)

    def held_out(self, fold: int) -> Rows | None:
        if fold == self.scheme.count:
            return None
        rows = self.judged() if self.held_out_file else self.labelled.training()
        return rows.where(self.scheme.judged_in(rows) == fold)


def _sample(labelled: LabelledTable, shuffled: Sequence[str], *, timed: bool = False) -> Rows:
    """A fair sample of a large table. A time column may be in order even where the features are not."""
    if not shuffled:
        return labelled.sample(from_every_block=timed)
    most = labelled.sample_rows
    chosen = evenly(len(shuffled), math.ceil(len(shuffled) * most / labelled.training_rows))
    return join_rows([load(shuffled[number]) for number in chosen]).thinned(most)


def _one_split(
    scheme: Scheme, labelled: LabelledTable, most: int, shuffled: Sequence[str]
) -> Scheme:
    rows, table = labelled.training_rows, labelled.table
    share = min(_HELD_OUT_SHARE, most / rows)
    if not (scheme.timed or scheme.grouped):
        stride = min(max(1, len(table.blocks(0, rows)) // _HELD_OUT_BLOCKS), int(0.5 / share))
        stride = 1 if shuffled else stride
        return replace(scheme, share=share * stride, stride=stride, block_rows=table.block_rows)
    sample = _sample(labelled, shuffled, timed=scheme.timed)
    if scheme.timed:
        cuts = time_cuts(sample, 1, min(3 * share, 0.2) if scheme.grouped else share)
        scheme = replace(scheme, kind="forward", cuts=cuts[:1])
    else:
        draws = uniform(sample.group, "held out", scheme.seed)
        scheme = replace(
            scheme, kind="grouped", share=float(np.quantile(draws, share, method="lower"))
        )
    expected = rows * (scheme.judged_in(sample) >= 0).mean()
    return replace(scheme, judged=min(1, 1.2 * most / max(expected, 1)))


def _is_large(labelled: LabelledTable, settings: Validation) -> bool:
    rows = labelled.training_rows
    return (
        rows > settings.large_rows
        or rows * len(labelled.feature_set.features) > settings.large_cells
    )


def _choose(
    labelled: LabelledTable, settings: Validation, seed: int, shuffled: Sequence[str]
) -> Scheme:
    schema, rows, width = (
        labelled.feature_set.schema,
        labelled.training_rows,
        len(labelled.feature_set.features),
    )
    large = _is_large(labelled, settings)
    most = min(settings.held_out_rows, max(5000, _HELD_OUT_CELLS // width))
    grouped = bool(schema.group or (labelled.copies and not schema.time))
    scheme = Scheme("random", 1, seed, grouped=grouped, large=large, timed=bool(schema.time))
    if given := len(labelled.table) - rows:
        return replace(scheme, kind="given", first_given=rows, judged=min(1, most / given))
    if large:
        return _one_split(scheme, labelled, most, shuffled)
    if scheme.timed:
        cuts = time_cuts(labelled.training(), settings.folds)
        return replace(scheme, kind="forward", count=len(cuts), cuts=cuts)
    assigned, count = deal_folds(labelled.training(), rows, settings.folds, seed)
    return replace(
        scheme, kind="grouped" if scheme.grouped else "stratified", count=count, assigned=assigned
    )


def _extract(folds: Folds, folder: str, blocks: Sequence[Block]) -> str:
    parts = map(folds.block, blocks)
    return save(
        folder, join_rows([rows.where(folds.scheme.judged_in(rows) >= 0) for rows in parts])
    )


def _join(folder: str, files: list[str]) -> str:
    rows = join_rows([load(file) for file in files])
    return save(folder, rows.take(np.argsort(rows.number)))


def _overlap(folds: Folds, blocks: Sequence[Block]) -> Mask:
    """The given rows that share a group with these training rows, or are no later than one of them."""
    given = folds.judged()
    barred = np.zeros(len(given), bool)
    for rows in map(folds.block, blocks):
        if folds.scheme.grouped:
            barred |= np.isin(given.group, rows.group)
        if folds.scheme.timed:
            barred |= given.time <= rows.time.max(initial=-np.inf)
    return barred


def why_barred(folds: Folds) -> str:
    """What keeps some of the given rows from judging."""
    schema, reasons = folds.labelled.feature_set.schema, []
    if folds.scheme.grouped:
        shared = f"share their {quote(schema.group)} with" if schema.group else "are copies of"
        reasons.append(f"{shared} training rows")
    if schema.time:
        reasons.append(f"are no later in {quote(schema.time)} than the newest training row")
    return " or ".join(reasons)


def _without(folds: Folds, barred: Mask, folder: str) -> str:
    rows = folds.judged().where(~barred)
    if len(np.unique(rows.label)) < 2:
        raise UserError(
            f"--validation: {barred.sum():,} of {len(barred):,} rows {why_barred(folds)}, which leaves "
            "too few to judge on. Pass other rows, or leave --validation out."
        )
    return save(folder, rows)


def _bar_overlap(runner: Runner, folds: Folds, folder: str) -> Folds:
    """Given rows judge only if the split could have held them out itself."""
    tasks = share_out(folds.blocks(0), runner.workers)
    barred = np.any(runner.map(partial(_overlap, folds), tasks), axis=0)
    if not barred.any():
        return folds
    file = run_one(runner, partial(_without, folds, barred, folder))
    return replace(folds, held_out_file=file, barred=int(barred.sum()))


def _check(folds: Folds) -> None:
    for fold in range(folds.scheme.count):
        held_out = folds.held_out(fold)
        labels = folds.training(fold).label if folds.scheme.kind != "random" else np.arange(2)
        if held_out is None or not len(held_out) or len(np.unique(labels)) < 2:
            raise UserError(
                f"with {folds.scheme}, one side has no rows or only one class. "
                "Add rows or groups, lower validation.folds in the recipe, or pass --validation."
            )
    if len(np.unique(folds.judged().label)) < 2:
        raise UserError(
            f"with {folds.scheme}, the held-out rows are all of one class. Pass --validation rows with both."
        )


def _choose_and_check(
    labelled: LabelledTable, settings: Validation, seed: int, shuffled: Sequence[str]
) -> Scheme:
    scheme = _choose(labelled, settings, seed, shuffled)
    if not scheme.large and scheme.kind != "given":
        _check(Split(scheme).of(labelled))
    return scheme


def split(
    runner: Runner, folder: str, labelled: LabelledTable, settings: Validation, seed: int
) -> Split:
    shuffled: tuple[str, ...] = ()
    if _is_large(labelled, settings) and is_ordered(runner, labelled):
        shuffled = shuffle(runner, labelled, seed, folder)
    scheme = run_one(runner, partial(_choose_and_check, labelled, settings, seed, shuffled))
    folds, given = Split(scheme, shuffled=shuffled).of(labelled), scheme.kind == "given"
    if scheme.large or given:
        blocks = labelled.table.blocks(scheme.first_given)[:: scheme.stride]
        tasks = share_out(blocks, max(runner.workers, len(blocks) // 64))
        files = runner.map(partial(_extract, folds, folder), tasks)
        folds = replace(folds, held_out_file=run_one(runner, partial(_join, folder, files)))
        if given and (scheme.grouped or scheme.timed):
            folds = _bar_overlap(runner, folds, folder)
        run_one(runner, partial(_check, folds))
    return Split(scheme, folds.held_out_file, shuffled, folds.barred)
