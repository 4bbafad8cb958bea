"""Search for a structure and for the subset rule's k and t, by validation.

Every candidate is tried with logistic regression. Successive halving gives the candidates a ninth
of one fold's rows, the better third a third, and the finalists every fold.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import share_out
from ensemble_pipeline.features.encoding import FoldFeatures
from ensemble_pipeline.features.screening import FEW_VALUES, fit_probe
from ensemble_pipeline.features.subsets import Generated, generate_subsets, rank
from ensemble_pipeline.metrics import Metric, loss
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.resolve import resolve
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.language import Structure
from ensemble_pipeline.training.axes import find_axes
from ensemble_pipeline.training.chunked import fit_piece
from ensemble_pipeline.training.finishing import finish
from ensemble_pipeline.training.fit import Fit
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Planned, plan_model
from ensemble_pipeline.validation.folds import Folds
from ensemble_pipeline.validation.intervals import paired_intervals

_SEARCH_SHARE = 0.4
_FEWEST_ROWS = 2000
_MOST_ROWS = 200_000
_FINALISTS = 3
_RUNS = 4
# A gain must pass this many half-widths of its 95% interval, since it is the best of many.
_MARGIN = 1.5
_SUBSET = "searched"


@stored_as("Trial")
@dataclass(frozen=True)
class Trial:
    structure: str
    k: int | None
    t: int | None
    rows: int
    folds: int
    loss: float


@stored_as("Search")
@dataclass(frozen=True)
class Search:
    structure: str
    subsets: Generated | None
    trials: tuple[Trial, ...]

    def __str__(self) -> str:
        scheme = (
            "no split helps"
            if self.structure == "all"
            else f"the best structure is {self.structure}"
        )
        subsets = (
            f"subsets of k={self.subsets.k}, t={self.subsets.t}" if self.subsets else "all features"
        )
        return f"Search of {len(self.trials)} trials: {scheme}, with {subsets}."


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


_Task = tuple[Planned, Generated | None, int]


def _try(
    folds: Folds, metric: Metric, rows: int, sub_models: int, ends: float, tasks: Sequence[_Task]
) -> list[_Scored | None]:
    feature_set, scored = folds.labelled.feature_set, list[_Scored | None]()
    for planned, rule, fold in tasks:
        if time.time() > ends:
            scored.append(None)
            continue
        subsets: list[dict[str, tuple[int, ...]]] = [{}]
        if rule:
            probe = fit_probe(feature_set, folds.training(fold).thinned(rows), folds.scheme.seed)
            ranking = rank(probe)
            subsets = [
                {_SUBSET: ranking.select(own)}
                for own in generate_subsets(rule, len(feature_set.features), sub_models, 2)
            ]
        logits = []
        for chosen in subsets:
            fit = Fit(
                folds, planned, fold, FoldChoices(FoldFeatures(subsets=chosen)), metric, math.inf
            )
            outcome = finish(fit, fit_piece(fit, None, 1, (0, math.inf), rows), None)
            logits.append(outcome.scores.plain)
        held_out = folds.held_out(fold)
        assert held_out is not None
        scored.append(
            _Scored(np.mean(logits, axis=0), held_out.label, held_out.weight, held_out.group)
        )
    return scored


class _Searcher:
    def __init__(
        self, engine: Engine, folds: Folds, recipe: Recipe, metric: Metric, sub_models: int
    ) -> None:
        self.metric = metric
        self.engine, self.folds, self.sub_models, self.trials = (
            engine,
            folds,
            sub_models,
            list[Trial](),
        )
        feature_set, self.rows = (
            folds.labelled.feature_set,
            min(folds.labelled.training_rows, _MOST_ROWS),
        )
        plain = recipe.model_copy(
            update={
                "models": {"trial": SubModel.model_validate({"learner": "logistic"})},
                "subsets": {},
            }
        )
        self.recipe = resolve(plain, feature_set, self.rows)
        self.splits = {
            j: Structure(
                "by",
                1 if profile.distinct <= FEW_VALUES else -(-profile.distinct // _RUNS),
                column=feature.name,
            )
            for j, (feature, profile) in enumerate(
                zip(feature_set.features, feature_set.profiles, strict=True)
            )
            if feature.columns == (feature.name,) and profile.distinct > 1
            if profile.distinct <= FEW_VALUES
            or (
                feature_set.is_number(j)
                and profile.distinct <= min(1000, feature_set.sampled_rows / 20)
            )
        }
        self.axes = find_axes(engine, folds.labelled, list(self.splits))

    def _score(
        self, candidates: list[_Candidate], rows: int, fold_count: int, ends: float
    ) -> dict[_Candidate, _Scored]:
        in_memory = replace(self.folds, scheme=replace(self.folds.scheme, large=False))
        tasks = []
        for candidate in candidates:
            model = self.recipe.models["trial"].changed(
                structure=str(candidate.structure), features={"subset": _SUBSET}
            )
            planned = plan_model("trial", model, self.recipe, in_memory, self.axes)
            tasks += [(planned, candidate.rule, fold) for fold in range(fold_count)]
        runner, metric = self.engine.runner, self.metric
        attempt = partial(_try, self.folds, metric, rows, self.sub_models, ends)
        answers = [
            own
            for part in runner.map(attempt, share_out(tasks, 2 * runner.workers))
            for own in part
        ]
        scored = {}
        for i, candidate in enumerate(candidates):
            if (
                len(parts := list(filter(None, answers[i * fold_count : (i + 1) * fold_count])))
                == fold_count
            ):
                own = scored[candidate] = _Scored(
                    *map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True))
                )
                k, t = (candidate.rule.k, candidate.rule.t) if candidate.rule else (None, None)
                self.trials.append(
                    Trial(str(candidate.structure), k, t, rows, fold_count, self._loss(own))
                )
        return scored

    def _loss(self, scored: _Scored) -> float:
        return loss(self.metric, scored.logits, scored.label, scored.weight)

    def _surely_better(self, scored: _Scored, than: _Scored) -> bool:
        metric = self.metric
        ((gap, low, high),) = paired_intervals(
            metric, scored.logits[None], than.logits, than.label, than.weight, than.group
        )
        return bool((gap if metric == "auc" else -gap) > max(_MARGIN * (high - low) / 2, 1e-4))

    def race(
        self, holder: _Candidate, candidates: list[_Candidate], share: float
    ) -> list[_Candidate]:
        """The finalists that surely beat the holder, best first. `share` is of the search's time left."""
        now = time.time()
        ends = now + share * (self.ends - now)
        rungs = [rows for rows in (self.rows // 9, self.rows // 3) if rows >= _FEWEST_ROWS] or [
            self.rows
        ]
        for number, rows in enumerate(rungs, 1):
            if len(candidates) > _FINALISTS:
                scored = self._score(
                    candidates, rows, 1, now + (ends - now) * number / (len(rungs) + 1)
                )
                kept = _FINALISTS if number == len(rungs) else max(_FINALISTS, len(candidates) // 3)
                candidates = (
                    sorted(scored, key=lambda own: self._loss(scored[own]))[:kept]
                    or candidates[:kept]
                )
        scored = (
            self._score([holder, *candidates], self.rows, self.folds.scheme.count, ends)
            if candidates
            else {}
        )
        winners = [
            own
            for own in candidates
            if {own, holder} <= scored.keys() and self._surely_better(scored[own], scored[holder])
        ]
        return sorted(winners, key=lambda own: self._loss(scored[own]))

    def run(self) -> Search:
        self.ends = time.time() + _SEARCH_SHARE * self.engine.budget.left
        best = _Candidate()
        if winners := self.race(best, [_Candidate(own) for own in self.splits.values()], 0.6):
            best = winners[0]
        first, others = best.structure, [own.structure for own in winners[1:]]
        inner = () if first.kind == "all" else (first,)
        refined = [
            Structure("shards", count, inner=inner)
            for count in (3, 10)
            if self.rows / count >= _FEWEST_ROWS
        ]
        refined += [
            own
            for o in others
            for own in (replace(first, inner=(o,)), Structure("shards", 1, inner=(first, o)))
        ]
        best = next(iter(self.race(best, [_Candidate(own) for own in refined], 0.5)), best)
        n = self.sub_models
        rules = [Generated(k=k, t=t) for k in range(1, n) for t in sorted({1, n})]
        best = next(iter(self.race(best, [replace(best, rule=rule) for rule in rules], 1)), best)
        return Search(str(best.structure), best.rule, tuple(self.trials))


def search(engine: Engine, folds: Folds, base: Recipe, metric: Metric) -> tuple[Recipe, Search]:
    """A designed recipe gains a logistic sub-model with what was found, and trees to share its subset."""
    found = _Searcher(engine, folds, base, metric, len(base.models) + 2).run()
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
    whole = base.model_copy(update={"models": models | base.models | models, "subsets": subsets})
    return resolve(whole, folds.labelled.feature_set, folds.labelled.training_rows), found
