"""The plan: which sub-models are fitted, in what order and by what route, and what each may cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import Learner
from ensemble_pipeline.learners.stopping import FITS_BY_HALVES
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.resolve import seconds_per_fit, width_of
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.axes import Axis, count_chunks, feature_to_split, passes_over_rows
from ensemble_pipeline.structures.language import Structure, parse
from ensemble_pipeline.training.axes import NamedAxis, find_axes
from ensemble_pipeline.validation.capacity import Capacity, count_shards
from ensemble_pipeline.validation.folds import Folds

Route = Literal["memory", "stream", "shards"]
Cut = Literal["no_time", "no_columns", "not_monotone"]

# A fit that is stopped early is still worth having, down to this share of its time.
USEFUL_SHARE = 0.4
# The share of its time that a sub-model may claim while one that is worth more is being fitted.
LATER_SHARE = 0.6
# The time kept for saving, and for scoring the test rows.
_SAVING_SECONDS = 2.5
_SAVING_SHARE = 0.015
_SECONDS_PER_ROW = 2e-6
_SECONDS_PER_CELL = 1e-7
_SECONDS_PER_ROW_AND_FIT = 3e-6
_LIMIT_FOR_FULL_MODELS = 120
# What Spark takes to start a fit and to return its result.
_SECONDS_PER_FIT = 0.2
_ROWS_PER_BUSY_WORKER = 10_000_000


@stored_as("Planned")
@dataclass(frozen=True)
class Planned:
    """A sub-model, and how it will be fitted.

    `structure` is the one in effect, with any shards that the table's size calls for.
    `seconds` estimates all its fits on one core. `cut` gives the reason if it is not to be fitted.
    """

    name: str
    model: SubModel
    route: Route
    structure: str
    named_axes: dict[str, NamedAxis]
    chunks: int
    shard_rows: int
    seconds: float
    cut: Cut | None = None

    @property
    def axes(self) -> dict[str, Axis]:
        return {name: named.axis for name, named in self.named_axes.items()}


@stored_as("Plan")
@dataclass(frozen=True)
class Plan:
    """The sub-models in order of value, and the `reserve` of time for all that follows the fits.

    `forecast` is roughly how many seconds the fits will take if nothing limits them.
    """

    models: tuple[Planned, ...]
    reserve: float
    forecast: float


def _in_shards(structure: Structure, rows: int, shard_rows: int) -> Structure:
    """Put shards that fit in memory around a structure, unless it starts with such shards."""
    if structure.kind == "shards" and rows / structure.count_for(rows) <= shard_rows:
        return replace(structure, count=structure.count_for(rows), rows=None)
    count = count_shards(rows, shard_rows)
    return Structure("shards", count, inner=() if structure.kind == "all" else (structure,))


def _refuse_idle_settings(name: str, model: SubModel, *, streamed: bool) -> None:
    """A setting that would be logged and then ignored is a mistake."""
    learner = LEARNERS[model.learner]
    if learner.streaming is None:
        return
    if streamed:
        idle = learner.streaming.idle_settings
        why = "this table is large, so it is streamed. Remove it, or set `structure: shards(2)`"
    else:
        idle = learner.streaming.own_settings
        why = "it applies only where a large table is streamed, without a structure. Remove it"
    given, defaults = model.learner_settings(), learner.settings()
    for setting in idle:
        if getattr(given, setting) != getattr(defaults, setting):
            raise UserError(f"models.{name}.settings.{setting} cannot apply: {why}.")


def _route(learner: Learner, structure: Structure, capacity: Capacity) -> tuple[Route, Structure]:
    """How a fit gets its rows, and the structure in effect."""
    if capacity.fits_whole(learner):
        return "memory", structure
    if capacity.is_large and learner.streaming and structure.kind == "all":
        return "stream", structure
    if (
        capacity.is_large
        and capacity.rows <= capacity.shard_rows(learner)
        and structure.kind != "shards"
    ):
        return "shards", structure  # One task reads all the blocks, and keeps only their inputs.
    sharded = _in_shards(structure, capacity.rows, capacity.shard_rows(learner))
    return ("shards" if capacity.is_large else "memory"), sharded


def _runs_per_fit(model: SubModel, route: Route) -> int:
    """A learner that stops early but keeps no judges is run again for each half of the held-out rows."""
    learner = LEARNERS[model.learner]
    if route == "stream" or learner.keeps_judges:
        return 1
    return FITS_BY_HALVES if learner.stops_early(model.learner_settings()) else 1


def _split_columns(model: SubModel) -> list[str]:
    return [own.column for own in parse(model.structure).walk() if own.column is not None]


def plan_model(
    name: str,
    model: SubModel,
    recipe: Recipe,
    folds: Folds,
    found: dict[int, NamedAxis],
    *,
    sampled: bool = False,
) -> Planned:
    """`sampled` fits see only a sample, and so stay in memory whatever the table's size."""
    feature_set, rows = folds.labelled.feature_set, folds.labelled.usable_rows
    learner, capacity = LEARNERS[model.learner], Capacity.of(folds.labelled, recipe.validation)
    route: Route = "memory"
    structure = parse(model.structure)
    if not sampled:
        route, structure = _route(learner, structure, capacity)
    _refuse_idle_settings(name, model, streamed=route == "stream")

    named = {own: found[feature_to_split(feature_set, own)] for own in _split_columns(model)}
    axes = {column: own.axis for column, own in named.items()}
    if (chunks := count_chunks(structure, axes, rows)) > limits.CHUNKS:
        raise UserError(
            f"sub-model {name}: {structure} makes {chunks:,} chunks, and the limit is {limits.CHUNKS:,}. "
            "Use fewer parts, or size= to join values."
        )

    passes = len(folds.numbers) * passes_over_rows(structure, axes) * _runs_per_fit(model, route)
    seconds = passes * seconds_per_fit(model, recipe, feature_set, rows)
    cut: Cut | None = None if width_of(model, recipe, feature_set) else "no_columns"
    if any(axis.feature in feature_set.directions for axis in axes.values()):
        cut = "not_monotone"
    shard_rows = capacity.shard_rows(learner)
    return Planned(name, model, route, str(structure), named, chunks, shard_rows, seconds, cut)


