"""Search for a structure and for the subset rule's k and t, by validation.

Every candidate is tried with logistic regression. Successive halving gives the candidates a ninth
of one fold's rows, the better third a third, and the finalists every fold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.execution.budget import Clock
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import share_out
from ensemble_pipeline.features.encoding import FoldFeatures
from ensemble_pipeline.features.screening import FEW_VALUES, fit_probe
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.subsets import Generated, generate_subsets, rank
from ensemble_pipeline.metrics import Metric, loss
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.resolve import resolve
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.language import Structure
from ensemble_pipeline.training.axes import find_axes
from ensemble_pipeline.training.chunked import fit_sample
from ensemble_pipeline.training.finishing import finish
from ensemble_pipeline.training.fit import Fit
from ensemble_pipeline.training.fold_features import FoldChoices, Subsets
from ensemble_pipeline.training.planning import Planned, plan_model
from ensemble_pipeline.validation.folds import Folds
from ensemble_pipeline.validation.intervals import paired_intervals

# Shares of the time left: for the search, and within it for its first two races.
_SEARCH_SHARE = 0.4
_SPLITS_SHARE = 0.6
_REFINEMENTS_SHARE = 0.5
_FEWEST_ROWS = 2000
_MOST_ROWS = 200_000
_FINALISTS = 3
_THINNING = 3
_SHARDS = (3, 10)
# A number with many values is split into so many runs, unless they are too many or too rare.
_RUNS = 4
_MOST_VALUES = 1000
_ROWS_PER_VALUE = 20
# A gain must pass this many half-widths of its 95% interval, since it is the best of many.
_MARGIN = 1.5
_LEAST_GAIN = 1e-4
_SUBSETS = 2
_ADDED_MODELS = 2
_SUBSET = "searched"


@stored_as("Trial")
@dataclass(frozen=True)
class Trial:
    """A candidate's loss on so many rows and folds. `span` is when it was tried."""

    structure: str
    k: int | None
    t: int | None
    rows: int
    folds: int
    loss: float
    span: tuple[float, float] = field(compare=False)


@stored_as("Search")
@dataclass(frozen=True)
class Search:
    """What a search found, and all that it tried."""

    structure: str
    subsets: Generated | None
    trials: tuple[Trial, ...]

    def __str__(self) -> str:
        structure = f"the best structure is {self.structure}"
        if self.structure == "all":
            structure = "no split helps"
        subsets = (
            f"subsets of k={self.subsets.k}, t={self.subsets.t}" if self.subsets else "all features"
        )
        return f"Search of {len(self.trials)} trials: {structure}, with {subsets}."


@dataclass(frozen=True)
class _Candidate:
    structure: Structure = Structure()
    rule: Generated | None = None


@dataclass(frozen=True)
class _Scored:
    logits: Floats
    label: Floats
    weight: Floats
    group: Keys
    times: Floats


_Attempt = tuple[Planned, Generated | None, int]


def _join(each: Sequence[_Scored]) -> _Scored:
    columns = zip(*(vars(own).values() for own in each), strict=True)
    return _Scored(*map(np.concatenate, columns))


@dataclass(frozen=True)
class _Trier:
    """Tries candidates in a task, on so many `rows`, until the clock says `ends`."""

    folds: Folds
    metric: Metric
    sub_models: int
    rows: int
    ends: float
    clock: Clock

    def __call__(self, attempts: Sequence[_Attempt]) -> list[_Scored | None]:
        return [None if self.clock() > self.ends else self._score(*own) for own in attempts]

    def _subsets(self, rule: Generated | None, fold: int) -> list[Subsets]:
        if not rule:
            return [{}]
        feature_set = self.folds.labelled.feature_set
        rows = self.folds.training(fold).thinned(self.rows)
        ranking = rank(fit_probe(feature_set, rows, self.folds.scheme.seed))
        generated = generate_subsets(rule, len(feature_set.features), self.sub_models, _SUBSETS)
        return [{_SUBSET: ranking.select(own)} for own in generated]

    def _score(self, planned: Planned, rule: Generated | None, fold: int) -> _Scored:
        logits, started = [], self.clock()
        for subsets in self._subsets(rule, fold):
            choices = FoldChoices(FoldFeatures(subsets=subsets))
            fit = Fit(self.folds, planned, fold, choices, self.metric, math.inf, self.clock)
            logits.append(finish(fit, fit_sample(fit, self.rows), None).scores.plain)
        held_out = self.folds.held_out(fold)
        assert held_out is not None
        judged = held_out.label, held_out.weight, held_out.group
        return _Scored(np.mean(logits, axis=0), *judged, np.array([started, self.clock()]))


