"""Choose the validation scheme, and give tasks the rows of a fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Mask
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.features.folds import Split, Validation, deal_folds, time_cuts
from ensemble_pipeline.recipes.adapt import validation_within
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.schema.frame import Rows, evenly, join_rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stages.shuffling import is_ordered, shuffle
from ensemble_pipeline.stages.workbench import Workbench
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.examples import Examples
from ensemble_pipeline.table.parts import Span
from ensemble_pipeline.table.runner import Runner, run_one, share_out
from ensemble_pipeline.table.work import fingerprint, load, load_shared, save

_HELD_OUT_SHARE = 0.1
_HELD_OUT_CELLS = 10_000_000
_HELD_OUT_BLOCKS = 16


@stored_as("Folds")
@dataclass(frozen=True)
class Folds:
    """A table's rows, and the split of them.

    `held_out_file` holds the rows that judge a large table, or that the user gave; `barred` counts
    those given that may not judge. `shuffled` is set for a large table that is in some order: a
    file of rows from all over the table, in place of each block of the training rows.
    """

    key: str
    examples: Examples
    split: Split
    held_out_file: str | None = None
    shuffled: tuple[str, ...] = ()
    barred: int = 0

    @property
    def numbers(self) -> range:
        """With a time column there is one more fold: the refit, which also learns the newest rows."""
        return range(self.split.count + self.split.timed)

    def blocks(self, fold: int) -> list[Span]:
        table, rows = self.examples.table, self.examples.training_rows
        given = table.blocks(rows) if fold == self.split.count else []
        return table.blocks(0, rows) + given

    def interleaved(self, fold: int, count: int) -> list[list[Span]]:
        """Share the blocks among so many sets that each reach over the whole table."""
        blocks = self.blocks(fold)
        return [blocks[i::count] for i in range(count)]

    def block(self, span: Span) -> Rows:
        if self.shuffled and span[0] < self.examples.training_rows:
            return load(self.shuffled[span[0] // self.examples.table.block_rows])
        return self.examples.read(span)

    def read(self, spans: Sequence[Span], fold: int) -> Rows:
        parts = map(self.block, spans)
        return join_rows([rows.where(self.split.trains(rows, fold)) for rows in parts])

    def training(self, fold: int) -> Rows:
        """A fold's training rows: all of them, or a sample if the table is large."""
        examples = self.examples
        rows = _sample(examples, self.shuffled) if self.split.large else examples.training()
        if fold == self.split.count and self.split.kind == "given" and not self.split.large:
            rows = join_rows([rows, examples.read((examples.training_rows, len(examples.table)))])
        return rows.where(self.split.trains(rows, fold))

    def judged(self) -> Rows:
        """The held-out rows of all folds, in the table's order."""
        if self.held_out_file:
            return load_shared(self.held_out_file)
        rows = self.examples.training()
        return rows.where(self.split.judged_in(rows) >= 0)

    def held_out(self, fold: int) -> Rows | None:
        if fold == self.split.count:
            return None
        rows = self.judged() if self.held_out_file else self.examples.training()
        return rows.where(self.split.judged_in(rows) == fold)


def _sample(examples: Examples, shuffled: Sequence[str], *, timed: bool = False) -> Rows:
    """A fair sample of a large table. A time column may be in order even where the features are not."""
    if not shuffled:
        return examples.sample(from_every_block=timed)
    most = examples.sample_rows
    chosen = evenly(len(shuffled), math.ceil(len(shuffled) * most / examples.training_rows))
    return join_rows([load(shuffled[number]) for number in chosen]).thinned(most)