def plan_models(engine: Engine, folds: Folds, recipe: Recipe) -> list[Planned]:
    feature_set = folds.labelled.feature_set
    columns = {column for model in recipe.models.values() for column in _split_columns(model)}
    features = sorted({feature_to_split(feature_set, column) for column in columns})
    found = find_axes(engine, folds.labelled, features)
    return [plan_model(name, model, recipe, folds, found) for name, model in recipe.models.items()]


def _reserve(engine: Engine, folds: Folds, recipe: Recipe, test_rows: int) -> float:
    """Saving takes a fixed time. Scoring grows with the rows, and with the models of a longer limit."""
    limit = engine.budget.limit or 0
    fits = len(recipe.models) * folds.scheme.count
    per_row = _SECONDS_PER_ROW + _SECONDS_PER_CELL * folds.labelled.feature_set.width
    per_row += _SECONDS_PER_ROW_AND_FIT * fits * min(1, limit / _LIMIT_FOR_FULL_MODELS)
    return _SAVING_SECONDS + _SAVING_SHARE * limit + test_rows * per_row / engine.runner.workers


def _cut_to_fit(models: list[Planned], room: float) -> Iterator[Planned]:
    """Cut the sub-models that `room` seconds on one core leave too little for, but never the first."""
    first = True
    for planned in models:
        if planned.cut or planned.model.spare:
            yield planned
        elif not first and planned.seconds * USEFUL_SHARE > room:
            yield replace(planned, cut="no_time")
        else:
            room -= planned.seconds * (1 if first else LATER_SHARE)
            first = False
            yield planned


def _forecast(models: Sequence[Planned], folds: Folds, workers: int) -> float:
    """A learner's fits run together. Those of a large table run one by one, each in a few tasks."""
    fitted = [planned for planned in models if not planned.cut]
    seconds = sum(planned.seconds + _SECONDS_PER_FIT * len(folds.numbers) for planned in fitted)
    if folds.scheme.large:
        tasks = count_shards(folds.labelled.usable_rows, _ROWS_PER_BUSY_WORKER)
    else:
        tasks = len(folds.numbers) * max(Counter(own.model.learner for own in fitted).values())
    return seconds / min(workers, tasks)


def make_plan(engine: Engine, folds: Folds, recipe: Recipe, test_rows: int) -> Plan:
    reserve = _reserve(engine, folds, recipe, test_rows)
    if (room := (engine.budget.left - reserve) * engine.runner.workers) <= 0:
        raise engine.budget.too_short()
    models = tuple(_cut_to_fit(plan_models(engine, folds, recipe), room))
    if all(planned.cut for planned in models):
        if folds.labelled.feature_set.monotone:
            raise UserError(
                "--monotone leaves no sub-model: each splits by such a column, or has no other "
                "and cannot keep it in order. Add one of logistic, xgboost or network."
            )
        raise UserError("no sub-model of the recipe has any of this table's columns to learn from.")
    return Plan(models, reserve, _forecast(models, folds, engine.runner.workers))
