"""Make every choice that a recipe leaves open, now that the table is known."""

from importlib.metadata import PackageNotFoundError, version

import numpy as np

from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.features.arithmetic import can_be_operands
from ensemble_pipeline.features.combinations import can_be_combined
from ensemble_pipeline.features.encoding import (
    FoldFeatures,
    choose_features,
    choose_tokens,
    listed_pairs,
)
from ensemble_pipeline.features.space import TRANSFORMS, FeatureSet
from ensemble_pipeline.features.subsets import Generated, Subset, generate_subsets
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.schema.names import find_column
from ensemble_pipeline.structures.axes import feature_to_split
from ensemble_pipeline.structures.language import parse

_BUCKETS_PER_VALUE = 8
_FEWEST_BUCKETS = 2**16
# Distinct values grow as this power of the rows (Heaps' law).
_HEAPS_EXPONENT = 0.7
# Rough figures, for estimates of time.
_USUAL_ONE_HOT = 16
_USUAL_PAIR_INPUTS = 16
_USUAL_LEARNED = 40
_UNION_GROWTH = 1.2


def token_width(model: SubModel, feature_set: FeatureSet) -> int:
    """The tokens that the learner gets of an average row."""
    if model.features.text != "tokens":
        return 0
    return sum(feature_set.token_counts[j] for j in choose_tokens(feature_set, model.features))


def _buckets(model: SubModel, feature_set: FeatureSet, rows: int) -> int | None:
    """Several buckets for each distinct value, of which a sample shows only a part."""
    encoding, tokens = model.features, token_width(model, feature_set)
    if encoding.buckets or not (encoding.hashes or tokens):
        return encoding.buckets
    growth = max(1, rows / feature_set.sampled_rows) ** _HEAPS_EXPONENT
    values = growth * sum(profile.distinct for profile in feature_set.categories)
    values += encoding.bins * len(feature_set.numbers) + tokens * rows**_HEAPS_EXPONENT
    if encoding.pairs or encoding.codes:
        values += rows
    wanted = 2 ** int(np.ceil(np.log2(max(_BUCKETS_PER_VALUE * values, _FEWEST_BUCKETS))))
    return int(min(wanted, LEARNERS[model.learner].most_buckets))


def _hand_out_subsets(
    recipe: Recipe, features: int
) -> tuple[dict[str, Subset], dict[str, SubModel]]:
    """Expand each rule into subsets that serve at least two sub-models each."""
    subsets, models = dict[str, Subset](), dict(recipe.models)
    for name, subset in recipe.subsets.items():
        users = [key for key, model in models.items() if model.features.subset == name]
        if not isinstance(subset, Generated):
            subsets |= {name: subset} if users else {}
            continue
        if len(users) == 1:
            raise UserError(
                f"subsets.{name}: a generated subset must serve at least two sub-models."
            )
        generated = generate_subsets(subset, features, len(models), len(users) // 2)
        for i, user in enumerate(users):
            own = f"{name}_{i % len(generated) + 1}"
            subsets[own] = generated[i % len(generated)]
            models[user] = models[user].changed(features={"subset": own})
    return subsets, models


def _check(model: SubModel, recipe: Recipe, feature_set: FeatureSet) -> None:
    for library in LEARNERS[model.learner].requires:
        try:
            version(library)
        except PackageNotFoundError:
            raise UserError(f"its learner requires {quote(library)}. Install it.") from None
    listed_pairs(feature_set, model.features)
    for structure in parse(model.structure).walk():
        if (column := structure.column) is None:
            continue
        if column in recipe.roles.categorical and not find_column(column, feature_set.schema.names):
            raise UserError(
                f"the recipe splits by {quote(column)}, which the table lacks. In the papers' recipes, "
                "name your own with --set roles.segments.player=COL --set roles.segments.opponent=COL."
            )
        feature_to_split(feature_set, column)


def resolve(
    recipe: Recipe, feature_set: FeatureSet, rows: int, only: tuple[str, ...] = ()
) -> Recipe:
    subsets, models = _hand_out_subsets(recipe, len(feature_set.features))
    models = recipe.model_copy(update={"models": models}).only(only).models
    for name, model in models.items():
        with located(f"sub-model {name}"):
            _check(model, recipe, feature_set)
        keeps_order = LEARNERS[model.learner].takes_monotone or not feature_set.monotone
        models[name] = model.changed(
            features={
                "buckets": _buckets(model, feature_set, rows),
                "monotone": model.features.monotone and keeps_order,
            },
            settings=model.learner_settings().model_dump(mode="json"),
        )
    used = {model.features.subset for model in models.values()}
    transforms = {
        name: None if given is None else TRANSFORMS[name].settings(**given).model_dump(mode="json")
        for name, given in recipe.transforms.items()
    }
    return recipe.model_copy(
        update={
            "transforms": transforms,
            "subsets": {name: subset for name, subset in subsets.items() if name in used},
            "models": models,
            "adapt": False,
        }
    )


def width_of(model: SubModel, recipe: Recipe, feature_set: FeatureSet) -> int:
    """Roughly how many inputs the learner will see."""
    features = choose_features(feature_set, model.features, FoldFeatures())
    width = sum(
        1
        if feature_set.is_number(j)
        else 2 + min(feature_set.profiles[j].distinct, _USUAL_ONE_HOT) // 2
        for j in features
    )
    if isinstance(subset := recipe.subsets.get(model.features.subset or ""), Subset):
        width = min(width, subset.size or int(np.ceil(_UNION_GROWTH * subset.share * width)))
    if width and model.features.pairs == "auto":
        width += _USUAL_PAIR_INPUTS
    if width and model.features.arithmetic:
        width += min(len(can_be_operands(feature_set)), _USUAL_LEARNED)
    if width and model.features.combinations and len(can_be_combined(feature_set)) > 1:
        width += _USUAL_LEARNED
    return width + token_width(model, feature_set)


def seconds_per_fit(model: SubModel, recipe: Recipe, feature_set: FeatureSet, rows: int) -> float:
    return LEARNERS[model.learner].seconds(
        model.learner_settings(), rows, width_of(model, recipe, feature_set)
    )
