"""The plan: which sub-models are fitted, in what order and by what route, and what each may cost."""

from dataclasses import dataclass, replace
from typing import Literal

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.stopping import FITS_BY_HALVES
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.resolve import seconds_per_fit, width_of
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.axes import Axis, count_chunks, feature_to_split
from ensemble_pipeline.structures.chunks import passes_over_rows
from ensemble_pipeline.structures.language import Structure, parse
from ensemble_pipeline.training.axes import NamedAxis, find_axes
from ensemble_pipeline.validation.folds import Folds

NO_TIME = "cut: no time left"
# A fit that is stopped early is still worth having, down to this share of its time.
USEFUL_SHARE = 0.4
# The share of its time that a sub-model may claim while one that is worth more is being fitted.
LATER_SHARE = 0.6


@stored_as("Planned")
@dataclass(frozen=True)
class Planned:
    """`structure` is the one in effect, with any shards that a large table calls for.

    `seconds` estimates all its fits on one core. `cut` gives the reason if it is not to be fitted.
    """

    name: str
    model: SubModel
    route: Literal["memory", "stream", "shards"]
    structure: str
    named_axes: dict[str, NamedAxis]
    chunks: int
    shard_rows: int
    seconds: float
    cut: str | None = None

    @property
    def axes(self) -> dict[str, Axis]:
        return {name: named.axis for name, named in self.named_axes.items()}


@stored_as("Plan")
@dataclass(frozen=True)
class Plan:
    """The sub-models in order of value, and the `reserve` of time for all that follows the fits."""

    models: tuple[Planned, ...]
    reserve: float


def _in_shards(structure: Structure, rows: int, shard_rows: int) -> Structure:
    """Put shards that fit in memory around a structure, unless it starts with such shards."""
    if structure.kind == "shards" and rows / structure.parts(rows) <= shard_rows:
        return replace(structure, count=structure.parts(rows), rows=None)
    count = 2 * -(-rows // (2 * shard_rows))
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


def plan_model(
    name: str, model: SubModel, recipe: Recipe, folds: Folds, found: dict[int, NamedAxis]
) -> Planned:
    feature_set, rows, structure = (
        folds.labelled.feature_set,
        folds.labelled.training_rows,
        parse(model.structure),
    )
    named = {
        s.column: found[feature_to_split(feature_set, s.column)]
        for s in structure.walk()
        if s.column is not None
    }
    axes = {column: own.axis for column, own in named.items()}
    shard_rows = max(1, recipe.validation.shard_cells // max(len(feature_set.features), 20))
    route: Literal["memory", "stream", "shards"] = "memory"
    if folds.scheme.large and structure.kind == "all" and LEARNERS[model.learner].streaming:
        route = "stream"
    elif folds.scheme.large:
        route, structure = "shards", _in_shards(structure, rows, shard_rows)
    _refuse_idle_settings(name, model, streamed=route == "stream")
    if (chunks := count_chunks(structure, axes, rows)) > limits.CHUNKS:
        raise UserError(
            f"sub-model {name}: {structure} makes {chunks:,} chunks, and the limit is {limits.CHUNKS:,}. "
            "Use fewer parts, or size= to join values."
        )
    seconds = (
        len(folds.numbers)
        * passes_over_rows(structure, axes)
        * seconds_per_fit(model, recipe, feature_set, rows)
    )
    learner = LEARNERS[model.learner]
    if (
        route != "stream"
        and not learner.keeps_judges
        and learner.stops_early(model.learner_settings())
    ):
        seconds *= FITS_BY_HALVES
    cut = None if width_of(model, recipe, feature_set) else "cut: the table has no such columns"
    return Planned(name, model, route, str(structure), named, chunks, shard_rows, seconds, cut)


def plan_models(engine: Engine, folds: Folds, recipe: Recipe) -> list[Planned]:
    feature_set = folds.labelled.feature_set
    columns = {s.column for model in recipe.models.values() for s in parse(model.structure).walk()}
    found = find_axes(
        engine,
        folds.labelled,
        sorted({feature_to_split(feature_set, c) for c in columns if c is not None}),
    )
    return [plan_model(name, model, recipe, folds, found) for name, model in recipe.models.items()]


def _reserve(engine: Engine, folds: Folds, recipe: Recipe, test_rows: int) -> float:
    """Saving takes a fixed time. Scoring grows with the rows, and with the models of a longer limit."""
    limit, fits = engine.budget.limit or 0, len(recipe.models) * folds.scheme.count
    per_row = (
        2e-6 + 1e-7 * len(folds.labelled.feature_set.features) + 3e-6 * fits * min(1, limit / 120)
    )
    return 2.5 + 0.015 * limit + test_rows * per_row / engine.runner.workers


def make_plan(engine: Engine, folds: Folds, recipe: Recipe, test_rows: int) -> Plan:
    reserve = _reserve(engine, folds, recipe, test_rows)
    if (room := (engine.budget.left - reserve) * engine.runner.workers) <= 0:
        raise engine.budget.too_short()
    models, any_kept = [], False
    for planned in plan_models(engine, folds, recipe):
        if not planned.cut and not planned.model.spare:
            if any_kept and planned.seconds * USEFUL_SHARE > room:
                planned = replace(planned, cut=NO_TIME)
            else:
                room, any_kept = room - planned.seconds * (LATER_SHARE if any_kept else 1), True
        models.append(planned)
    if all(planned.cut for planned in models):
        raise UserError("no sub-model of the recipe has any of this table's columns to learn from.")
    return Plan(tuple(models), reserve)