def _one_split(split: Split, examples: Examples, most: int, shuffled: Sequence[str]) -> Split:
    rows, table = examples.training_rows, examples.table
    share = min(_HELD_OUT_SHARE, most / rows)
    if not (split.timed or split.grouped):
        stride = min(max(1, len(table.blocks(0, rows)) // _HELD_OUT_BLOCKS), int(0.5 / share))
        stride = 1 if shuffled else stride
        return replace(split, share=share * stride, stride=stride, block_rows=table.block_rows)
    sample = _sample(examples, shuffled, timed=split.timed)
    if split.timed:
        cuts = time_cuts(sample, 1, min(3 * share, 0.2) if split.grouped else share)
        split = replace(split, kind="forward", cuts=cuts[:1])
    else:
        draws = uniform(sample.group, "held out", split.seed)
        split = replace(
            split, kind="grouped", share=float(np.quantile(draws, share, method="lower"))
        )
    expected = rows * (split.judged_in(sample) >= 0).mean()
    return replace(split, judged=min(1, 1.2 * most / max(expected, 1)))


def _is_large(examples: Examples, settings: Validation) -> bool:
    rows = examples.training_rows
    return rows > settings.large_rows or rows * len(examples.space.features) > settings.large_cells


def _choose(examples: Examples, settings: Validation, seed: int, shuffled: Sequence[str]) -> Split:
    schema, rows, width = (
        examples.space.schema,
        examples.training_rows,
        len(examples.space.features),
    )
    large = _is_large(examples, settings)
    most = min(settings.held_out_rows, max(5000, _HELD_OUT_CELLS // width))
    grouped = bool(schema.group or (examples.copies and not schema.time))
    split = Split("random", 1, seed, grouped=grouped, large=large, timed=bool(schema.time))
    if given := len(examples.table) - rows:
        return replace(split, kind="given", first_given=rows, judged=min(1, most / given))
    if large:
        return _one_split(split, examples, most, shuffled)
    if split.timed:
        cuts = time_cuts(examples.training(), settings.folds)
        return replace(split, kind="forward", count=len(cuts), cuts=cuts)
    assigned, count = deal_folds(examples.training(), rows, settings.folds, seed)
    return replace(
        split, kind="grouped" if split.grouped else "stratified", count=count, assigned=assigned
    )


def _extract(folds: Folds, folder: str, spans: Sequence[Span]) -> str:
    parts = map(folds.block, spans)
    return save(folder, join_rows([rows.where(folds.split.judged_in(rows) >= 0) for rows in parts]))


def _join(folder: str, files: list[str]) -> str:
    rows = join_rows([load(file) for file in files])
    return save(folder, rows.take(np.argsort(rows.number)))


def _overlap(folds: Folds, spans: Sequence[Span]) -> Mask:
    """The given rows that share a group with these training rows, or are no later than one of them."""
    given = folds.judged()
    barred = np.zeros(len(given), bool)
    for rows in map(folds.block, spans):
        if folds.split.grouped:
            barred |= np.isin(given.group, rows.group)
        if folds.split.timed:
            barred |= given.time <= rows.time.max(initial=-np.inf)
    return barred


def why_barred(folds: Folds) -> str:
    """What keeps some of the given rows from judging."""
    schema, reasons = folds.examples.space.schema, []
    if folds.split.grouped:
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
    tasks = share_out(folds.blocks(0), runner.slots)
    barred = np.any(runner.map(partial(_overlap, folds), tasks), axis=0)
    if not barred.any():
        return folds
    file = run_one(runner, partial(_without, folds, barred, folder))
    return replace(folds, held_out_file=file, barred=int(barred.sum()))


def _check(folds: Folds) -> None:
    for fold in range(folds.split.count):
        held_out = folds.held_out(fold)
        labels = folds.training(fold).label if folds.split.kind != "random" else np.arange(2)
        if held_out is None or not len(held_out) or len(np.unique(labels)) < 2:
            raise UserError(
                f"with {folds.split}, one side has no rows or only one class. "
                "Add rows or groups, lower validation.folds in the recipe, or pass --validation."
            )
    if len(np.unique(folds.judged().label)) < 2:
        raise UserError(
            f"with {folds.split}, the held-out rows are all of one class. Pass --validation rows with both."
        )


def _choose_and_check(
    key: str, examples: Examples, settings: Validation, seed: int, shuffled: Sequence[str]
) -> Split:
    split = _choose(examples, settings, seed, shuffled)
    if not split.large and split.kind != "given":
        _check(Folds(key, examples, split))
    return split


def make_folds(bench: Workbench, examples: Examples, recipe: Recipe) -> Folds:
    runner, seed = bench.runner, bench.options.seed
    cells = examples.training_rows * len(examples.space.features)
    settings = validation_within(recipe, cells, bench.options.time_limit)
    key = fingerprint(examples.key, settings, seed)

    def compute(folder: str) -> Folds:
        shuffled: tuple[str, ...] = ()
        if _is_large(examples, settings) and is_ordered(runner, examples):
            shuffled = shuffle(runner, examples, seed, folder)
        choose = partial(_choose_and_check, key, examples, settings, seed, shuffled)
        split = run_one(runner, choose)
        folds, given = Folds(key, examples, split, shuffled=shuffled), split.kind == "given"
        if not (split.large or given):
            return folds
        spans = examples.table.blocks(split.first_given)[:: split.stride]
        tasks = share_out(spans, max(runner.slots, len(spans) // 64))
        files = runner.map(partial(_extract, folds, folder), tasks)
        folds = replace(folds, held_out_file=run_one(runner, partial(_join, folder, files)))
        if given and (split.grouped or split.timed):
            folds = _bar_overlap(runner, folds, folder)
        run_one(runner, partial(_check, folds))
        return folds

    # The same rows may come under another name, which the table at hand has.
    return replace(bench.work.once("folds", key, compute), examples=examples)
