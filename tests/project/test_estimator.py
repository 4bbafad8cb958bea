"""The estimator as a guest in the user's program."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import roc_auc_score

from ensemble_pipeline import EnsembleClassifier, UserError
from tests.support import command, people, recipe_file, runs_in

# Libraries that the user would have imported anyway set variables of their own, so they come first.
FRESH_PROGRAM = """
import csv, logging, os, signal, sys, warnings
import numpy as np, sklearn.base, threadpoolctl, pyarrow

logging.basicConfig(filename="mine.log", filemode="w", level=logging.WARNING)
logging.getLogger("sqlalchemy.engine").addHandler(logging.StreamHandler())

def state():
    names = ("", "kedro", "mlflow", "sqlalchemy.engine", "ensemble_pipeline")
    loggers = map(logging.getLogger, names)
    return {
        **os.environ,
        **{own.name: (own.level, own.propagate, own.disabled, own.handlers[:]) for own in loggers},
        "threads": ({own["num_threads"] for own in threadpoolctl.threadpool_info()}, pyarrow.cpu_count()),
        "signals": [signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)],
        "hooks": (sys.excepthook, sys.displayhook, warnings.showwarning),
        "csv": csv.field_size_limit(),
    }

def check(when):
    now = state()
    assert now == found, (when, [key for key in now | found if now.get(key) != found.get(key)])

found = state()
from ensemble_pipeline import EnsembleClassifier, UserError
check("after the import")
rows = np.random.default_rng(0).normal(size=(200, 3))
labels = rows.sum(axis=1) > 0
try:
    EnsembleClassifier(drop=["misspelt"]).fit(rows, labels)
except UserError:
    check("after a mistake")
EnsembleClassifier(sys.argv[1]).fit(rows, labels)
check("after a fit")
logging.warning("still written")
"""


def test_a_fit_after_an_early_mistake_works_and_both_leave_the_process_as_found(workplace):
    done = command("python", "-c", FRESH_PROGRAM, recipe_file(workplace.folder))
    assert (done.stdout, done.stderr) == ("", "")
    assert (workplace.folder / "mine.log").read_text() == "WARNING:root:still written\n"
    assert [run.info.status for run in runs_in(workplace.folder)[1]][-2:] == ["FINISHED", "FAILED"]


def test_the_users_kedro_project_stays_configured(workplace, monkeypatch):
    from kedro.config import OmegaConfigLoader
    from kedro.framework import project

    workplace.write("", "theirs/__init__.py")
    workplace.write("CONF_SOURCE = 'theirs'", "theirs/settings.py")
    workplace.write("register_pipelines = lambda: {'mine': 1}", "theirs/pipeline_registry.py")
    workplace.write(json.dumps({"rate": 3}), "conf/globals.yml")
    workplace.write(json.dumps({"rate": "${globals:rate}"}), "conf/parameters.yml")
    monkeypatch.syspath_prepend(workplace.folder)
    project.configure_project("theirs", preserve_logging=True)
    configuration = OmegaConfigLoader("conf")
    try:
        with pytest.raises(UserError, match="misspelt"):
            EnsembleClassifier("misspelt").fit(np.eye(20), np.arange(20) % 2)
        assert (project.PACKAGE_NAME, list(project.pipelines)) == ("theirs", ["mine"])
        assert (project.settings.CONF_SOURCE, configuration["parameters"]) == (
            "theirs",
            {"rate": 3},
        )
    finally:
        project.settings.set("CONF_SOURCE", "conf")


def test_a_sparse_matrix_is_read_as_its_dense_twin(workplace):
    rows = sparse.random(300, 5, density=0.5, format="coo", random_state=0)
    dense = rows.toarray()
    labels = dense[:, 0] + dense[:, 1] > 0.4
    fitted = EnsembleClassifier(recipe_file(workplace.folder)).fit(rows, labels)
    assert (fitted.predict(sparse.csc_array(rows)) == labels).mean() > 0.9
    assert_allclose(fitted.predict_proba(rows), fitted.predict_proba(dense))
    with pytest.raises(UserError, match="1,000,000 columns"):
        fitted.fit(sparse.csr_array((300, 10**6)), labels)


def test_a_column_that_gives_the_label_away_is_named_in_python_and_in_mlflow(workplace):
    rows = people().drop(columns="id")
    labels = rows.pop("y")
    rows["refund"] = (labels == "yes") + np.random.default_rng(0).normal(0, 0.01, len(rows))
    with pytest.warns(UserWarning, match="'refund'.*gives the label away") as raised:
        EnsembleClassifier(recipe_file(workplace.folder)).fit(rows, labels)
    tags = runs_in(workplace.folder)[1][-1].data.tags
    assert tags["warning.1"] == str(raised[0].message)


def test_the_label_the_positive_class_and_the_test_rows_can_be_named(workplace):
    rows, test = people(600).drop(columns="id"), people(200, 1)
    estimator = EnsembleClassifier(
        recipe_file(workplace.folder), label="y", positive="no", test=test
    )
    fitted = estimator.set_params(**{"models.logistic.settings.penalty": 2}).fit(rows)
    assert (fitted.model_.classes, fitted.classes_.tolist()) == (("yes", "no"), ["no", "yes"])
    auc = roc_auc_score(test.y == "yes", fitted.predict_proba(test)[:, 1])
    assert auc == pytest.approx(fitted.leaderboard_.test_auc[0], abs=1e-4)
    assert auc > 0.75
    assert runs_in(workplace.folder)[1][-1].data.params["models.logistic.settings.penalty"] == "2.0"
