"""Train the settings of a sweep, and publish the best with the figures of all."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kedro.pipeline import Pipeline

from ensemble_pipeline.catalog.output import SWEEP_DOCUMENTS
from ensemble_pipeline.catalog.tables import GivenTable
from ensemble_pipeline.evaluation.results import Figures
from ensemble_pipeline.evaluation.scored import Scored, out_of_fold
from ensemble_pipeline.evaluation.sweep import Outcome, Sweep, gaps
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.fingerprints import digest
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.parameters import Invocation
from ensemble_pipeline.pipelines.evaluation.nodes import publish
from ensemble_pipeline.pipelines.sweep.settings import list_settings, refuse_idle_keys
from ensemble_pipeline.pipelines.sweep.training import SharedFolds, Training, same_folds
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.report.tables import sweep_frame
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.table.parts import Table

# The datasets of `train` that are kept of the best setting, each as `best_NAME`.
KEPT = (
    "ensemble", "figures", "table_summary", "recipe", "held_out_logits", "stacking_weights",
    "test_scores", "train_parts",
)  # fmt: skip
# What a setting's runs in MLflow take of a time limit.
_LOGGING_SECONDS = 0.6
# Each setting's plan keeps so long for publishing, which a sweep does only once.
_PUBLISHING_SECONDS = 2


def _trainings(
    train: Pipeline,
    engine: Engine,
    parts: Table,
    validation: GivenTable,
    test: GivenTable,
    invocation: Invocation,
    changes: dict[str, Any],
    vary: Any,
    _recipe: Recipe,
) -> list[Training]:
    """The settings read their recipe anew. As an input, it makes the sweep stale when it changes."""
    settings = list_settings(invocation, changes, vary)
    given = {
        "engine": engine,
        "read_parts": parts,
        "validation_table": validation,
        "test_table": test,
    }
    return [Training(train, setting, len(settings), given) for setting in settings]


def preparing_node(train: Pipeline) -> Callable[..., tuple[SharedFolds, ...]]:
    def prepare_settings(_summary: TableSummary, *given: Any) -> tuple[SharedFolds, ...]:
        """Split the rows in one way for all settings, and find each one's features in each fold.

        So all that cannot be hurried, or may be refused, comes before the first fit. It waits for
        the summary, which the user should see first.
        """
        trainings = _trainings(train, *given)
        folds = same_folds(trainings)
        for training, own in zip(trainings, folds, strict=True):
            training.take_folds(*own)
        designs = [digest((own["recipe"], own["params:sampling"])) for own in trainings]
        refuse_idle_keys([own.setting for own in trainings], designs)
        for training in trainings:
            training.make("encodings")
        return folds

    return prepare_settings


def _scored(training: Training) -> dict[str, Scored]:
    """Under the prefix of their gaps."""
    held_out = out_of_fold(training["held_out_logits"], training["stacking_weights"])
    return {"": held_out, "test_": training["test_scores"].scored}


def _outcome(training: Training, first: dict[str, Scored], span: tuple[float, float]) -> Outcome:
    figures: Figures = training["figures"]
    return Outcome(
        training.setting.varied,
        training["recipe"],
        figures.leaderboard,
        gaps(figures.metric, _scored(training), first),
        figures.tables(training["table_summary"], training["test_scores"]),
        figures.warnings,
        span,
    )


def _train_in_turn(engine: Engine, waiting: list[Training]) -> dict[str, Any]:
    """No setting gets more time than the first did. Only the best one's model stays in memory."""
    count, budget = len(waiting), engine.budget
    kept_back = _PUBLISHING_SECONDS + _LOGGING_SECONDS * count
    share, sweep = math.inf, Sweep(waiting[0]["params:metric"])
    first: dict[str, Scored] = {}
    best: dict[str, Any] = {}
    while waiting:
        share = min(share, (budget.left - kept_back) / len(waiting))
        training, started = waiting.pop(0), budget.clock()
        training.take_seconds(share + _PUBLISHING_SECONDS)
        training.make("figures")
        first = first or _scored(training)
        outcome = _outcome(training, first, (started, budget.clock()))
        sweep = replace(sweep, outcomes=(*sweep.outcomes, outcome))
        if sweep.best is outcome:
            best = {name: training[name] for name in KEPT}
        engine.progress["train_settings"] = len(sweep.outcomes) / count
    return best | {"sweep": sweep}


def training_node(train: Pipeline) -> Callable[..., dict[str, Any]]:
    def train_settings(
        folds: tuple[SharedFolds, ...], engine: Engine, *given: Any
    ) -> dict[str, Any]:
        """Run `train` for each setting, and set its held-out predictions against the first one's."""
        trainings = _trainings(train, engine, *given)
        for training, own in zip(trainings, folds, strict=True):
            training.take_folds(*own)
        return _train_in_turn(engine, trainings)

    return train_settings


def publish_sweep(
    sweep: Sweep, ensemble: Ensemble, figures: Figures, *others: Any
) -> dict[str, Any]:
    """Publish the best setting as `train` would, with the table and the plot of all the settings."""
    from ensemble_pipeline.report.plots import plot_sweep  # Matplotlib is slow to import.

    published = publish(ensemble, replace(figures, sweep=sweep), *others)
    return published | {
        "sweep_table": sweep_frame(sweep),
        "sweep_plot": plot_sweep(sweep),
        "output_folder": (*published["output_folder"], *SWEEP_DOCUMENTS),
    }
