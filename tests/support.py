"""Small tables with a known truth, and two ways to train on them: in this process, or on Spark."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from kedro.runner import SequentialRunner
from scipy.special import expit

from ensemble_pipeline import stored
from ensemble_pipeline.catalog.output import DOCUMENTS
from ensemble_pipeline.execution.budget import Budget
from ensemble_pipeline.execution.cache import Cache
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.launch import launch, make_catalog
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.pipelines.prediction.nodes import predict
from ensemble_pipeline.pipelines.wiring import product_pipelines
from ensemble_pipeline.project.hooks import RunHooks
from ensemble_pipeline.project.quiet import quiet
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.reading.sources import find_source

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
SHARED = Path(os.environ.get("BENCH_DATA", ROOT.parent / "shared" / "data"))
needs_public_tables = pytest.mark.skipif(
    not (SHARED / "tables.json").exists(), reason="BENCH_DATA names no folder of public tables"
)
OUTPUTS = {"model", *DOCUMENTS}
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


class Trained:
    """The datasets of a run, as attributes."""

    def __init__(self, catalog):
        self.catalog = catalog

    def __getattr__(self, name):
        if name not in self.catalog:
            raise AttributeError(name)
        value = self.catalog.load(name)
        setattr(self, name, value)
        return value

    @property
    def folds(self):
        return self.split.of(self.labelled_parts.read_as(self.feature_set))

    @property
    def model(self):
        return self.ensemble

    @property
    def held_out(self):
        return self.held_out_logits

    def row(self, name="ensemble"):
        """The figures of one row of the leaderboard."""
        return next(entry for entry in self.figures.leaderboard if entry.model == name).figures

    def proba(self, rows):
        return self.model.predict_proba(rows)[:, 1]


class Lab:
    """Runs the product's pipelines in one folder and in this process, without Spark or MLflow."""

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

    def files(self, data, name="table.csv"):
        data = self.write(data, name) if isinstance(data, pd.DataFrame) else data
        return [data] if isinstance(data, str) else list(data)

    def source(self, data, name="table.csv"):
        return find_source(self.files(data, name), str(self.folder / "downloads"))

    def engine(self, workers=1, budget=None):
        return Engine(InTurn(workers), Cache(str(self.folder / "work")), budget or Budget())

    def _run(self, pipeline, given, workers=1, clock=time.time, **in_memory):
        engine = self.engine(workers, Budget(given.get("time_limit"), clock=clock))
        out = {"label": "y", "out": str(self.folder / f"lab-{time.time_ns()}")}
        catalog = make_catalog(out | given, {"engine": engine, **in_memory})
        with quiet, RunHooks().ending_on_error():
            SequentialRunner().run(pipeline, catalog)
        return Trained(catalog)

    def run(
        self, outputs, data, recipe=None, *, pipeline="train", workers=1, clock=time.time, **given
    ):
        """The nodes that these outputs need."""
        given["train"], given["recipe"] = self.files(data), recipe or recipe_file(self.folder)
        for table in given.keys() & {"validation", "test"}:
            given[table] = self.files(given[table], f"{table}.csv")
        nodes = product_pipelines()[pipeline].to_outputs(*outputs)
        return self._run(nodes, given, workers, clock)

    def split(self, data, recipe=None, **given):
        return self.run(["split"], data, recipe, **given)

    def train(self, data, recipe=None, **given):
        """All but the publishing, which is slow."""
        return self.run(["figures", "importance"], data, recipe, **given)

    def update(self, model, data, outputs=("new_figures",), **given):
        """The datasets of an update, with `model` as the new one."""
        file = self.write(stored.dumps(model), f"parent-{time.time_ns()}.zip")
        given |= {"model": file, "train": self.files(data, "new.csv")}
        run = self._run(product_pipelines()["update"].to_outputs(*outputs), given)
        run.ensemble = run.new_ensemble
        return run

    def drift(self, model, data):
        return predict(
            self.engine(), model, self.files(data, "new.csv"), Reading(), [], False
        ).shifts

    def predict(self, model, data, out="predictions.csv", **given):
        out = str(self.folder / out)
        given |= {"score": self.files(data, "new.csv"), "predictions": out}
        self._run(product_pipelines()["prediction"], given, model=model)
        if out.endswith(".parquet"):
            return pd.read_parquet(out)
        return pd.read_csv(
            out, dtype={"id": str}, keep_default_na=False, float_precision="round_trip"
        )


def train_for_real(data, out, pipeline="train", **given):
    """The whole run, on the Spark session that the tests share."""
    launch(pipeline, {"label": "y", "train": str(data), "out": str(out)} | given)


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
