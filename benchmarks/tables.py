"""Accuracy in a given time against peers, on tables and on text, and the speed of scoring."""

import json
import statistics
import sys
import time
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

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


def roles_of(folder: Path) -> dict:
    return json.loads((folder.parent / "tables.json").read_text())[folder.name]


def tables_in(data: Path) -> list[Path]:
    return [data / name for name in json.loads((data / "tables.json").read_text())]


def is_positive(folder: Path) -> pd.Series:
    """The outcome of each test row."""
    roles = roles_of(folder)
    return pd.read_csv(folder / "test.csv.gz", dtype=str)[roles["label"]] == roles["positive"]


def _peer(peer: str, folder: Path, roles: dict, seconds: float) -> tuple[dict, dict]:
    script, out = ROOT / "benchmarks" / "peers" / "tabular.py", WORK / "peer.json"
    cost = measure(PEERS, script, peer, folder, json.dumps(roles), seconds, out)
    return vars(cost), json.loads(out.read_text())


def ours(folder: Path, seconds: float | None) -> dict[str, float]:
    """The cost of training on a table, and the model's quality on its test rows."""
    limit = ["--time-limit", seconds] if seconds else []
    train = ("train", folder / "train.csv.gz", *flags(roles_of(folder)), "--out", folder.name)
    cost = measure(ENSEMBLE, *train, *limit)
    probabilities = our_probabilities(WORK / folder.name, folder / "test.csv.gz")
    return vars(cost) | quality(is_positive(folder), probabilities)


def accuracy(data: Path, tables: list[str], tools: list[str], seconds: float) -> None:
    """`ours` has the time limit, and `ours_default` none."""
    for table in tables:
        folder = data / table
        for tool in tools:
            if tool.startswith("ours"):
                figures = ours(folder, seconds if tool == "ours" else None)
            else:
                cost, answer = _peer(tool, folder, roles_of(folder), seconds)
                figures = cost | quality(is_positive(folder), answer["probability"])
            report("tables", table=table, tool=tool, **figures)


def arena(data: Path, seconds: float) -> None:
    """Against the test AUCs that TabArena has published."""
    published = pd.read_csv(data / "published.csv", index_col="table")
    peers = published[["autogluon_best_4h", "catboost_default"]]
    aucs = {}
    for folder in tables_in(data):
        figures = ours(folder, seconds)
        aucs[folder.name] = figures["auc"]
        report("arena", table=folder.name, **figures, **peers.loc[folder.name])
    report(
        "arena", table="mean", auc=statistics.mean(aucs.values()), **peers.loc[list(aucs)].mean()
    )


def hashed(data: Path, tables: list[str]) -> None:
    for table in tables:
        folder = data / table
        rows = (folder / "train.csv.gz", "--test", folder / "test.csv.gz", *flags(roles_of(folder)))
        models = ("--recipe", "clicks", "--only", "fh_lr", "--only", "fh_dnn")
        measure(ENSEMBLE, "train", *rows, *models, "--out", "hashed")
        losses = pd.read_csv(WORK / "hashed" / "leaderboard.csv", index_col="model")["test_logloss"]
        report("hashed", table=table, fh_lr=losses["fh_lr"], fh_dnn=losses["fh_dnn"])


def _tf_idf(folder: Path) -> dict[str, float]:
    """Words and pairs of words of all the longer texts, with a penalty chosen by cross-validation."""
    roles = roles_of(folder)
    train, test = (pd.read_csv(folder / f"{name}.csv.gz", dtype=str) for name in ("train", "test"))
    columns = [name for name in train if train[name].str.count(" ").mean() > 1]
    seen, new = (rows[columns].fillna("").agg(" ".join, axis=1) for rows in (train, test))
    model = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2),
        GridSearchCV(
            LogisticRegression(max_iter=300), {"C": [3, 10, 30, 100]}, scoring="neg_log_loss"
        ),
    )
    model.fit(seen, train[roles["label"]] == roles["positive"])
    return quality(is_positive(folder), model.predict_proba(new)[:, 1])


def text(data: Path, tables: list[str], seconds: float) -> None:
    for table in tables:
        report("text", table=table, tool="ours", **ours(data / table, seconds))
        report("text", table=table, tool="tf_idf", **_tf_idf(data / table))


def scoring(data: Path, table: str, seconds: float) -> None:
    roles, folder = roles_of(data / table), data / table
    _, peer = _peer("autogluon_bagged", folder, roles | {"time_scoring": True}, seconds)
    measure(ENSEMBLE, "train", folder / "train.csv.gz", *flags(roles), "--out", table)
    model, test = ensemble_pipeline.load(WORK / table), pd.read_csv(folder / "test.csv.gz")

    def timed(rows: object) -> float:
        started = time.perf_counter()
        model.predict_proba(rows)
        return time.perf_counter() - started

    own_seconds = {
        "one_row": statistics.median(timed([row]) for row in test[:500].to_dict("records")),
        "batch": timed(test.sample(100_000, replace=True, random_state=0)),
    }
    for what, own in own_seconds.items():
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
            *flags(roles_of(data / table)),
            "--out",
            "out",
        )
        ours = measure(*train, folder=folder).seconds
        report("startup", seconds=ours, bare_seconds=bare, ratio=ours / bare)
