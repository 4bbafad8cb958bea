"""What of a run's results goes to MLflow."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ensemble_pipeline.evaluation.leaderboard import Course, Entry
from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.evaluation.sweep import Outcome, Sweep
from ensemble_pipeline.execution.fingerprints import file_fingerprint
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.recipes.varying import VARIED_OPTIONS
from ensemble_pipeline.table.parts import Identity
from ensemble_pipeline.tracking.tracker import FINGERPRINT, Tracker
from ensemble_pipeline.training.search import Search

_SCORES = ("validation_auc", "validation_logloss", "test_auc", "test_logloss")
_CURVE_POINTS = 100


def leading(values: Mapping[str, Any]) -> dict[str, Any]:
    """MLflow sorts by key, so these come first in its tables."""
    return {f"0_{key}": value for key, value in values.items()}


def _scores_first(figures: Mapping[str, float]) -> dict[str, float]:
    return leading({key: figures[key] for key in _SCORES if key in figures}) | dict(figures)


def _log_tables(tracker: Tracker, tables: Mapping[str, Identity], run_id: str = "") -> None:
    """A comparison of runs shows no datasets, so those that judged are among its first settings."""
    tracker.log_tables(tables, run_id)
    judged = {use: own for use, own in tables.items() if use != "training"}
    named = {f"{use}_rows": f"{own.digest[:8]} {own.name}" for use, own in judged.items()}
    tracker.log(leading(named), {}, run_id=run_id)


def _log_course(tracker: Tracker, run_id: str, course: Course, metric: Metric) -> None:
    means = {f"chosen_{setting}": fmean(values) for setting, values in course.chose.items()}
    tags = {
        f"chosen_{setting}": ", ".join(f"{value:.4g}" for value in values)
        for setting, values in course.chose.items()
    }
    if losses := sorted(course.curve.losses.items()):
        tags["curve_steps"] = course.curve.unit
        best = min(losses, key=lambda point: point[1])
        shown = [*losses[:: 1 + len(losses) // _CURVE_POINTS], best, losses[-1]]
        values = {step: 1 - loss if metric == "auc" else loss for step, loss in shown}
        tracker.log_curve(run_id, f"curve_{metric}", values, course.span[1])
    tracker.log({}, means, tags, run_id)


def _log_sub_models(
    tracker: Tracker, leaderboard: Sequence[Entry], recipe: Recipe, metric: Metric, parent: str = ""
) -> None:
    """One that was cut never ran, so it is marked as killed, and takes no time."""
    for entry in leaderboard[1:]:
        model, course = recipe.models.get(entry.model), entry.course
        settings = model.model_dump(mode="json") if model else {"learner": entry.learner}
        counts = {"feature_count": entry.feature_count, "chunk_count": entry.chunk_count}
        tags = {"kind": "sub-model", "status": str(entry.status)}
        span, status = (course.span, "FINISHED") if course else ((time.time(),) * 2, "KILLED")
        with tracker.child(entry.model, span, tags, parent, status) as child:
            figures = _scores_first(entry.figures) | counts
            tracker.log(settings | {"structure": entry.structure}, figures, run_id=child)
            if course:
                _log_course(tracker, child, course, metric)
            if entry.status.shortfall:
                tracker.describe([f"{entry.status.shortfall.capitalize()}."], child)


def _varied(outcome: Outcome) -> dict[str, Any]:
    options = {key: value for key, value in outcome.varied.items() if key in VARIED_OPTIONS}
    return leading(outcome.varied) | options


def _log_settings(tracker: Tracker, sweep: Sweep) -> None:
    tracker.log(_varied(sweep.best), {})
    for outcome in sweep.outcomes:
        tags = {"kind": "setting", "verdict": sweep.verdict(outcome)}
        tags["status"] = "saved" if outcome is sweep.best else "not saved"
        settings = _varied(outcome) | outcome.recipe.model_dump(mode="json")
        with tracker.child(sweep.name(outcome), outcome.span, tags) as child:
            tracker.log(settings, _scores_first(outcome.figures), run_id=child)
            _log_tables(tracker, outcome.tables, child)
            tracker.describe((f"Warning: {text}" for text in outcome.warnings), child)
            _log_sub_models(tracker, outcome.leaderboard, outcome.recipe, sweep.metric, child)


def log_results(tracker: Tracker, results: Results, files: Mapping[str, Path]) -> None:
    summary, recipe = results.summary, results.recipe.model_dump(mode="json")
    data = {
        "name": summary.name,
        "fingerprint": summary.fingerprint,
        "rows": summary.rows,
        "positive_class": results.schema.label.positive,
    }
    tags = {
        "kind": "sweep" if results.sweep else "ensemble",
        "combination": results.combination.method,
        "validation": results.validation,
    }
    tags |= {"data": "simulated"} if summary.simulated else {}
    tags |= {f"warning.{number}": text for number, text in enumerate(results.warnings, 1)}
    tags |= {f"note.{number}": text for number, text in enumerate(results.notes, 1)}
    tags[FINGERPRINT] = file_fingerprint(files["model"] / IN_MODEL_FOLDER)
    decided = {
        f"decision.{side}_{key}": value
        for side, figures in results.decided.items()
        for key, value in figures.items()
    }
    figures, tables = results.ensemble.figures, results.tables(summary, results.test)
    tracker.log({"data": data, **recipe}, _scores_first(figures) | decided, tags)
    _log_tables(tracker, tables)
    if results.sweep:
        _log_settings(tracker, results.sweep)
    else:
        _log_sub_models(tracker, results.leaderboard, results.recipe, results.metric)
    for name, path in files.items():
        tracker.attach(name, path)
    tracker.log_model(files["model"], figures, tables)


def name_model(tracker: Tracker, role: str, name: str, fingerprint: str) -> None:
    """Tag the run with a model that it uses, and with the run that made it if this store has that."""
    tags = {f"{role}.model": name, f"{role}.fingerprint": fingerprint}
    if run_id := tracker.run_that_made(fingerprint):
        tags[f"{role}.run_id"] = run_id
    tracker.log({}, {}, tags)


def log_search(tracker: Tracker, search: Search, metric: str) -> None:
    tracker.log({"search": {"structure": search.structure, "subsets": search.subsets}}, {})
    for number, trial in enumerate(search.trials, 1):
        settings = {
            "structure": trial.structure,
            "k": trial.k,
            "t": trial.t,
            "rows": trial.rows,
            "folds": trial.folds,
        }
        figure = {f"trial_{metric}": 1 - trial.loss if metric == "auc" else trial.loss}
        name = f"trial {number}: {trial.structure}"
        with tracker.child(name, trial.span, {"kind": "trial"}) as child:
            tracker.log(settings, figure, run_id=child)
