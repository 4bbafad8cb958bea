"""Which features were derived and chosen, under names that a reader can follow."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.execution.cache import load
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.subsets import Ranking, Subset
from ensemble_pipeline.schema.names import LIST_MARK
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.fold_features import FoldChoices

_MOST_FORMULAS = 20


@stored_as("Selection")
@dataclass(frozen=True)
class Selection:
    """What a subset held in so many `folds`, of which a mean one has `size` features.

    `kept` has, for each feature, the folds that held it, and those of them where KBest and RFE did.
    """

    method: str
    folds: int
    size: int
    kept: dict[str, tuple[int, int, int]]


def spelt_out(column: str) -> str:
    """A number that comes from a list is its length, or the sum of a field of its items."""
    if LIST_MARK not in column:
        return column
    items, _, inner = column.rpartition(LIST_MARK)
    items = items.replace(LIST_MARK, "")
    return f"sum of {inner[1:]} in {items}" if inner else f"number of items in {items}"


def plain_names(feature_set: FeatureSet) -> list[str]:
    names = []
    for feature, origin in zip(feature_set.features, feature_set.origins, strict=True):
        if origin == "counts":
            stem = feature.columns[0].removesuffix(LIST_MARK)
            items, _, inner = stem.rpartition(LIST_MARK)
            value = feature.name.removeprefix(f"{stem}=")
            names.append(f"count of {inner[1:]} = {value} in {items.replace(LIST_MARK, '')}")
        elif origin == "differences":
            names.append(" less ".join(map(spelt_out, feature.columns)))
        else:
            names.append(feature.name if origin else spelt_out(feature.name))
    return names


def selections(
    feature_set: FeatureSet, subsets: Mapping[str, Subset], rankings: Sequence[Ranking]
) -> dict[str, Selection]:
    names, found = plain_names(feature_set), {}
    for name, subset in subsets.items():
        counts = np.zeros((len(names), 3), np.int64)
        for ranking in rankings:
            held = ranking.select(subset)
            for column, kept in enumerate((held, *ranking.best(subset))):
                counts[np.intersect1d(held, kept), column] += 1
        kept_by_name = {
            names[j]: tuple(counts[j].tolist()) for j in rankings[0].in_turn() if counts[j, 0]
        }
        size = round(counts[:, 0].sum() / len(rankings))
        found[name] = Selection(subset.method, len(rankings), size, kept_by_name)
    return found


def derived_by_transform(feature_set: FeatureSet) -> dict[str, tuple[str, ...]]:
    named = list(zip(plain_names(feature_set), feature_set.origins, strict=True))
    return {step: tuple(name for name, own in named if own == step) for step in feature_set.steps}


def commonest_formulas(feature_set: FeatureSet, choices: Sequence[FoldChoices]) -> dict[str, int]:
    """Each with the number of folds that chose it."""
    numbers = zip(
        plain_names(feature_set), feature_set.origins[: len(feature_set.numbers)], strict=False
    )
    names = [f"({name})" if origin == "differences" else name for name, origin in numbers]
    files = filter(None, (own.learned_files.get("arithmetic") for own in choices))
    chosen = (text for file in files for own in load(file) for text in own.rule.written(names))
    return dict(Counter(chosen).most_common(_MOST_FORMULAS))
