"""Small tables with a known truth, and two ways to train on them: by stages alone, or for real."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit

from ensemble_pipeline.evaluation import prediction
from ensemble_pipeline.evaluation.results import Results, evaluate
from ensemble_pipeline.evaluation.scoring import assess, importance
from ensemble_pipeline.execution.cache import Work
from ensemble_pipeline.execution.engine import Clock, Workbench
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.options import Options
from ensemble_pipeline.pipelines.features.describing import describe
from ensemble_pipeline.project.launch import launch
from ensemble_pipeline.project.run import Order
from ensemble_pipeline.reading.sources import find_source
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.table import ingestion
from ensemble_pipeline.training import ensembling
from ensemble_pipeline.training.designing import design
from ensemble_pipeline.training.fitting import Fits, fit_learner
from ensemble_pipeline.training.fold_features import choose_fold_features
from ensemble_pipeline.training.planning import Plan, make_plan
from ensemble_pipeline.validation.folds import make_folds

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
SHARED = Path(os.environ.get("BENCH_DATA", ROOT.parent / "shared" / "data"))
needs_public_tables = pytest.mark.skipif(
    not (SHARED / "tables.json").exists(), reason="BENCH_DATA names no folder of public tables"
)
LOGISTIC = {"logistic": {"learner": "logistic"}}
EVERY_LEARNER = {name: {"learner": name} for name in LEARNERS}


def people(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({
        "id": [f"{row:05d}" for row in rng.permutation(rows)],
        "age": rng.integers(18, 70, rows),
        "income": rng.lognormal(7.5, 0.5, rows).round(2),
        "country": rng.choice(["NA", "Côte d'Or", "DE", "US"], rows),
        "member": rng.random(rows) < 0.5,
    })  # fmt: skip
    logit = (table.age - 44) / 12 + 2 * (table.country == "NA") + table.member - 1
    logit += np.log(table.income) - 7.5
    return table.assign(y=np.where(rng.random(rows) < expit(logit), "yes", "no"))


def recipe_file(folder, models=LOGISTIC, folds=3, **keys):
    path = Path(folder) / f"recipe-{time.time_ns()}.yml"
    validation = {"folds": folds} | keys.pop("validation", {})
    path.write_text(
        yaml.safe_dump({"models": models, "validation": validation, **keys}, sort_keys=False)
    )
    return str(path)


class InTurn:
    """Runs tasks one after another, while claiming any number of cores."""

    def __init__(self, workers=1):
        self.workers, self.tasks = workers, 0

    def map(self, function, tasks):
        self.tasks += len(tasks)
        return [function(task) for task in tasks]


@dataclass
class Trained:
    bench: Workbench
    plan: Plan
    fits: Fits
    held_out: ensembling.OutOfFold
    model: Ensemble
    results: Results

    def figures(self, name="ensemble"):
        return next(entry for entry in self.results.leaderboard if entry.model == name).figures

    def proba(self, rows):
        return self.model.predict_proba(rows)[:, 1]


class Lab:
    """The stages of `ensemble train` in one folder, without Kedro, Spark or MLflow."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def write(self, contents, name="table.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, pd.DataFrame) and name.endswith(".parquet"):
            contents.to_parquet(path)
            return str(path)
        contents = contents.to_csv(index=False) if isinstance(contents, pd.DataFrame) else contents
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return str(path)

    def source(self, data, name="table.csv"):
        data = self.write(data, name) if isinstance(data, pd.DataFrame) else data
        return find_source(
            [data] if isinstance(data, str) else data, str(self.folder / "downloads")
        )

    def bench(self, workers=1, **options):
        options = Options(**{"label": "y"} | options)
        return Workbench(
            options, Work(str(self.folder / "work")), InTurn(workers), Clock(options.time_limit)
        )

    def folds(self, data, recipe=None, validation=(), **options):
        bench, recipe = self.bench(**options), load_recipe(recipe or recipe_file(self.folder))
        table = ingestion.ingest_training(bench, self.source(data), recipe.roles)
        summary = ingestion.understand(bench, table, recipe.roles)
        given = self.source(validation, "validation.csv")
        given = ingestion.ingest_by_schema(bench, given, summary.schema, labelled=True)
        description = describe(bench, table, given, summary.schema, recipe)
        return (
            bench,
            recipe,
            summary,
            description,
            make_folds(bench, description.labelled, recipe),
        )

    def train(self, data, recipe=None, test=(), **options):
        bench, recipe, summary, description, folds = self.folds(data, recipe, **options)
        test = ingestion.ingest_by_schema(
            bench, self.source(test, "test.csv"), summary.schema, labelled=True
        )
        recipe = design(bench, folds, recipe)
        plan, fits = (
            make_plan(bench, folds, choose_fold_features(bench, folds, recipe), recipe, 0),
            Fits(),
        )
        for learner in LEARNERS:
            fits = fit_learner(bench, plan, fits, learner, lambda _: None)
        held_out = ensembling.gather(bench, plan, fits)
        combination = ensembling.choose_combination(bench, plan, held_out)
        model = ensembling.assemble(plan, fits, held_out, combination)
        results = evaluate(
            summary, description, plan, fits, held_out, combination, assess(bench, model, test),
            importance(bench, model, folds.labelled.table), bench.options.metric,
        )  # fmt: skip
        return Trained(bench, plan, fits, held_out, model, results)

    def predict(self, model, data, out="predictions.csv", **options):
        out = str(self.folder / out)
        predicted = prediction.predict(
            self.bench(**options), model, self.source(data, "new.csv"), out
        )
        self.shifts = predicted.shifts
        if out.endswith(".parquet"):
            return pd.read_parquet(out)
        return pd.read_csv(
            out, dtype={"id": str}, keep_default_na=False, float_precision="round_trip"
        )


def train_for_real(data, out, pipeline="train", **options):
    """The whole Kedro run, on the Spark session that the tests share."""
    tables = {"train_table": [str(data)], "test_table": options.pop("test", ())}
    launch(Order(Options(**{"label": "y", "out": str(out)} | options), tables), pipeline)


def command(program, *arguments, folder=None, status=0, **environment):
    done = subprocess.run(
        [str(BIN / program), *map(str, arguments)], cwd=folder, env=os.environ | environment,
        capture_output=True, text=True, timeout=400, check=False,
    )  # fmt: skip
    assert done.returncode == status, done.stdout + done.stderr
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.time() + seconds
    while not (result := condition()):
        assert time.time() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def runs_in(folder, experiment="own"):
    """A client of the folder's MLflow store, and the experiment's runs, the newest first."""
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{folder}/mlflow.db")
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


@contextmanager
def background(*arguments, **options):
    """A process that is gone, with all its children, when the block ends."""
    process = subprocess.Popen(list(map(str, arguments)), start_new_session=True, **options)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.__exit__(None, None, None)
