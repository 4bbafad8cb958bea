"""A stale, an updated and a retrained model on rows that drift."""

import json
import shutil
import statistics
import time
from pathlib import Path

import pandas as pd

import ensemble_pipeline
from benchmarks.measure import ENSEMBLE, WORK, flags, measure, read_into_memory, report
from benchmarks.tables import roles_of
from ensemble_pipeline.model.saving import find_data_file
from ensemble_pipeline.simulate.clicks import write_clicks

_DAYS = 7
_SCORED_ROWS = 100_000


def _day(number: int, rows: int) -> Path:
    if not (path := WORK / f"day-{number}-of-{rows}.tsv").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        write_clicks(path.with_suffix(".partial"), rows, seed=100 + number, day=number - 1)
        path.with_suffix(".partial").rename(path)
    read_into_memory(path)
    return path


def _loss(model: str, rows: Path) -> float:
    measure(ENSEMBLE, "evaluate", model, rows, "--json", "evaluated.json")
    return json.loads((WORK / "evaluated.json").read_text())["logloss"]


def _weight_and_speed(names: list[str], day: Path) -> list[dict[str, float]]:
    """The size of each model's data, and its median time to score. The models take turns."""
    rows = pd.read_csv(day, sep="\t", header=None, dtype=str, nrows=_SCORED_ROWS)
    rows.columns = [f"c{j + 1}" for j in rows]
    models, times = [ensemble_pipeline.load(WORK / name) for name in names], [[] for _ in names]
    for _ in range(5):
        for model, own in zip(models, times, strict=True):
            started = time.perf_counter()
            model.predict_proba(rows)
            own.append(time.perf_counter() - started)
    sizes = [find_data_file(WORK / name).stat().st_size / 1e6 for name in names]
    return [
        {"megabytes": size, "scoring_seconds": statistics.median(own)}
        for size, own in zip(sizes, times, strict=True)
    ]


def _keep_updating(model: str, first_day: int, updates: int, rows: int) -> str:
    """Each day's file goes once it is learned, and so does the model before."""
    for number in range(first_day, first_day + updates):
        measure(ENSEMBLE, "update", model, day := _day(number, rows), "--out", f"day-{number}")
        day.unlink()
        if number > first_day:
            shutil.rmtree(WORK / model)
        model = f"day-{number}"
    return model


def clicks(rows: int, only: list[str], updates: int) -> None:
    days = [_day(number, rows) for number in range(1, _DAYS + 2)]
    *old, new, later = days
    recipe = ("--label", "c1", "--recipe", "clicks", *flags({"only": only}))
    costs = {
        "stale": measure(ENSEMBLE, "train", *old, *recipe, "--out", "stale"),
        "updated": measure(ENSEMBLE, "update", "stale", new, "--out", "updated"),
        "retrained": measure(ENSEMBLE, "train", *old, new, *recipe, "--out", "retrained"),
    }
    for name, cost in costs.items():
        report("updates", only=only, model=name, **vars(cost), logloss=_loss(name, later))
    if not updates:
        return
    names = ["stale", _keep_updating("updated", _DAYS + 1, updates - 1, rows)]
    last = _day(_DAYS + updates, rows)
    for name, figures in zip(names, _weight_and_speed(names, last), strict=True):
        report("updates", only=only, model=name, **figures, logloss=_loss(name, last))


def months(folder: Path, seconds: float) -> None:
    """Each month of the test rows is scored by models that have learned up to the month before."""
    roles, seen = roles_of(folder), [folder / "train.csv.gz"]
    later = pd.read_csv(folder / "test.csv.gz", dtype=str, keep_default_na=False)
    train = (*flags(roles), "--time-limit", seconds)
    measure(ENSEMBLE, "train", *seen, *train, "--out", "stale")
    updated = "stale"
    for month, rows in later.groupby(later[roles["time"]].str[:7]):
        rows.to_csv(file := WORK / f"{month}.csv", index=False)
        if len(seen) > 1:
            update = measure(ENSEMBLE, "update", updated, seen[-1], "--out", f"before-{month}")
            retrain = measure(ENSEMBLE, "train", *seen, *train, "--out", "retrained")
            updated = f"before-{month}"
            models = {"stale": "stale", "updated": updated, "retrained": "retrained"}
            losses = {name: _loss(model, file) for name, model in models.items()}
            costs = {"update_seconds": update.seconds, "retrain_seconds": retrain.seconds}
            report("months", month=month, rows=len(rows), **losses, **costs)
        seen.append(file)
