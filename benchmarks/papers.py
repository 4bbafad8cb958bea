"""The papers' experiments, each by the command that docs/papers.md gives."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.clicks import simulated_log
from benchmarks.measure import ENSEMBLE, WORK, measure, report
from ensemble_pipeline.schema.nested import flatten
from ensemble_pipeline.simulate.games import game_states

_GAMES_AT_ONCE = 5000
_FIGURES = ["feature_count", "chunk_count", "fit_seconds", "validation_auc", "validation_logloss"]
_JUDGING_ROWS = 200_000


def _flat_states(seed: int) -> pd.DataFrame:
    """With the sums and the lengths of the lists, but not their cards, as in the contest's tables."""
    flat = map(flatten, game_states(_GAMES_AT_ONCE, seed))
    rows = [{key: own for key, own in row.items() if not isinstance(own, list)} for row in flat]
    return pd.DataFrame(rows).fillna(0).astype("int32")


def _simulated_games(rows: int, first_seed: int) -> Path:
    if (path := WORK / f"games-{rows}-from-{first_seed}.parquet").exists():
        return path
    first = _flat_states(first_seed)
    seeds = range(first_seed + 1, first_seed + 2 + int(1.02 * rows / len(first)))
    with ProcessPoolExecutor() as pool:
        states = pd.concat([first, *pool.map(_flat_states, seeds)])
    WORK.mkdir(parents=True, exist_ok=True)
    states[:rows].to_parquet(path, index=False)
    return path


def _experiment(command: str, recipe: str, train: Path, *options: object) -> None:
    out = WORK / recipe
    cost = measure(ENSEMBLE, command, train, "--recipe", recipe, "--out", out, *options)
    report("papers", recipe=recipe, data=train.name, **vars(cost))
    table = pd.read_csv(out / ("sweep.csv" if command == "sweep" else "leaderboard.csv"))
    named = table.loc[:, :"model"].columns
    shown = [*named, *_FIGURES, *table.filter(regex="gap|^test_(auc|logloss)|^weight")]
    for _, row in table[shown].iterrows():
        report("papers", recipe=recipe, **row.dropna())


def _splitting(train: Path, *options: object) -> None:
    for name in ("splits", "shards", "equation"):
        _experiment("sweep", f"hearthstone_{name}", train, "--label", "decision", *options)


def games(data: Path) -> None:
    """On games of the Fireplace engine. The claims on splitting take the flat layout."""
    folder, options = data / "hearthstone", ["--metric", "auc", "--set", "validation.folds=3"]
    train = folder / "train.jsonl.gz"
    nested = ["--label", "decision", "--test", folder / "test.jsonl.gz", *options]
    _experiment("train", "hearthstone_literal", train, *nested)
    for name in ("features", "subsets", "generated"):
        _experiment("sweep", f"hearthstone_{name}", train, *nested)
    _splitting(folder / "train.csv.gz", "--test", folder / "test.csv.gz", *options)


def many_games(rows: int) -> None:
    judging = _simulated_games(_JUDGING_ROWS, 1000)
    _splitting(_simulated_games(rows, 1), "--validation", judging, "--metric", "auc")


def clicks(rows: int) -> None:
    """`rows` is the size of the full log, of which the paper takes a fifth."""
    fifth, whole = simulated_log(rows // 5, seed=1), simulated_log(rows, seed=1)
    options = ["--label", "c1", "--validation", simulated_log(_JUDGING_ROWS, seed=3)]
    _experiment("train", "clicks_literal", fifth, *options)
    _experiment("sweep", "clicks_pairs", fifth, *options)
    _experiment("sweep", "clicks_sizes", whole, *options)
