"""The game-state paper's equation 1 against a scikit-learn loop, and the search on planted truths."""

import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import yaml

from benchmarks.measure import ENSEMBLE, ROOT, WORK, measure, our_probabilities, quality, report
from ensemble_pipeline.launch import launch
from ensemble_pipeline.simulate.segments import hero_rows, switched_rows
from ensemble_pipeline.structures.language import parse

_EQUATION_ONE = {
    "learner": "logistic",
    "structure": "shards(30, by(opponent.hero_card_id), by(player.hero_card_id))",
    "pooling": False,
    "settings": {"penalty": 1},
}


def _recipe(**models: dict) -> str:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / "recipe.yml").write_text(yaml.safe_dump({"models": models}))
    return "recipe.yml"


def equation_one(rows: int) -> None:
    train, test, recipe = (
        WORK / "heroes.parquet",
        WORK / "heroes-test.parquet",
        _recipe(equation_1=_EQUATION_ONE),
    )
    pq.write_table(hero_rows(rows, 1), train)
    pq.write_table(held_out := hero_rows(200_000, 2), test)
    labels = held_out["decision"].to_numpy()
    cost = measure(
        sys.executable, ROOT / "benchmarks" / "peers" / "chunk_loop.py", train, test, "loop.npz"
    )
    loop = np.load(WORK / "loop.npz")
    report(
        "equation 1",
        tool="scikit-learn",
        fit_seconds=float(loop["seconds"]),
        **vars(cost),
        **quality(labels, loop["probability"]),
    )
    cost = measure(
        ENSEMBLE, "train", train, "--label", "decision", "--recipe", recipe, "--out", "heroes"
    )
    row = pd.read_csv(WORK / "heroes" / "leaderboard.csv").iloc[1]
    figures = quality(labels, our_probabilities(WORK / "heroes", test))
    report(
        "equation 1",
        tool="ours",
        chunks=int(row.chunk_count),
        fit_seconds=float(row.fit_seconds),
        **vars(cost),
        **figures,
    )


def search(rows: int, seeds: int) -> None:
    """Nothing is timed here, so the runs share one Spark session."""
    recipe = _recipe(plain={"learner": "logistic"})
    for switch in (True, False):
        right = 0
        for seed in range(seeds):
            table, planted = switched_rows(rows, seed, switch=switch)
            given = {"label": "y", "recipe": recipe, "out": "switched", "seed": seed}
            with chdir(WORK):
                launch("search", given, {"train_table": table.to_pandas()}, silent=True)
            structures = pd.read_csv(WORK / "switched" / "leaderboard.csv")["structure"]
            columns = {own.column for text in structures for own in parse(text).walk()} - {None}
            right += columns == ({planted} if switch else set())
        report("search", switch=switch, right=right, seeds=seeds)
