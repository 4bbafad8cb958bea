"""Fit a portfolio to the table's size, its kinds of column and the time at hand."""

from collections.abc import Callable
from functools import partial

from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.resolve import seconds_per_fit
from ensemble_pipeline.recipes.validation import OVERHEAD
from ensemble_pipeline.structures.language import Structure

# A sub-model takes the slowest pace at which it needs no more than this share of the time.
_PACED_SHARE = 0.15
_FEWEST_FOR_SUBSETS = 30
# Learned features are found before any fit, and cannot be hurried. They need so many seconds to spare.
_LEARNING_SECONDS = 10
# A constant, so that the model does not depend on the machine.
_CORES = 2
# Without a limit, paces are chosen as if for so many seconds, and more for a larger table.
_USUAL_SECONDS = 20
_CELLS_PER_SECOND = 1e5


def _core_seconds(cells: int, time_limit: float | None) -> float:
    if time_limit:
        return _CORES * (time_limit - OVERHEAD)
    return _CORES * (_USUAL_SECONDS + cells / _CELLS_PER_SECOND)


def _is_wanted(model: SubModel, feature_set: FeatureSet, time_limit: float | None) -> bool:
    if not model.spare:
        return True
    if model.features.subset and len(feature_set.features) < _FEWEST_FOR_SUBSETS:
        return False
    return bool(time_limit)


def _for_a_large_table(model: SubModel, feature_set: FeatureSet) -> SubModel:
    when_large = LEARNERS[model.learner].when_large
    if when_large is None:
        return model
    most_values = max((profile.distinct for profile in feature_set.categories), default=0)
    return model.changed(**when_large(most_values))


def _paced(model: SubModel, seconds_of: Callable[[SubModel], float], allowed: float) -> SubModel:
    """At its learner's first pace that is quick enough, or else the last, unless the recipe sets one."""
    paces = LEARNERS[model.learner].paces
    if any(setting in model.settings for pace in paces for setting in pace):
        return model
    paced = model
    for pace in paces:
        paced = model.changed(settings=pace)
        if seconds_of(paced) <= allowed:
            break
    return paced


def adapt(
    recipe: Recipe,
    feature_set: FeatureSet,
    rows: int,
    fits: int,
    time_limit: float | None,
    segment: str | None,
    *,
    is_long: bool,
) -> Recipe:
    """The recipe for this table. `segment` is a column between whose values the slopes differ."""
    cells = rows * len(feature_set.features)
    allowed = _PACED_SHARE * _core_seconds(cells, time_limit) / fits
    seconds_of = partial(seconds_per_fit, recipe=recipe, feature_set=feature_set, rows=rows)
    models = {}
    for name, model in recipe.models.items():
        if not _is_wanted(model, feature_set, time_limit):
            continue
        if is_long:
            model = _for_a_large_table(model, feature_set)
        if time_limit and time_limit < OVERHEAD + _LEARNING_SECONDS:
            model = model.changed(features={"arithmetic": False, "combinations": False})
        models[name] = _paced(model, seconds_of, allowed)
    if segment is not None:
        structure = str(Structure("by", column=segment))
        split = SubModel.model_validate({"learner": "logistic", "structure": structure})
        models.setdefault("logistic_by_segment", split)
    return recipe.model_copy(update={"models": models})
