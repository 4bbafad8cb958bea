"""Give each fold its own codes, pairs, subsets and target encodings, from its training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ensemble_pipeline.execution.cache import load, load_shared, save
from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.execution.runner import run_one, share_out
from ensemble_pipeline.features.encoding import (
    Encoding,
    FoldFeatures,
    choose_features,
    choose_fields,
)
from ensemble_pipeline.features.fields import make_fields
from ensemble_pipeline.features.screening import find_codes, find_pairs, fit_probe
from ensemble_pipeline.features.subsets import Subset, select
from ensemble_pipeline.features.targets import Counter, make_counter
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.validation.folds import Folds

_BLOCKS_PER_COUNT = 200


@stored_as("FoldChoices")
@dataclass(frozen=True)
class FoldChoices:
    """A fold's features, with its target encodings, which can be large, left in a file."""

    features: FoldFeatures
    targets_file: str | None = None

    def whole(self) -> FoldFeatures:
        return replace(
            self.features, targets=load_shared(self.targets_file) if self.targets_file else None
        )


def _choose(
    folds: Folds, encodings: list[Encoding], subsets: dict[str, Subset], folder: str, fold: int
) -> FoldChoices:
    feature_set, seed, rows = folds.labelled.feature_set, folds.scheme.seed, folds.training(fold)
    features = FoldFeatures()
    wants_pairs = any(encoding.pairs == "auto" for encoding in encodings)
    if subsets or wants_pairs or any(encoding.codes for encoding in encodings):
        probe = fit_probe(feature_set, rows, seed)
        codes = find_codes(feature_set, probe)
        pairs = find_pairs(feature_set, probe, codes) if wants_pairs else []
        features = FoldFeatures(tuple(codes), tuple(pairs), select(subsets, probe))
    fields = {
        field
        for encoding in encodings
        if "target" in encoding.categories
        for field in choose_fields(
            feature_set, encoding, features, choose_features(feature_set, encoding, features)
        )
    }
    if not fields:
        return FoldChoices(features)
    counter = make_counter(make_fields(feature_set, sorted(fields)), rows, seed)
    counted = (
        counter if folds.scheme.large else counter.finish(counter.count(rows, counter.empty()))
    )
    return FoldChoices(features, save(folder, counted))


def _count(folds: Folds, fold: int, counter_file: str, folder: str, blocks: Sequence[Block]) -> str:
    counter: Counter = load(counter_file)
    counts = counter.empty()
    for block in blocks:
        counter.count(folds.read([block], fold), counts)
    return save(folder, counts)


def _add_up(counter_file: str, files: list[str], folder: str) -> str:
    counter: Counter = load(counter_file)
    counts = counter.empty()
    for file in files:
        counts += load(file)
    return save(folder, counter.finish(counts))


def choose_fold_features(bench: Workbench, folds: Folds, recipe: Recipe) -> tuple[FoldChoices, ...]:
    encodings = sorted({model.features for model in recipe.models.values()}, key=repr)
    subsets = {
        name: subset for name, subset in recipe.subsets.items() if isinstance(subset, Subset)
    }
    if not subsets and not any(
        e.codes or e.pairs == "auto" or "target" in e.categories for e in encodings
    ):
        return tuple(FoldChoices(FoldFeatures()) for _ in folds.numbers)

    def count_all_rows(fold: int, choices: FoldChoices, folder: str) -> FoldChoices:
        if not (folds.scheme.large and choices.targets_file):
            return choices
        blocks = folds.blocks(fold)
        tasks = share_out(blocks, 2 * -(-len(blocks) // (2 * _BLOCKS_PER_COUNT)))
        files = bench.runner.map(partial(_count, folds, fold, choices.targets_file, folder), tasks)
        return replace(
            choices,
            targets_file=run_one(
                bench.runner, partial(_add_up, choices.targets_file, files, folder)
            ),
        )

    def compute(folder: str) -> tuple[FoldChoices, ...]:
        chosen = bench.runner.map(
            partial(_choose, folds, encodings, subsets, folder), folds.numbers
        )
        return tuple(count_all_rows(fold, choices, folder) for fold, choices in enumerate(chosen))

    return bench.work.once("features", (folds.key, encodings, subsets), compute)
