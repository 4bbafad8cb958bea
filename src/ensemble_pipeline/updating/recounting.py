"""Add the new rows to the counts behind a model's target encodings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ensemble_pipeline.execution.cache import save
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.features.combinations import Combinations, InnerCombinations
from ensemble_pipeline.features.encoding import Encoder, Inner
from ensemble_pipeline.features.learned import InnerRule, Rule
from ensemble_pipeline.features.targets import InnerTargets, Targets, make_counter
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.training.fold_features import count_all_rows
from ensemble_pipeline.updating.parent import Parent
from ensemble_pipeline.validation.folds import Folds

# For each fold, the file of each of a model's `all_targets` once it has counted that fold's rows.
Recounts = tuple[tuple[str, ...], ...]


def fold_numbers(folds: Folds) -> range:
    """The fold that is judged, and a refit on all the rows unless that fold catches up by itself."""
    return range(1 if folds.catches_up else 2)


def _targets_of(encoder: Encoder) -> Iterator[Targets]:
    if encoder.targets:
        yield encoder.targets
    yield from (own.rule.targets for own in encoder.learned if isinstance(own.rule, Combinations))


def all_targets(model: Ensemble) -> list[Targets]:
    """Each once, though several sub-models share it."""
    encoders = (fold.encoder for member in model.members for fold in member.folds)
    return list(dict.fromkeys(own for encoder in encoders for own in _targets_of(encoder)))


def _start(folds: Folds, parent: Parent, fade: float, folder: str, task: tuple[int, int]) -> str:
    """A file with the finished encodings or, for a large table, with the counter for its tasks."""
    fold, number = task
    earlier, rows = all_targets(parent.model)[number], folds.training(fold)
    counter = make_counter(earlier.fields, rows, folds.scheme.seed, earlier, fade)
    if folds.scheme.large:
        return save(folder, counter)
    return save(folder, counter.finish(counter.count(rows, counter.empty())))


def recount(runner: Runner, folder: str, folds: Folds, parent: Parent, fade: float) -> Recounts:
    numbers, recounts = range(len(all_targets(parent.model))), []
    for fold in fold_numbers(folds):
        files = runner.map(
            partial(_start, folds, parent, fade, folder), [(fold, n) for n in numbers]
        )
        if folds.scheme.large:
            files = [count_all_rows(runner, folder, folds, fold, file) for file in files]
        recounts.append(tuple(files))
    return tuple(recounts)


class Recounted:
    """Gives encoders the new counts. What they shared before, they share afterwards."""

    def __init__(self, model: Ensemble, load: Callable[[int], InnerTargets]) -> None:
        self._numbers = {targets: number for number, targets in enumerate(all_targets(model))}
        self._load = load
        self._loaded: dict[Targets, InnerTargets] = {}
        self._rules: dict[Rule, Rule] = {}

    def _inner(self, old: Targets) -> InnerTargets:
        if old not in self._loaded:
            self._loaded[old] = self._load(self._numbers[old])
        return self._loaded[old]

    def _rule(self, old: Rule) -> Rule:
        if not isinstance(old, Combinations):
            return old
        return self._rules.setdefault(old, Combinations(self._inner(old.targets).outer))

    def encoder(self, old: Encoder) -> Encoder:
        learned = tuple(replace(own, rule=self._rule(own.rule)) for own in old.learned)
        return replace(old, targets=old.targets and self._inner(old.targets).outer, learned=learned)

    def inner(self, old: Encoder) -> Inner:
        """With which the new encoder keeps each new row from its own label."""
        rules: dict[Rule, InnerRule | None] = {
            self._rule(own.rule): InnerCombinations(self._inner(own.rule.targets))
            for own in old.learned
            if isinstance(own.rule, Combinations)
        }
        return Inner(self._inner(old.targets) if old.targets else None, rules)
