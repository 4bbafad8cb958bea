"""Give each fold its own codes, pairs, subsets and target encodings, from its training rows alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ensemble_pipeline.execution.cache import load, load_shared, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner, run_one, share_out
from ensemble_pipeline.features.encoding import (
    Encoding,
    FoldFeatures,
    Kind,
    choose_features,
    choose_fields,
    learned_kinds,
)
from ensemble_pipeline.features.fields import Field, make_fields
from ensemble_pipeline.features.screening import find_codes, find_pairs, fit_probe
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.subsets import Ranking, rank
from ensemble_pipeline.features.targets import Counter, count_targets, make_counter
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.validation.folds import Folds

_BLOCKS_PER_COUNT = 200

# The numbers of the features in each subset, for one fold.
Subsets = dict[str, tuple[int, ...]]


@stored_as("Screening")
@dataclass(frozen=True)
class Screening:
    """What a fold's training rows say of the features, whichever sub-models will use them."""

    codes: tuple[Field, ...]
    pairs: tuple[Field, ...]
    ranking: Ranking


@stored_as("FoldChoices")
@dataclass(frozen=True)
class FoldChoices:
    """A fold's features, with its target encodings and learned features, which can be large, in files.

    Those serve all sub-models. What they hold follows from the fold alone, so which file holds it
    is of no account.
    """

    features: FoldFeatures
    targets_file: str | None = field(default=None, compare=False)
    learned_files: dict[Kind, str] = field(default_factory=dict, compare=False)

    def whole(self) -> FoldFeatures:
        targets = load_shared(self.targets_file) if self.targets_file else None
        learned = {kind: load_shared(file) for kind, file in self.learned_files.items()}
        return replace(self.features, targets=targets, learned=learned)

    def used_by(self, feature_set: FeatureSet, encoding: Encoding) -> "FoldChoices":
        """Without what only other sub-models use, so that changing those refits nothing here."""
        subsets = self.features.subsets
        own = {name: kept for name, kept in subsets.items() if name == encoding.subset}
        return FoldChoices(
            replace(self.features, subsets=own),
            self.targets_file if "target" in encoding.categories else None,
            {kind: self.learned_files[kind] for kind in learned_kinds(feature_set, encoding)},
        )


def _screen(folds: Folds, fold: int) -> Screening:
    feature_set = folds.labelled.feature_set
    probe = fit_probe(feature_set, folds.training(fold), folds.scheme.seed)
    codes = find_codes(feature_set, probe)
    return Screening(tuple(codes), tuple(find_pairs(feature_set, probe, codes)), rank(probe))


def screen(runner: Runner, _: str, folds: Folds) -> tuple[Screening, ...]:
    return tuple(runner.map(partial(_screen, folds), folds.numbers))


def _start_counting(folds: Folds, folder: str, task: tuple[int, list[Field]]) -> str | None:
    """A file with the finished encodings or, for a large table, with the counter for its tasks."""
    fold, fields = task
    if not fields:
        return None
    rows = folds.training(fold)
    begin = make_counter if folds.scheme.large else count_targets
    keyed = make_fields(folds.labelled.feature_set, fields)
    return save(folder, begin(keyed, rows, folds.scheme.seed))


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


def count_all_rows(runner: Runner, folder: str, folds: Folds, fold: int, counter_file: str) -> str:
    blocks = folds.blocks(fold)
    tasks = share_out(blocks, 2 * math.ceil(len(blocks) / (2 * _BLOCKS_PER_COUNT)))
    files = runner.map(partial(_count, folds, fold, counter_file, folder), tasks)
    return run_one(runner, partial(_add_up, counter_file, files, folder))


def _targets(
    runner: Runner, folder: str, folds: Folds, fields: list[list[Field]]
) -> list[str | None]:
    files = runner.map(partial(_start_counting, folds, folder), list(enumerate(fields)))
    if not folds.scheme.large:
        return files
    return [
        count_all_rows(runner, folder, folds, fold, file) if file else None
        for fold, file in enumerate(files)
    ]


def _target_fields(
    feature_set: FeatureSet, encodings: Sequence[Encoding], features: FoldFeatures
) -> list[Field]:
    fields: set[Field] = set()
    for encoding in encodings:
        if "target" in encoding.categories:
            chosen = choose_features(feature_set, encoding, features)
            fields.update(choose_fields(feature_set, encoding, features, chosen))
    return sorted(fields)


def encode_targets(
    engine: Engine, folds: Folds, features: Sequence[FoldFeatures], encodings: Sequence[Encoding]
) -> tuple[FoldChoices, ...]:
    """Count the labels behind every field that some sub-model wants encoded by its target."""
    fields = [_target_fields(folds.labelled.feature_set, encodings, own) for own in features]
    if not any(fields):
        return tuple(map(FoldChoices, features))
    return tuple(map(FoldChoices, features, engine.cached(_targets, folds, fields)))
