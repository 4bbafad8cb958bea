"""Turn the recipe as written into the one that will be trained."""

from functools import partial

from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.features.screening import fit_probe, segment_candidates, segment_scores
from ensemble_pipeline.recipes.adapt import adapt
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.recipes.resolve import resolve
from ensemble_pipeline.validation.folds import Folds

# High enough that the choice, made on one fold's training rows, cannot flatter the other folds.
_SURE = 5.0
_ROWS_SCREENED = 30_000


def _find_segment(folds: Folds) -> str | None:
    feature_set = folds.labelled.feature_set
    scores = segment_scores(
        feature_set,
        fit_probe(feature_set, folds.training(0).thinned(_ROWS_SCREENED), folds.scheme.seed),
    )
    names = {
        j: feature_set.features[j].name
        for j in scores
        if feature_set.features[j].columns == (feature_set.features[j].name,)
    }
    best = max(names, key=lambda j: scores[j], default=None)
    return names[best] if best is not None and scores[best] > _SURE else None


def design(bench: Workbench, folds: Folds, recipe: Recipe, *, screen: bool = True) -> Recipe:
    options, labelled = bench.options, folds.labelled
    if recipe.adapt:
        segment = None
        if (
            screen
            and not options.only
            and not folds.scheme.large
            and segment_candidates(labelled.feature_set)
        ):
            segment = bench.work.once(
                "segment", folds.key, lambda _: run_one(bench.runner, partial(_find_segment, folds))
            )
        named = {
            name: model.changed(spare=False)
            for name, model in recipe.models.items()
            if name in options.only
        }
        recipe = recipe.model_copy(update={"models": recipe.models | named})
        recipe = adapt(
            recipe,
            labelled.feature_set,
            labelled.training_rows,
            len(folds.numbers),
            options.time_limit,
            segment,
        )
    return resolve(recipe, labelled.feature_set, labelled.training_rows, options.only)
