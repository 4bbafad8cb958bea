"""What monotone columns cost, and how exact and how quick explanations are."""

import math
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

import ensemble_pipeline
from benchmarks.measure import ENSEMBLE, WORK, flags, measure, quality, report
from benchmarks.tables import is_positive, roles_of
from ensemble_pipeline.model.ensemble import Ensemble

# What an analyst would expect of each table, before seeing a model.
_DIRECTIONS = {
    "adult": {"education_num": "up", "hours_per_week": "up", "capital_gain": "up"},
    "telco": {"tenure": "down", "MonthlyCharges": "up"},
}
_SWEPT_ROWS, _SWEPT_VALUES = 500, 40
_ROUNDING = 1e-6
_SMALL_MODEL_COLUMNS = 8
_EXPLAINED_ROWS, _BACKGROUND_ROWS = 30, 300


def _trained(folder: Path, *options: object) -> Ensemble:
    train = ("train", folder / "train.csv.gz", *flags(roles_of(folder)), *options)
    measure(ENSEMBLE, *train, "--out", "trust")
    return ensemble_pipeline.load(WORK / "trust")


def _share_going_wrong(model: Ensemble, test: pd.DataFrame, directions: dict[str, str]) -> float:
    """Of some rows, those whose probability takes a wrong step somewhere along one of the columns."""
    rows, wrong = test[:_SWEPT_ROWS], np.zeros(_SWEPT_ROWS, bool)
    for column, direction in directions.items():
        values = np.quantile(test[column].unique(), np.linspace(0, 1, _SWEPT_VALUES))
        swept = [model.predict_proba(rows.assign(**{column: value}))[:, 1] for value in values]
        steps = np.diff(swept, axis=0) * (1 if direction == "up" else -1)
        wrong |= (steps < -_ROUNDING).any(axis=0)
    return float(wrong.mean())


def monotone(data: Path, seconds: float) -> None:
    for table, directions in _DIRECTIONS.items():
        folder, test = data / table, pd.read_csv(data / table / "test.csv.gz")
        for given in ([], [f"{column}={way}" for column, way in directions.items()]):
            model = _trained(folder, "--time-limit", seconds, *flags({"monotone": given}))
            figures = quality(is_positive(folder), model.predict_proba(test)[:, 1])
            wrong = _share_going_wrong(model, test, directions)
            report("monotone", table=table, constrained=bool(given), **figures, wrong=wrong)


def _exact(model: Ensemble, row: pd.Series, background: pd.DataFrame) -> np.ndarray:
    """Shapley's formula, over all sets of the background's columns."""
    width = background.shape[1]
    sets = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    mixed = pd.concat([background.assign(**row[background.columns[own]]) for own in sets])
    worth = logit(model.predict_proba(mixed)[:, 1]).reshape(len(sets), -1).mean(axis=1)
    weights = np.array([1 / (width * math.comb(width - 1, size)) for size in range(width)])
    effects = []
    for j in range(width):
        without = np.flatnonzero(~sets[:, j])
        gains = worth[without + 2**j] - worth[without]
        effects.append(weights[sets[without].sum(axis=1)] @ gains)
    return np.array(effects)


def _error(folder: Path, seconds: float) -> None:
    """On a model of the first few columns, against training rows whole and shuffled apart."""
    train, label = pd.read_csv(folder / "train.csv.gz"), roles_of(folder)["label"]
    dropped = [name for name in train if name != label][_SMALL_MODEL_COLUMNS:]
    model = _trained(folder, "--time-limit", seconds, *flags({"drop": dropped}))
    rows = pd.read_csv(folder / "test.csv.gz")[:_EXPLAINED_ROWS]
    ours = model.explain(rows).drop(columns="base")
    real = train[ours.columns].sample(_BACKGROUND_ROWS, random_state=0)
    shuffled = real.apply(np.random.default_rng(0).permutation)
    for name, background in (("shuffled", shuffled), ("real", real)):
        exact = np.array([_exact(model, row, background) for _, row in rows.iterrows()])
        errors = np.abs(ours.to_numpy() - exact)
        sizes = {"mean_effect": np.abs(exact).mean(), "largest_effect": np.abs(exact).max()}
        report(
            "explaining", background=name, mean_error=errors.mean(), largest=errors.max(), **sizes
        )


def explaining(folder: Path, seconds: float) -> None:
    _error(folder, seconds)
    model = _trained(folder)
    times: dict[str, list[float]] = {"predict_proba": [], "explain": []}
    for row in pd.read_csv(folder / "test.csv.gz")[:200].to_dict("records"):
        for method, own in times.items():
            started = time.perf_counter()
            getattr(model, method)([row])
            own.append(time.perf_counter() - started)
    plain, explained = map(statistics.median, times.values())
    report("explaining", plain_seconds=plain, seconds=explained, ratio=explained / plain)
