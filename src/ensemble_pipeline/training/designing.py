"""Turn the recipe as written into the one that will be trained."""

from functools import partial

from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner, run_one
from ensemble_pipeline.features.screening import fit_probe, segment_candidates, segment_scores
from ensemble_pipeline.recipes.adapt import adapt
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.recipes.resolve import resolve
from ensemble_pipeline.validation.capacity import Capacity
from ensemble_pipeline.validation.folds import Folds

# High enough that the choice, made on one fold's training rows, cannot flatter the other folds.
_SURE = 5.0
_ROWS_SCREENED = 30_000


def _find_segment(folds: Folds) -> str | None:
    feature_set = folds.labelled.feature_set
    probe = fit_probe(feature_set, folds.training(0).thinned(_ROWS_SCREENED), folds.scheme.seed)
    scores = {
        feature.name: score
        for j, score in segment_scores(feature_set, probe).items()
        if (feature := feature_set.features[j]).columns == (feature.name,)
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] > _SURE else None


def _segment(runner: Runner, _: str, folds: Folds) -> str | None:
    return run_one(runner, partial(_find_segment, folds))


def find_segment(engine: Engine, folds: Folds) -> str | None:
    """A column within whose values the slopes surely differ."""
    if folds.scheme.large or not segment_candidates(folds.labelled.feature_set):
        return None
    return engine.cached(_segment, folds)


def design(
    folds: Folds,
    recipe: Recipe,
    only: tuple[str, ...],
    time_limit: float | None,
    segment: str | None = None,
) -> Recipe:
    feature_set, rows = folds.labelled.feature_set, folds.labelled.usable_rows
    validation = recipe.validation_request.within(rows, feature_set.width, time_limit)
    recipe = recipe.model_copy(update={"validation": validation})
    if recipe.adapt:
        if only:  # A sub-model that is asked for by name is no spare.
            recipe = recipe.model_copy(update={"models": recipe.models | recipe.only(only).models})
        is_long = Capacity.of(folds.labelled, recipe.validation).is_long
        fits = len(folds.numbers)
        recipe = adapt(recipe, feature_set, rows, fits, time_limit, segment, is_long=is_long)
    return resolve(recipe, feature_set, rows, only)
