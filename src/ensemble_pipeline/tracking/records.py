"""What of a run's results goes to MLflow."""

from collections.abc import Mapping
from pathlib import Path

from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.tracking.tracker import Tracker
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
    tracker.log({"data": data, **recipe}, results.ensemble.figures, tags)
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
