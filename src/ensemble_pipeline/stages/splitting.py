"""Choose the validation scheme, and give tasks the rows of a fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat

import numpy as np

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.features.folds import Split, Validation, deal_folds, time_cuts
from ensemble_pipeline.recipes.adapt import validation_within
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.schema.frame import Rows, join_rows
from ensemble_pipeline.schema.hashing import uniform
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
    """`held_out_file` holds the rows that judge a large table, or that the user gave.

    `slices` is set for a large table that is ordered by its label: into how many spans each block
    is cut, so that every n-th span makes a fair sample.
    """

    key: str
    examples: Examples
    split: Split
    held_out_file: str | None = None
    slices: tuple[int, ...] = ()

    @property
    def numbers(self) -> range:
        """With a time column there is one more fold: the refit, which also learns the newest rows."""
        return range(self.split.count + self.split.timed)

    def blocks(self, fold: int) -> list[Span]:
        refit = fold == self.split.count
        return self.examples.table.blocks(0, None if refit else self.examples.training_rows)

    def interleaved(self, fold: int, count: int) -> list[list[Span]]:
        """Share the rows among so many sets of spans that each reach over the whole table."""
        spans = [
            own
            for (start, stop), cuts in zip(
                self.blocks(fold), chain(self.slices, repeat(1)), strict=False
            )
            for own in self.examples.table.blocks(start, stop, -(-(stop - start) // cuts))
        ]
        return [spans[i::count] for i in range(count)]

    def read(self, spans: Sequence[Span], fold: int) -> Rows:
        parts = map(self.examples.read, spans)
        return join_rows([rows.where(self.split.trains(rows, fold)) for rows in parts])

    def training(self, fold: int) -> Rows:
        """A fold's training rows: all of them, or a sample if the table is large."""
        examples = self.examples
        rows = (
            examples.sample(from_every_block=bool(self.slices))
            if self.split.large
            else examples.training()
        )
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


def _one_split(split: Split, examples: Examples, most: int, ordered: bool) -> Split:
    rows, table = examples.training_rows, examples.table
    share = min(_HELD_OUT_SHARE, most / rows)
    if not (split.timed or split.grouped):
        stride = min(max(1, len(table.blocks(0, rows)) // _HELD_OUT_BLOCKS), int(0.5 / share))
        stride = 1 if ordered else stride
        return replace(split, share=share * stride, stride=stride, block_rows=table.block_rows)
    sample = examples.sample(from_every_block=ordered or split.timed)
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


def _slices(runner: Runner, examples: Examples) -> tuple[int, ...]:
    """Cut finely the blocks in which the rarer class is heaped up, if the label's rate is uneven."""
    blocks = examples.table.blocks(0, examples.training_rows)
    found = runner.map(
        lambda spans: list(map(examples.positive_rate, spans)), share_out(blocks, runner.slots)
    )
    rates, sizes = np.concatenate(found), np.diff(blocks).ravel()
    rates = rates if np.average(rates, weights=sizes) < 0.5 else 1 - rates
    mean = np.average(rates, weights=sizes)
    heaped = rates > min(3 * mean, mean + 0.2) + 5 * np.sqrt(mean / sizes)
    if not heaped.any():
        return ()
    least = max(4, 512 // len(blocks))
    return tuple(
        np.where(heaped, np.clip(4 * len(blocks) // heaped.sum(), least, 256), least).tolist()
    )


def _choose(examples: Examples, settings: Validation, seed: int, ordered: bool) -> Split:
    schema, rows, width = (
        examples.space.schema,
        examples.training_rows,
        len(examples.space.features),
    )
    large = _is_large(examples, settings)
    most = min(settings.held_out_rows, max(5000, _HELD_OUT_CELLS // width))
    split = Split(
        "random", 1, seed, grouped=bool(schema.group), large=large, timed=bool(schema.time)
    )
    if given := len(examples.table) - rows:
        return replace(split, kind="given", first_given=rows, judged=min(1, most / given))
    if large:
        return _one_split(split, examples, most, ordered)
    if split.timed:
        cuts = time_cuts(examples.training(), settings.folds)
        return replace(split, kind="forward", count=len(cuts), cuts=cuts)
    assigned, count = deal_folds(examples.training(), rows, settings.folds, seed)
    return replace(
        split, kind="grouped" if split.grouped else "stratified", count=count, assigned=assigned
    )


def _extract(folds: Folds, folder: str, spans: Sequence[Span]) -> str:
    parts = map(folds.examples.read, spans)
    return save(folder, join_rows([rows.where(folds.split.judged_in(rows) >= 0) for rows in parts]))


def _join(folder: str, files: list[str]) -> str:
    return save(folder, join_rows([load(file) for file in files]))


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
    key: str, examples: Examples, settings: Validation, seed: int, ordered: bool
) -> Split:
    split = _choose(examples, settings, seed, ordered)
    if not split.large and split.kind != "given":
        _check(Folds(key, examples, split))
    return split


def make_folds(bench: Workbench, examples: Examples, recipe: Recipe) -> Folds:
    runner, seed = bench.runner, bench.options.seed
    cells = examples.training_rows * len(examples.space.features)
    settings = validation_within(recipe, cells, bench.options.time_limit)
    key = fingerprint(examples.key, settings, seed)

    def compute(folder: str) -> tuple[Split, str | None, tuple[int, ...]]:
        slices = _slices(runner, examples) if _is_large(examples, settings) else ()
        split = run_one(
            runner, partial(_choose_and_check, key, examples, settings, seed, bool(slices))
        )
        if not split.large and split.kind != "given":
            return split, None, slices
        spans = examples.table.blocks(split.first_given)[:: split.stride]
        extract = partial(_extract, Folds(key, examples, split), folder)
        files = runner.map(extract, share_out(spans, max(runner.slots, len(spans) // 64)))
        file = run_one(runner, partial(_join, folder, files))
        run_one(runner, partial(_check, Folds(key, examples, split, file, slices)))
        return split, file, slices

    return Folds(key, examples, *bench.work.once("folds", key, compute))
