"""Fit a portfolio to the table's size, its kinds of column and the time at hand."""

from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.resolve import seconds_per_fit
from ensemble_pipeline.recipes.validation import OVERHEAD
from ensemble_pipeline.structures.language import Structure

_TREE_RATES = (0.02, 0.03, 0.05, 0.08, 0.12, 0.2, 0.3)
_TREE_SHARE = 0.15
_FEWEST_FOR_SUBSETS = 30
_MANY_VALUES = 100
_LARGE_DECAY = 0.02
_CORES = 2


def _for_a_large_table(model: SubModel, feature_set: FeatureSet) -> SubModel:
    """Streaming learners learn a weight or a vector for each value, and need no target encoding."""
    if model.learner == "logistic":
        return model.changed(features={"categories": ["hashed"]})
    if model.learner != "network":
        return model
    # Decay acts at every step, so what suits a small table would smother a large one.
    model = model.changed(settings={"decay": _LARGE_DECAY})
    if any(profile.distinct > _MANY_VALUES for profile in feature_set.categories):
        return model.changed(features={"categories": ["hashed"], "codes": False, "pairs": []})
    return model


def adapt(
    recipe: Recipe,
    feature_set: FeatureSet,
    rows: int,
    fits: int,
    time_limit: float | None,
    segment: str | None,
) -> Recipe:
    """`segment` is a column within whose values the slopes were found to differ."""
    # The cores are a constant, so that the model does not depend on the machine.
    core_seconds = _CORES * (
        time_limit - OVERHEAD if time_limit else 20 + rows * len(feature_set.features) / 1e5
    )
    models = {}
    for name, model in recipe.models.items():
        if (model.spare and not time_limit) or (
            model.features.subset
            and model.spare
            and len(feature_set.features) < _FEWEST_FOR_SUBSETS
        ):
            continue
        model = (
            _for_a_large_table(model, feature_set) if rows > recipe.validation.large_rows else model
        )
        if model.learner == "xgboost" and "rate" not in model.settings:
            for rate in _TREE_RATES:
                model = model.changed(settings={"rate": rate})
                if (
                    fits * seconds_per_fit(model, recipe, feature_set, rows)
                    <= _TREE_SHARE * core_seconds
                ):
                    break
        models[name] = model
    if segment is not None:
        structure = str(Structure("by", column=segment))
        split = SubModel.model_validate({"learner": "logistic", "structure": structure})
        models.setdefault("logistic_by_segment", split)
    validation = recipe.validation_request.within(rows * len(feature_set.features), time_limit)
    return recipe.model_copy(update={"models": models, "validation": validation})
