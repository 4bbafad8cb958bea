"""Find each fold's learned features: arithmetic, combinations of categories, and scores of text."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.execution.cache import save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.features.arithmetic import can_be_operands, find_arithmetic
from ensemble_pipeline.features.combinations import (
    Combinations,
    InnerCombinations,
    draw_sets,
    fit_combinations,
)
from ensemble_pipeline.features.encoding import (
    Encoding,
    FoldFeatures,
    Kind,
    learned_kinds,
    make_encoder,
)
from ensemble_pipeline.features.learned import Learned, make_learned
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.subsets import Subset
from ensemble_pipeline.features.targets import inner_folds_of
from ensemble_pipeline.features.text_scores import fit_text_score
from ensemble_pipeline.inputs import Batch
from ensemble_pipeline.learners.contract import Job
from ensemble_pipeline.learners.trees import TreeSettings, grow
from ensemble_pipeline.metrics import curvatures, gradients, sigmoid
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.training.fold_features import Screening
from ensemble_pipeline.validation.folds import Folds

_MOST_OPERANDS = 70
# The search sees as many rows as keep its pairs times its rows within this, between two bounds.
_SEARCHED = 25_000_000
_SEARCHED_ROWS = (5000, 20_000)
_QUICK_TREES = TreeSettings(rounds=50, depth=4, rate=0.15, bins=64)
_QUICK_FEATURES = Subset(method="both", size=100)
_QUICK_FOLDS = 3


def _residuals(
    feature_set: FeatureSet, rows: Rows, screening: Screening, seed: int
) -> tuple[Floats, Floats]:
    """Each row's residual and curvature under quick trees that did not see it."""
    strongest = FoldFeatures(subsets={"strongest": screening.ranking.select(_QUICK_FEATURES)})
    encoding = Encoding(subset="strongest", categories=("onehot",))
    encoder = make_encoder(feature_set, encoding, strongest, scaled=False, sparse=False)
    label, weight = rows.label.astype(np.float32), rows.weight.astype(np.float32)
    batch = Batch(encoder.encode(rows.frame), label, weight, np.zeros_like(label))
    logits, fold = np.zeros(len(rows)), inner_folds_of(rows.group, seed) % _QUICK_FOLDS
    for own in (fold == number for number in range(_QUICK_FOLDS)):
        if own.any() and not own.all():
            forest = grow(batch.take(np.flatnonzero(~own)), Job(seed=seed), _QUICK_TREES)
            logits[own] = forest.predict(batch.inputs.take(np.flatnonzero(own)))
    chance = sigmoid(logits)
    return -gradients(chance, label, weight), curvatures(chance, weight)


def _arithmetic(
    feature_set: FeatureSet, rows: Rows, screening: Screening, seed: int
) -> list[Learned]:
    fitting = set(can_be_operands(feature_set))
    operands = sorted([j for j in screening.ranking.in_turn() if j in fitting][:_MOST_OPERANDS])
    if len(operands) < 2:
        return []
    pairs = len(operands) * (len(operands) - 1) // 2
    rows = rows.thinned(int(np.clip(_SEARCHED // pairs, *_SEARCHED_ROWS)))
    residuals, curvature = _residuals(feature_set, rows, screening, seed)
    found = find_arithmetic(rows.frame.numbers, operands, residuals, curvature)
    return [make_learned(found, None, found.sources(len(feature_set.numbers)), rows)]


def _combinations(
    feature_set: FeatureSet, rows: Rows, screening: Screening, seed: int
) -> list[Learned]:
    sets = draw_sets(feature_set, screening.codes, screening.ranking.in_turn(), seed)
    if not sets:
        return []
    targets = fit_combinations(feature_set, sets, rows, seed)
    return [make_learned(Combinations(targets.outer), InnerCombinations(targets), sets, rows)]


def _text_scores(feature_set: FeatureSet, rows: Rows, _: Screening, seed: int) -> list[Learned]:
    scores = {j: fit_text_score(rows, j, seed) for j in feature_set.token_counts}
    return [make_learned(inner.outer, inner, [(j,)], rows) for j, inner in scores.items()]


_FINDERS: dict[Kind, Callable[[FeatureSet, Rows, Screening, int], list[Learned]]] = {
    "arithmetic": _arithmetic,
    "combinations": _combinations,
    "text": _text_scores,
}


def _learn_in_fold(folds: Folds, kind: Kind, folder: str, task: tuple[int, Screening]) -> str:
    fold, screening = task
    feature_set, rows = folds.labelled.feature_set, folds.training(fold)
    return save(folder, tuple(_FINDERS[kind](feature_set, rows, screening, folds.scheme.seed)))


def _learn(
    runner: Runner, folder: str, folds: Folds, screenings: tuple[Screening, ...], kind: Kind
) -> tuple[str, ...]:
    task = partial(_learn_in_fold, folds, kind, folder)
    return tuple(runner.map(task, list(enumerate(screenings))))


def learn_features(
    engine: Engine, folds: Folds, screenings: tuple[Screening, ...], recipe: Recipe, kind: Kind
) -> tuple[str, ...]:
    """For each fold, the file of its features of this kind. None if no sub-model wants them."""
    feature_set = folds.labelled.feature_set
    if not any(
        kind in learned_kinds(feature_set, model.features) for model in recipe.models.values()
    ):
        return ()
    return engine.cached(_learn, folds, screenings, kind)
