"""Simulated click logs against Vowpal Wabbit and MLlib."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from mlflow import MlflowClient

from benchmarks.measure import (
    ENSEMBLE,
    PEERS,
    ROOT,
    WORK,
    measure,
    our_probabilities,
    quality,
    read_into_memory,
    report,
)
from ensemble_pipeline.simulate.clicks import write_clicks

_TEST_ROWS = 1_000_000


def simulated_log(rows: int, seed: int) -> Path:
    if not (path := WORK / f"clicks-{rows}-from-{seed}.tsv").exists():
        WORK.mkdir(parents=True, exist_ok=True)
        write_clicks(path.with_suffix(".partial"), rows, seed)
        path.with_suffix(".partial").rename(path)
    return path


def _for_vowpal_wabbit(log: Path) -> Path:
    """Numbers go in as logarithms, and categories with their column's number. This is not timed."""
    if (path := log.with_suffix(".vw")).exists():
        return path
    names = [str(j) for j in range(40)]
    batches = pyarrow.csv.open_csv(
        log,
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    with path.with_suffix(".partial").open("wb") as file:
        for batch in batches:
            logs = (
                pc.round(pc.ln(pc.add(batch[j].cast("float64"), 3)), 2).cast("string")
                for j in range(1, 14)
            )
            cells = [
                pc.if_else(pc.equal(batch[0], "1"), "1 |i", "-1 |i"),
                *(pc.binary_join_element_wise(f"i{j}:", own, "") for j, own in enumerate(logs)),
                "|c",
                *(pc.binary_join_element_wise(f"{j}_", batch[j], "") for j in range(14, 40)),
                "\n",
            ]
            lines = pc.binary_join_element_wise(*cells, " ", null_handling="skip")
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
    return path.with_suffix(".partial").rename(path)


def _vowpal_wabbit(train: Path, test: Path) -> tuple[dict, np.ndarray]:
    command = (PEERS, "-m", "vowpalwabbit", "--quiet", "--loss_function", "logistic")
    read_into_memory(_for_vowpal_wabbit(train))
    cost = measure(*command, "-d", _for_vowpal_wabbit(train), "-b", 22, "-l", 0.1, "-f", "vw.model")
    measure(
        *command,
        "-d",
        _for_vowpal_wabbit(test),
        "-t",
        "-i",
        "vw.model",
        "--link",
        "logistic",
        "-p",
        "vw.txt",
    )
    return vars(cost), np.loadtxt(WORK / "vw.txt")


def _mllib(train: Path, test: Path) -> tuple[dict, np.ndarray]:
    read_into_memory(train)
    started = time.time()
    cost = measure(
        sys.executable, ROOT / "benchmarks" / "peers" / "mllib.py", train, test, "mllib.npz"
    )
    answer = np.load(WORK / "mllib.npz")
    return vars(cost) | {"seconds": float(answer["trained"]) - started}, answer["probability"]


def _stages() -> dict[str, float]:
    """Where the last run's seconds went, as MLflow has them."""
    client = MlflowClient(f"sqlite:///{WORK / 'mlflow.db'}")
    experiments = [own.experiment_id for own in client.search_experiments()]
    (run,) = client.search_runs(experiments, "metrics.seconds > 0", max_results=1)
    stages = ("seconds.read_training_rows", "seconds.fit_")
    seconds = run.data.metrics
    return {
        "waiting_for_spark": seconds["seconds.wait_for_spark"],
        "reading_and_fitting": sum(seconds[key] for key in seconds if key.startswith(stages)),
    }


def _ours(tool: str, train: Path, test: Path) -> tuple[dict, np.ndarray]:
    read_into_memory(train)
    model, _, cores = tool.partition("@")
    choice = ["--test", test] if model == "recipe" else ["--only", model]
    command = (ENSEMBLE, "train", train, "--label", "c1", "--recipe", "clicks", "--out", "clicks")
    cost = vars(measure(*command, *choice, cores=int(cores or 0)))
    return cost | _stages(), our_probabilities(WORK / "clicks", test)


def _report_sub_models(rows: int) -> None:
    for row in pd.read_csv(WORK / "clicks" / "leaderboard.csv")[1:].itertuples():
        figures = {"seconds": row.fit_seconds, "auc": row.test_auc, "logloss": row.test_logloss}
        report("clicks", rows=rows, tool=f"recipe: {row.model}", **figures)


def clicks(rows: int, tools: list[str], repeats: int) -> None:
    """A tool is `vw`, `mllib`, `recipe` for the whole click recipe, or one of its sub-models.

    `fh_lr@1` runs on one core. The tools take turns, and their medians come last.
    """
    train, test = simulated_log(rows, seed=1), simulated_log(_TEST_ROWS, seed=2)
    labels = pd.read_csv(test, sep="\t", header=None, usecols=[0])[0]
    runs = []
    for tool in tools * repeats:
        run = {"vw": _vowpal_wabbit, "mllib": _mllib}.get(tool, partial(_ours, tool))
        cost, probabilities = run(train, test)
        runs.append({"tool": tool, **cost, **quality(labels, probabilities)})
        report("clicks", rows=rows, **runs[-1])
        if tool == "recipe":
            _report_sub_models(rows)
    if repeats > 1:
        for tool, medians in pd.DataFrame(runs).groupby("tool").median().iterrows():
            report("clicks", rows=rows, tool=f"median: {tool}", **medians.dropna())
