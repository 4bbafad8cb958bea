"""Settle the recipe, give each fold its features, plan the fits, and run them."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.features.encoding import FoldFeatures, Kind
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.pipelines.stages import as_name
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.report.tables import selection_frame
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training.designing import design, find_segment
from ensemble_pipeline.training.fitting import Fits, Fitter, join_fits
from ensemble_pipeline.training.fold_features import FoldChoices, Screening, Subsets, encode_targets
from ensemble_pipeline.training.learning_features import learn_features
from ensemble_pipeline.training.planning import Plan, make_plan, plan_models
from ensemble_pipeline.validation.folds import Split

# A file for each fold, or none at all.
Files = tuple[str, ...]


def design_recipe(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    recipe: Recipe,
    only: list[str],
    time_limit: float | None,
) -> Recipe:
    """Make every choice that the recipe leaves open, now that the table is known."""
    folds = split.of(parts.read_as(feature_set))
    segment = find_segment(engine, folds) if recipe.adapt and not only else None
    designed = design(folds, recipe, tuple(only), time_limit, segment)
    plan_models(engine, folds, designed)  # Refuses too many chunks before any work on them.
    return designed


def select_subsets(
    feature_set: FeatureSet, rankings: tuple[Screening, ...], recipe: Recipe, written: Recipe
) -> tuple[tuple[Subsets, ...], pd.DataFrame]:
    """Select each fold's feature subsets from what KBest and RFE rank highest.

    The table of them also shows the subsets that are in the recipe but serve no sub-model.
    """
    subsets = tuple(
        {name: fold.ranking.select(subset) for name, subset in recipe.sized_subsets.items()}
        for fold in rankings
    )
    shown = written.sized_subsets | recipe.sized_subsets
    return subsets, selection_frame(feature_set, shown, [fold.ranking for fold in rankings])


def find_arithmetic(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    rankings: tuple[Screening, ...],
    recipe: Recipe,
) -> Files:
    """Find the sums, differences, products and ratios that quick trees miss, in each fold."""
    folds = split.of(parts.read_as(feature_set))
    return learn_features(engine, folds, rankings, recipe, "arithmetic")


def combine_categories(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    rankings: tuple[Screening, ...],
    recipe: Recipe,
) -> Files:
    """Learn the log odds of pairs, triples and larger sets of categories, in each fold."""
    folds = split.of(parts.read_as(feature_set))
    return learn_features(engine, folds, rankings, recipe, "combinations")


def score_text(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    rankings: tuple[Screening, ...],
    recipe: Recipe,
) -> Files:
    """Learn a score of each text in each fold, for the sub-models that take no tokens."""
    return learn_features(engine, split.of(parts.read_as(feature_set)), rankings, recipe, "text")


def encode(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    rankings: tuple[Screening, ...],
    subsets: tuple[Subsets, ...],
    recipe: Recipe,
    arithmetic: Files,
    combinations: Files,
    text_scores: Files,
) -> tuple[FoldChoices, ...]:
    """Learn each fold's target encodings from its training rows, and add its learned features."""
    features = [
        FoldFeatures(fold.codes, fold.pairs, own)
        for fold, own in zip(rankings, subsets, strict=True)
    ]
    encodings = [model.features for model in recipe.models.values()]
    choices = encode_targets(engine, split.of(parts.read_as(feature_set)), features, encodings)
    learned: dict[Kind, Files] = {
        "arithmetic": arithmetic,
        "combinations": combinations,
        "text": text_scores,
    }
    return tuple(
        replace(own, learned_files={kind: files[fold] for kind, files in learned.items() if files})
        for fold, own in enumerate(choices)
    )


def plan_fits(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    recipe: Recipe,
    test: Table,
    _encodings: tuple[FoldChoices, ...],
) -> Plan:
    """Give each sub-model its route and chunks, and cut those for which no time is left.

    It waits for the encodings, which take time too. Of the test rows it uses only the number, to
    keep time for scoring them.
    """
    return make_plan(engine, split.of(parts.read_as(feature_set)), recipe, len(test))


def fit_node(learner: str) -> Callable[..., Fits]:
    def fit(
        engine: Engine,
        feature_set: FeatureSet,
        parts: LabelledParts,
        split: Split,
        encodings: tuple[FoldChoices, ...],
        plan: Plan,
        metric: Metric,
    ) -> Fits:
        """Fit this learner's sub-models on every fold: whole, by chunks, in shards or streamed."""
        own = [p for p in plan.models if p.model.learner == learner and not p.model.spare]
        fitter = Fitter(engine, split.of(parts.read_as(feature_set)), encodings, plan, metric)
        return fitter.fit(own, f"fit_{as_name(learner)}")

    return fit


def fit_spares(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    encodings: tuple[FoldChoices, ...],
    plan: Plan,
    metric: Metric,
    *learners_fits: Fits,
) -> Fits:
    """Spend the time that the learners have left on the spare sub-models, and list all the fits."""
    fits = join_fits(learners_fits)
    engine.budget.admitted.update(dict.fromkeys(fits.files, True) | dict.fromkeys(fits.cut, False))
    fitter = Fitter(engine, split.of(parts.read_as(feature_set)), encodings, plan, metric)
    return join_fits([fits, fitter.fit([p for p in plan.models if p.model.spare], "fit_spares")])
