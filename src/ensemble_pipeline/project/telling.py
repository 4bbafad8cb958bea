"""Tell the terminal and MLflow what a node has saved."""

import os
import tempfile
from pathlib import Path
from typing import Any

from ensemble_pipeline.catalog.published import ModelDataset, PredictionsDataset
from ensemble_pipeline.project.run import Run
from ensemble_pipeline.report.opening import opening
from ensemble_pipeline.tracking.packaging import write_model
from ensemble_pipeline.tracking.records import log_results, log_search, name_model
from ensemble_pipeline.tracking.tracker import Tracker


def _shown(path: Path | str) -> str:
    """From the working folder, if the path lies in it."""
    return str(path).removeprefix(os.getcwd() + os.sep)


def _as_csv(frame: Any) -> bytes:
    return bytes(frame.to_csv(index=False, lineterminator="\n"), "utf-8")


def _log(tracker: Tracker, model: Any, values: dict[str, Any]) -> None:
    """The out-of-fold predictions hold the user's ids and labels, so they stay on the user's disk."""
    from ensemble_pipeline.report.plots import draw  # Matplotlib is slow to import.

    results = values["results"]
    contents = {
        "leaderboard.csv": _as_csv(values["leaderboard"]),
        "recipe.yml": values["trained_recipe"].encode(),
        "report.html": values["report"].encode(),
        "roc.png": draw("ROC", results.side_tallies, "png"),
    }
    if results.sweep:
        contents["sweep.csv"] = _as_csv(values["sweep_table"])
        contents["sweep.svg"] = values["sweep_plot"].encode()
    with tempfile.TemporaryDirectory(prefix="ensemble-") as folder:
        files = {name: Path(folder, name) for name in ("model", *contents)}
        for name, content in contents.items():
            files[name].write_bytes(content)
        if isinstance(model, ModelDataset):
            files["model"] = model.folder
        else:
            write_model(values["model"], files["model"])
        log_results(tracker, results, files)


def _published(run: Run, values: dict[str, Any]) -> None:
    terminal, model = run.terminal, run.catalog["model"]
    with terminal.working("Log to MLflow", lambda: None):
        run.track(lambda tracker: _log(tracker, model, values))
    results = values["results"]
    run.description = [opening(results), *(results.sweep.notes if results.sweep else ())]
    run.description += [f"Note: {text}" for text in results.summary.notes]
    if results.sweep:
        terminal.sweep(results.sweep)
    terminal.leaderboard(results)
    run.warn(*results.warnings)
    if isinstance(model, ModelDataset):
        terminal.say(f"Model:   {_shown(model.folder)}")
    if (report := run.out / "report.html").is_file():
        terminal.say(f"Report:  {_shown(report)}")
    if results.sweep and (table := run.out / "sweep.csv").is_file():
        terminal.say(f"Sweep:   {_shown(table)}")
    run.track(lambda tracker: terminal.tracked(tracker.run_id, tracker.uri, tracker.link))


def _predicted(run: Run, values: dict[str, Any]) -> None:
    if not values["predictions"].source.files:
        run.terminal.say("scoring_table names no rows, so nothing was predicted.")
        return
    dataset = run.catalog["predictions"]
    place = _shown(dataset.url) if isinstance(dataset, PredictionsDataset) else "its dataset"
    run.terminal.predicted(values["predictions"], values["model"], place)


def tell(run: Run, saved: str, values: dict[str, Any]) -> None:
    """`saved` is a node's last output, and `values` has all of its inputs and outputs."""
    if saved == "table_summary":
        run.terminal.understood(values["schema"], values["table_summary"])
    elif saved == "parent_recipe":
        parent = values["parent"]
        run.track(lambda tracker: name_model(tracker, "parent", parent.name, parent.fingerprint))
    elif saved == "new_summary":
        run.terminal.understood(values["parent"].model.schema, values["new_summary"])
    elif saved == "plan" and not run.engine.budget.limit:
        run.terminal.forecast(values["plan"])
    elif saved == "search_trials":
        run.terminal.say(str(values[saved]))
        run.track(lambda tracker: log_search(tracker, values[saved], values["params:metric"]))
    elif saved == "output_folder":
        _published(run, values)
    elif saved == "predictions":
        _predicted(run, values)
