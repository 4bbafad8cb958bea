"""Choose the validation scheme, and give tasks the rows of a fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.features.folds import Split, Validation, deal_folds, time_cuts
from ensemble_pipeline.schema.frame import Rows, join_rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stages.workbench import Workbench
from ensemble_pipeline.stored import stored
from ensemble_pipeline.table.examples import Examples
from ensemble_pipeline.table.parts import Span
from ensemble_pipeline.table.runner import run_one, share_out
from ensemble_pipeline.table.work import fingerprint, load, load_shared, save

_HELD_OUT_SHARE = 0.1
_HELD_OUT_CELLS = 10_000_000
_HELD_OUT_BLOCKS = 16


@stored
@dataclass(frozen=True)
class Folds:
    """`held_out_file` holds the rows that judge a large table, or that the user gave."""

    key: str
    examples: Examples
    split: Split
    held_out_file: str | None = None

    @property
    def numbers(self) -> range:
        """With a time column there is one more fold: the refit, which also learns the newest rows."""
        return range(self.split.count + self.split.timed)

    def blocks(self, fold: int) -> list[Span]:
        refit = fold == self.split.count
        return self.examples.table.blocks(0, None if refit else self.examples.training_rows)

    def read(self, spans: Sequence[Span], fold: int) -> Rows:
        parts = map(self.examples.read, spans)
        return join_rows([rows.where(self.split.trains(rows, fold)) for rows in parts])

    def training(self, fold: int) -> Rows:
        """A fold's training rows: all of them, or a sample if the table is large."""
        examples = self.examples
        rows = examples.sample() if self.split.large else examples.training()
        if fold == self.split.count and self.split.kind == "given" and not self.split.large:
            rows = join_rows([rows, examples.read((examples.training_rows, len(examples.table)))])
        return rows.where(self.split.trains(rows, fold))

    def judged(self) -> Rows:
        """The held-out rows of all folds, in the table's order."""
        if self.held_out_file:
            return load_shared(self.held_out_file)  # type: ignore[no-any-return]
        rows = self.examples.training()
        return rows.where(self.split.judged_in(rows) >= 0)

    def held_out(self, fold: int) -> Rows | None:
        if fold == self.split.count:
            return None
        rows = self.judged() if self.held_out_file else self.examples.training()
        return rows.where(self.split.judged_in(rows) == fold)


def _one_split(split: Split, examples: Examples, most: int) -> Split:
    rows, table = examples.training_rows, examples.table
    share = min(_HELD_OUT_SHARE, most / rows)
    if not (split.timed or split.grouped):
        stride = min(max(1, len(table.blocks(0, rows)) // _HELD_OUT_BLOCKS), int(0.5 / share))
        return replace(split, share=share * stride, stride=stride, block_rows=table.block_rows)
    sample = examples.sample()
    if split.timed:
        cuts = time_cuts(sample, 1, min(3 * share, 0.2) if split.grouped else share)
        split = replace(split, kind="forward", cuts=cuts[:1])
    else:
        draws = uniform(sample.group, "held out", split.seed)
        split = replace(split, kind="grouped", share=float(np.quantile(draws, share, method="lower")))
    expected = rows * (split.judged_in(sample) >= 0).mean()
    return replace(split, judged=min(1, 1.2 * most / max(expected, 1)))


def _choose(examples: Examples, settings: Validation, seed: int) -> Split:
    schema, rows, width = (
        examples.space.schema,
        examples.training_rows,
        len(examples.space.features),
    )
    large = rows > settings.large_rows or rows * width > settings.large_cells
    most = min(settings.held_out_rows, max(5000, _HELD_OUT_CELLS // width))
    split = Split(
        "random", 1, seed, grouped=bool(schema.group), large=large, timed=bool(schema.time)
    )
    if given := len(examples.table) - rows:
        return replace(split, kind="given", first_given=rows, judged=min(1, most / given))
    if large:
        return _one_split(split, examples, most)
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


def _choose_and_check(key: str, examples: Examples, settings: Validation, seed: int) -> Split:
    split = _choose(examples, settings, seed)
    if not split.large and split.kind != "given":
        _check(Folds(key, examples, split))
    return split


def make_folds(bench: Workbench, examples: Examples, settings: Validation) -> Folds:
    runner, seed = bench.runner, bench.options.seed
    key = fingerprint(examples.key, settings, seed)

    def compute(folder: str) -> tuple[Split, str | None]:
        split = run_one(runner, partial(_choose_and_check, key, examples, settings, seed))
        if not split.large and split.kind != "given":
            return split, None
        spans = examples.table.blocks(split.first_given)[:: split.stride]
        extract = partial(_extract, Folds(key, examples, split), folder)
        files = runner.map(extract, share_out(spans, max(runner.slots, len(spans) // 64)))
        file = run_one(runner, partial(_join, folder, files))
        run_one(runner, partial(_check, Folds(key, examples, split, file)))
        return split, file

    return Folds(key, examples, *bench.work.once("folds", key, compute))
