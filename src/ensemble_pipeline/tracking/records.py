"""What of a run's results goes to MLflow."""

from collections.abc import Mapping
from pathlib import Path

from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.execution.fingerprints import file_fingerprint
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER
from ensemble_pipeline.tracking.tracker import FINGERPRINT, Tracker
from ensemble_pipeline.training.search import Search


def log_results(tracker: Tracker, results: Results, files: Mapping[str, Path]) -> None:
    summary, recipe = results.summary, results.recipe.model_dump(mode="json")
    data = {
        "name": summary.name,
        "fingerprint": summary.fingerprint,
        "rows": summary.rows,
        "positive_class": results.schema.label.positive,
    }
    tags = {
        "kind": "ensemble",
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
    tracker.log({"data": data, **recipe}, results.ensemble.figures | decided, tags)
    for entry in results.leaderboard[1:]:
        settings = recipe["models"].get(entry.model, {"learner": entry.learner}) | {
            "structure": entry.structure
        }
        counts = {"feature_count": entry.feature_count, "chunk_count": entry.chunk_count}
        tracker.child(
            entry.model,
            settings,
            entry.figures | counts,
            {"kind": "sub-model", "status": str(entry.status)},
        )
    for name, path in files.items():
        tracker.attach(name, path)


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
        tracker.child(
            f"trial {number}: {trial.structure}"[:200], settings, figure, {"kind": "trial"}
        )