def _splits(feature_set: FeatureSet) -> dict[int, Structure]:
    """By feature: a split by each value where they are few, or by runs of a number's values."""
    most_values = min(_MOST_VALUES, feature_set.sampled_rows / _ROWS_PER_VALUE)
    splits = {}
    for j, feature in enumerate(feature_set.features):
        distinct = feature_set.profiles[j].distinct
        if feature.columns != (feature.name,) or distinct <= 1 or j in feature_set.directions:
            continue
        if distinct <= FEW_VALUES:
            splits[j] = Structure("by", column=feature.name)
        elif feature_set.is_number(j) and distinct <= most_values:
            splits[j] = Structure("by", math.ceil(distinct / _RUNS), column=feature.name)
    return splits


def _refinements(best: Structure, others: list[Structure], rows: int) -> list[Structure]:
    """The best split inside shards, and with each of the others inside it or beside it."""
    inner = () if best.kind == "all" else (best,)
    refined = [Structure("shards", n, inner=inner) for n in _SHARDS if rows / n >= _FEWEST_ROWS]
    for other in others:
        refined += [replace(best, inner=(other,)), Structure("shards", 1, inner=(best, other))]
    return refined


class _Searcher:
    """Races candidates against the best so far, and keeps a record of the `trials`."""

    def __init__(self, engine: Engine, folds: Folds, recipe: Recipe, metric: Metric) -> None:
        self.runner, self.clock = engine.runner, engine.budget.clock
        self.folds, self.metric = folds, metric
        self.sub_models = len(recipe.models) + _ADDED_MODELS
        self.rows = min(folds.labelled.usable_rows, _MOST_ROWS)
        self.trials: list[Trial] = []
        models = {"trial": SubModel.model_validate({"learner": "logistic"})}
        plain = recipe.model_copy(update={"models": models, "subsets": {}})
        self.recipe = resolve(plain, folds.labelled.feature_set, self.rows)
        self.splits = _splits(folds.labelled.feature_set)
        self.axes = find_axes(engine, folds.labelled, list(self.splits))
        self.ends = self.clock() + _SEARCH_SHARE * engine.budget.left

    def _plan(self, candidate: _Candidate) -> Planned:
        model = self.recipe.models["trial"].changed(
            structure=str(candidate.structure), features={"subset": _SUBSET}
        )
        return plan_model("trial", model, self.recipe, self.folds, self.axes, sampled=True)

    def _score(
        self, candidates: list[_Candidate], rows: int, folds: int, ends: float
    ) -> dict[_Candidate, _Scored]:
        """Those of the candidates that there was time to try on the first so many `folds`."""
        plans = [(self._plan(own), own.rule) for own in candidates]
        attempts = [(planned, rule, fold) for planned, rule in plans for fold in range(folds)]
        trier = _Trier(self.folds, self.metric, self.sub_models, rows, ends, self.clock)
        by_task = self.runner.map(trier, share_out(attempts, 2 * self.runner.workers))
        answers = list(chain.from_iterable(by_task))
        scored = {}
        for i, candidate in enumerate(candidates):
            by_fold = list(filter(None, answers[i * folds : (i + 1) * folds]))
            if len(by_fold) < folds:
                continue
            own = scored[candidate] = _join(by_fold)
            k, t = (candidate.rule.k, candidate.rule.t) if candidate.rule else (None, None)
            span = float(own.times.min()), float(own.times.max())
            self.trials.append(
                Trial(str(candidate.structure), k, t, rows, folds, self._loss(own), span)
            )
        return scored

    def _loss(self, scored: _Scored) -> float:
        return loss(self.metric, scored.logits, scored.label, scored.weight)

    def _ranked(self, scored: dict[_Candidate, _Scored]) -> list[_Candidate]:
        return sorted(scored, key=lambda own: self._loss(scored[own]))

    def _surely_better(self, scored: _Scored, than: _Scored) -> bool:
        ((gap, low, high),) = paired_intervals(
            self.metric, scored.logits[None], than.logits, than.label, than.weight, than.group
        )
        gain = gap if self.metric == "auc" else -gap
        return bool(gain > max(_MARGIN * (high - low) / 2, _LEAST_GAIN))

    def _finalists(self, candidates: list[_Candidate], now: float, ends: float) -> list[_Candidate]:
        """Thin the candidates out on ever more rows of one fold."""
        sizes = (self.rows // _THINNING**2, self.rows // _THINNING)
        rungs = [rows for rows in sizes if rows >= _FEWEST_ROWS] or [self.rows]
        for number, rows in enumerate(rungs, 1):
            if len(candidates) <= _FINALISTS:
                break
            scored = self._score(
                candidates, rows, 1, now + (ends - now) * number / (len(rungs) + 1)
            )
            kept = (
                _FINALISTS
                if number == len(rungs)
                else max(_FINALISTS, len(candidates) // _THINNING)
            )
            candidates = (self._ranked(scored) or candidates)[:kept]
        return candidates

    def _race(
        self, holder: _Candidate, candidates: list[_Candidate], share: float
    ) -> list[_Candidate]:
        """The finalists that surely beat the holder, best first, or else the holder alone.

        The race may take this `share` of the search's time left.
        """
        if not candidates:
            return [holder]
        now = self.clock()
        ends = now + share * (self.ends - now)
        finalists = self._finalists(candidates, now, ends)
        scored = self._score([holder, *finalists], self.rows, self.folds.scheme.count, ends)
        if (held := scored.pop(holder, None)) is None:
            return [holder]
        winners = [own for own in self._ranked(scored) if self._surely_better(scored[own], held)]
        return winners or [holder]

    def run(self) -> Search:
        """Find the best split, then refine it, then find a rule for subsets to go with it."""
        splits = [_Candidate(own) for own in self.splits.values()]
        best, *others = self._race(_Candidate(), splits, _SPLITS_SHARE)
        refined = _refinements(best.structure, [own.structure for own in others], self.rows)
        best = self._race(best, [_Candidate(own) for own in refined], _REFINEMENTS_SHARE)[0]
        count = self.sub_models
        rules = [Generated(k=k, t=t) for k in range(1, count) for t in (1, count)]
        best = self._race(best, [replace(best, rule=rule) for rule in rules], 1)[0]
        return Search(str(best.structure), best.rule, tuple(self.trials))


def search(engine: Engine, folds: Folds, base: Recipe, metric: Metric) -> tuple[Recipe, Search]:
    """A designed recipe gains a logistic sub-model with what was found, and trees to share its subset."""
    found = _Searcher(engine, folds, base, metric).run()
    features = {"subset": _SUBSET} if found.subsets else {}
    added = {}
    if found.structure != "all" or found.subsets:
        added["searched_logistic"] = {
            "learner": "logistic",
            "structure": found.structure,
            "features": features,
        }
    if found.subsets:
        added["searched_trees"] = {"learner": "xgboost", "features": features}
    models = {name: SubModel.model_validate(model) for name, model in added.items()}
    subsets = base.subsets | ({_SUBSET: found.subsets} if found.subsets else {})
    # The new sub-models come first, and replace any of the same name.
    whole = base.model_copy(update={"models": models | base.models | models, "subsets": subsets})
    return resolve(whole, folds.labelled.feature_set, folds.labelled.usable_rows), found
