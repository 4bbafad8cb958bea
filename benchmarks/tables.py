"""Accuracy in a given time against AutoGluon and XGBoost, and the speed of scoring."""

import json
import statistics
import sys
import time
from pathlib import Path

import pandas as pd

import ensemble_pipeline
from benchmarks.measure import (
    ENSEMBLE,
    PEERS,
    ROOT,
    WORK,
    flags,
    measure,
    our_probabilities,
    quality,
    report,
)

_BARE = """
import mlflow
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()
spark.sparkContext.parallelize([1], 1).map(abs).collect()
mlflow.set_tracking_uri("sqlite:///bare.db")
with mlflow.start_run():
    mlflow.log_metric("one", 1)
spark.stop()
"""


def _roles(data: Path, table: str) -> dict[str, str]:
    return json.loads((data / "tables.json").read_text())[table]


def _peer(peer: str, folder: Path, roles: dict, seconds: float) -> tuple[dict, dict]:
    script, out = ROOT / "benchmarks" / "peers" / "tabular.py", WORK / "peer.json"
    cost = measure(PEERS, script, peer, folder, json.dumps(roles), seconds, out)
    return vars(cost), json.loads(out.read_text())


def accuracy(data: Path, tables: list[str], tools: list[str], seconds: float) -> None:
    """`ours` has the time limit, and `ours_default` none."""
    for table in tables:
        roles, folder = _roles(data, table), data / table
        labels = pd.read_csv(folder / "test.csv.gz", dtype=str)[roles["label"]] == roles["positive"]
        for tool in tools:
            if tool.startswith("ours"):
                limit = ["--time-limit", seconds] if tool == "ours" else []
                cost = vars(
                    measure(
                        ENSEMBLE,
                        "train",
                        folder / "train.csv.gz",
                        *flags(roles),
                        "--out",
                        table,
                        *limit,
                    )
                )
                probabilities = our_probabilities(WORK / table, folder / "test.csv.gz")
            else:
                cost, answer = _peer(tool, folder, roles, seconds)
                probabilities = answer["probability"]
            report("tables", table=table, tool=tool, **cost, **quality(labels, probabilities))


def scoring(data: Path, table: str, seconds: float) -> None:
    roles, folder = _roles(data, table), data / table
    _, peer = _peer("autogluon_bagged", folder, roles | {"time_scoring": True}, seconds)
    measure(ENSEMBLE, "train", folder / "train.csv.gz", *flags(roles), "--out", table)
    model, test = ensemble_pipeline.load(WORK / table), pd.read_csv(folder / "test.csv.gz")

    def timed(rows: object) -> float:
        started = time.perf_counter()
        model.predict_proba(rows)
        return time.perf_counter() - started

    ours = {
        "one_row": statistics.median(timed([row]) for row in test[:500].to_dict("records")),
        "batch": timed(test.sample(100_000, replace=True, random_state=0)),
    }
    for what, own in ours.items():
        report(
            "scoring", what=what, seconds=own, autogluon_seconds=peer[what], ratio=own / peer[what]
        )


def startup(data: Path, table: str) -> None:
    """Three pairs of runs, each into a new MLflow store."""
    for _ in range(3):
        folder = WORK / f"startup-{time.time_ns()}"
        bare = measure(sys.executable, "-c", _BARE, folder=folder).seconds
        train = (
            ENSEMBLE,
            "train",
            data / table / "train.csv.gz",
            *flags(_roles(data, table)),
            "--out",
            "out",
        )
        ours = measure(*train, folder=folder).seconds
        report("startup", seconds=ours, bare_seconds=bare, ratio=ours / bare)
