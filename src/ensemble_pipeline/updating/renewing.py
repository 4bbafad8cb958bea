"""Plan and run the fits of an update, and assemble the new model from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.features.encoding import FoldFeatures
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.model.ensemble import FoldModel, Member
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.fit import FitResult, Scores
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Plan, Planned, Route
from ensemble_pipeline.updating.continuing import (
    Continuation,
    continue_in_a_task,
    continue_in_rounds,
)
from ensemble_pipeline.updating.parent import Parent
from ensemble_pipeline.updating.recounting import Recounted, Recounts, fold_numbers
from ensemble_pipeline.validation.capacity import Capacity
from ensemble_pipeline.validation.folds import Folds


@stored_as("Continued")
@dataclass(frozen=True)
class Continued:
    """The fits of an update.

    `judged` has each sub-model's scores on the held-out rows. `bags` has the files of its folds'
    final results.
    """

    plan: Plan
    judged: Fits
    bags: dict[str, tuple[str, ...]]


def _planned(parent: Parent, member: Member, folds: Folds) -> Planned:
    model = parent.recipe.models[member.name]
    learner, capacity = (
        LEARNERS[model.learner],
        Capacity.of(folds.labelled, parent.recipe.validation),
    )
    chunks = {term.conditions for fold in member.folds for term in fold.terms}
    streams = capacity.is_large and learner.streaming and learner.takes_start and chunks == {()}
    route: Route = "stream" if streams else "memory"
    shard_rows = capacity.shard_rows(learner)
    return Planned(member.name, model, route, model.structure, {}, len(chunks), shard_rows, 0)


def _judge_and_refit(
    run: Callable[[Continuation], FitResult], folder: str, recounts: Recounts, fit: Continuation
) -> str:
    """The file of a result with the scores of the judged fit, and the terms of the last one."""
    started = fit.clock()
    judged = final = run(replace(fit, recounts=recounts[0]))
    if len(fold_numbers(fit.folds)) > 1:
        earlier = replace(judged, terms=(), scores=Scores())
        final = run(replace(fit, fold=1, recounts=recounts[1], earlier=earlier))
    span = started, fit.clock()
    return save(folder, replace(judged, terms=final.terms, finish=final.finish, span=span))


def _in_tasks(
    runner: Runner, folder: str, fits: list[Continuation], recounts: Recounts
) -> list[str]:
    return runner.map(partial(_judge_and_refit, continue_in_a_task, folder, recounts), fits)


def _streamed(runner: Runner, folder: str, fit: Continuation, recounts: Recounts) -> str:
    run = partial(continue_in_rounds, runner=runner, folder=f"{folder}/rounds")
    return _judge_and_refit(run, folder, recounts, fit)


def _bagged_scores(_: Runner, folder: str, files: tuple[str, ...], shares: list[float]) -> str:
    results: list[FitResult] = [load(file) for file in files]
    logits = np.array(shares) @ [result.scores.plain for result in results]
    starts, ends = zip(*(result.span for result in results), strict=True)
    span = min(starts), max(ends)
    return save(folder, replace(results[0], terms=(), scores=Scores(logits), span=span))


def continue_members(
    engine: Engine, folds: Folds, parent: Parent, fade: float, recounts: Recounts
) -> Continued:
    """Whatever the metric, an update stops its fits by log loss, since AUC is blind to a new level."""
    members = parent.model.members
    plan = Plan(tuple(_planned(parent, member, folds) for member in members), 0, 0)
    fits = [
        Continuation(
            folds, planned, 0, FoldChoices(FoldFeatures()), "logloss", math.inf, engine.budget.clock,
            parent=parent, place=(number, fold), fade=fade, recounts=(),
        )
        for number, planned in enumerate(plan.models)
        for fold in range(len(members[number].folds))
    ]  # fmt: skip
    whole = [fit for fit in fits if fit.planned.route != "stream"]
    in_order = engine.cached(_in_tasks, whole, recounts)
    files = {fit.place: file for fit, file in zip(whole, in_order, strict=True)}
    for fit in fits:
        if fit.place not in files:
            files[fit.place] = engine.cached(_streamed, fit, recounts)
    bags, judged = {}, {}
    for number, member in enumerate(members):
        bag = bags[member.name] = tuple(files[number, fold] for fold in range(len(member.folds)))
        shares = [fold.share for fold in member.folds]
        judged[member.name] = (engine.cached(_bagged_scores, bag, shares),)
    return Continued(plan, Fits(dict(judged)), bags)


def renewed_members(
    parent: Parent, continued: Continued, recounts: Recounts, weights: list[float]
) -> tuple[Member, ...]:
    recounted = Recounted(parent.model, lambda number: load(recounts[-1][number]))
    members = []
    for member, weight in zip(parent.model.members, weights, strict=True):
        bag = []
        for old, file in zip(member.folds, continued.bags[member.name], strict=True):
            result: FitResult = load(file)
            terms = tuple(replace(term, weight=term.weight * old.share) for term in result.terms)
            intercept = old.share * result.finish.intercept
            bag.append(FoldModel(recounted.encoder(old.encoder), terms, old.share, intercept))
        members.append(replace(member, weight=weight, folds=tuple(bag)))
    return tuple(members)
