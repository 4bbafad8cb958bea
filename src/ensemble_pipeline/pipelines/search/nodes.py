"""Search for a training structure and for feature subsets."""

from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.training.designing import design
from ensemble_pipeline.training.search import Search, search
from ensemble_pipeline.validation.folds import Split


def search_recipe(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    recipe: Recipe,
    only: list[str],
    time_limit: float | None,
    metric: Metric,
) -> tuple[Recipe, Search]:
    """Try splits, shards and generated subsets, and add to the recipe those that surely help."""
    folds = split.of(parts.read_as(feature_set))
    return search(engine, folds, design(folds, recipe, tuple(only), time_limit), metric)
