"""Measure the ensemble, and publish it with its leaderboard and report."""

from dataclasses import replace
from typing import Any

from ensemble_pipeline.catalog.output import DOCUMENTS
from ensemble_pipeline.evaluation import effects, scoring
from ensemble_pipeline.evaluation.effects import Effects
from ensemble_pipeline.evaluation.results import Figures, Results, as_trained, measure
from ensemble_pipeline.evaluation.scoring import Assessment
from ensemble_pipeline.evaluation.selection import selections
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.features.encoding import choose_features
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.recipes.files import dump_recipe
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.report.tables import leaderboard_frame, out_of_fold_frame
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.describing import Leaks
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.fold_features import FoldChoices, Screening
from ensemble_pipeline.training.planning import Plan
from ensemble_pipeline.validation.folds import Split


def score_test_rows(engine: Engine, ensemble: Ensemble, test: Table) -> Assessment:
    """Measure every sub-model and the ensemble on the test rows, and check those rows for drift."""
    return scoring.assess(engine, ensemble, test)


def rank_columns(engine: Engine, ensemble: Ensemble, training: Table) -> dict[str, float]:
    """Measure how far each column moves the log odds."""
    return scoring.importance(engine, ensemble, training)


def trace_effects(
    engine: Engine, ensemble: Ensemble, training: Table, importance: dict[str, float]
) -> Effects:
    """Follow the probability along the values of the most important columns."""
    return effects.trace(engine, ensemble, training, importance)


def evaluate(
    ensemble: Ensemble,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    encodings: tuple[FoldChoices, ...],
    plan: Plan,
    fits: Fits,
    held_out: OutOfFold,
    combination: Combination,
    test: Assessment,
    leaks: Leaks,
    metric: Metric,
    validation: Table,
    rankings: tuple[Screening, ...],
    recipe: Recipe,
) -> Figures:
    """Rank the sub-models against the ensemble, with intervals, and find what calls for a warning."""
    folds = split.of(parts.read_as(feature_set))
    chosen = {
        own.name: [choose_features(feature_set, own.model.features, c.features) for c in encodings]
        for own in plan.models
    }
    figures = measure(
        ensemble, folds, encodings, chosen, plan, fits, held_out, combination, test, leaks, metric,
        validation,
    )  # fmt: skip
    by_fold = [fold.ranking for fold in rankings]
    return replace(figures, subsets=selections(feature_set, recipe.sized_subsets, by_fold))


def publish(
    ensemble: Ensemble,
    figures: Figures,
    summary: TableSummary,
    recipe: Recipe,
    held_out: OutOfFold,
    combination: Combination,
    test: Assessment,
    importance: dict[str, float],
    traced: Effects,
) -> dict[str, Any]:
    """Write the leaderboard, the report and the model, without the sub-models of weight 0."""
    from ensemble_pipeline.report.page import render_report  # Matplotlib is slow to import.

    results = Results(
        **vars(figures),
        schema=ensemble.schema,
        decision=ensemble.decision,
        updates=ensemble.history.updates if ensemble.history else 0,
        summary=summary,
        recipe=as_trained(recipe, figures),
        test=test,
        combination=combination,
        importance=importance,
        effects=traced,
    )
    return {
        "results": results,
        "leaderboard": leaderboard_frame(figures.leaderboard),
        "trained_recipe": dump_recipe(results.recipe),
        "out_of_fold": out_of_fold_frame(held_out, combination),
        "report": render_report(results),
        "model": ensemble.pruned(),
        "output_folder": DOCUMENTS,
    }
