import os
from contextlib import chdir

import pytest
from hypothesis import settings

os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_EXPERIMENT_ID", None)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

from tests.support import EVERY_LEARNER, Lab, people, recipe_file, train_for_real

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Every learner and a structure, all of them with weight."""
    lab = Lab(tmp_path_factory.mktemp("trained"))
    models = EVERY_LEARNER | {
        "split": {"learner": "logistic", "structure": "by(country)", "pooling": False}
    }
    return lab.train(people(1500), recipe_file(lab.folder, models, combine="average"), id="id")


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """The folder of one real run: train.csv, test.csv, out/ and mlflow.db."""
    lab = Lab(tmp_path_factory.mktemp("run"))
    models = EVERY_LEARNER | {"split": {"learner": "logistic", "structure": "by(country)"}}
    train, test = lab.write(people(1200), "train.csv"), lab.write(people(300, 1), "test.csv")
    with chdir(lab.folder):
        train_for_real(
            train,
            "out",
            id="id",
            test=[test],
            recipe=recipe_file(lab.folder, models, combine="average"),
        )
    return lab.folder


@pytest.fixture
def workplace(finished_run, tmp_path, monkeypatch):
    """An empty working folder, with an MLflow store that is set up already."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mlflow.db").write_bytes((finished_run / "mlflow.db").read_bytes())
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "own")
    return Lab(tmp_path)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "project" or "finished_run" in item.fixturenames:
            item.add_marker("slow")
