"""What a run leaves in MLflow: in a local store, and on a real server with proxied artifacts."""

import os
import shutil
from contextlib import chdir, contextmanager

import mlflow
import pandas as pd
import pytest
from mlflow import MlflowClient
from numpy.testing import assert_allclose

import ensemble_pipeline
from ensemble_pipeline import UserError
from ensemble_pipeline.catalog.output import SWEEP_DOCUMENTS
from ensemble_pipeline.tracking.texts import as_markdown
from tests.project.support import run as kedro_run
from tests.support import (
    BIN,
    OUTPUTS,
    Lab,
    background,
    free_port,
    listening,
    people,
    recipe_file,
    train_for_real,
    wait_until,
)

MODELS = {
    "trees": {"learner": "xgboost"},
    "network": {"learner": "network"},
    "slow": {"learner": "xgboost", "settings": {"rounds": 10**8}},
}
PENALTY = "models.logistic.settings.penalty"


@contextmanager
def store_in(folder, kind):
    if kind == "local":
        yield f"sqlite:///{folder}/mlflow.db"
        return
    port, stores = free_port(), ["--backend-store-uri", "sqlite:///mlflow.db"]
    stores += ["--artifacts-destination", "proxied"]
    without_jobs = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = (BIN / "mlflow", "server", "--port", port, "--workers", 1, *stores)
    with background(*server, cwd=folder, env=without_jobs):
        wait_until(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"


class Store:
    def __init__(self, lab, uri):
        self.lab, self.client = lab, MlflowClient(uri)

    def runs(self, condition):
        experiment = self.client.get_experiment_by_name("own").experiment_id
        return self.client.search_runs([experiment], condition, order_by=["start_time"])

    def __getitem__(self, out):
        (run,) = self.runs(f"params.out = '{out}'")
        return self.client.get_run(run.info.run_id)

    def children(self, run):
        runs = self.runs(f"tags.`mlflow.parentRunId` = '{run.info.run_id}'")
        return {own.info.run_name: own for own in runs}


@pytest.fixture(scope="module", params=["local", "server"])
def store(request, finished_run, tmp_path_factory):
    """With a run `first`, a sweep `second` on the same test file, and `third` on another."""
    lab = Lab(tmp_path_factory.mktemp(request.param))
    shutil.copy(finished_run / "mlflow.db", lab.folder)
    with store_in(lab.folder, request.param) as uri, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        patch.setenv("MLFLOW_EXPERIMENT_NAME", "own")
        data, test = lab.write(people(900)), lab.write(people(300, 1), "test.csv")
        plain = recipe_file(lab.folder)
        with chdir(lab.folder):
            given = {"time_limit": 100, "set": "models.trees.settings.depth=2"}
            train_for_real(
                data, "first", recipe=recipe_file(lab.folder, MODELS), test=test, **given
            )
            vary = {PENALTY: [1000, 1]}
            train_for_real(data, "second", "sweep", recipe=plain, test=test, vary=vary, drop="age")
            train_for_real(data, "third", recipe=plain, test=data, sample=0.5)
            with pytest.raises(UserError):
                train_for_real(data, "fourth", label="absent")
        yield Store(lab, uri)


def digests(run):
    return {own.tags[0].value: own.dataset.digest for own in run.inputs.dataset_inputs}


def test_runs_have_the_same_datasets_only_where_they_had_the_same_rows(store):
    first, second, third = (digests(store[out]) for out in ("first", "second", "third"))
    assert first.keys() == {"training", "validation", "test"}
    assert first == second
    assert not any(first[use] == third[use] for use in first)
    assert store["first"].data.params["0_test_rows"] != store["third"].data.params["0_test_rows"]


def test_the_logged_model_has_its_figures_and_both_uris_load(store):
    run, rows = store["first"], people(20, 2)
    (output,) = run.outputs.model_outputs
    model = store.client.get_logged_model(output.model_id)
    figures = {own.key: (own.value, own.dataset_digest) for own in model.metrics}
    assert model.status == "READY"
    assert figures["test_auc"] == (run.data.metrics["test_auc"], digests(run)["test"])
    expected = ensemble_pipeline.load(store.lab.folder / "first").predict_proba(rows)[:, 1]
    for uri in (f"runs:/{run.info.run_id}/model", model.model_uri):
        assert_allclose(
            mlflow.pyfunc.load_model(uri).predict(rows).probability, expected, atol=1e-6
        )
        assert_allclose(ensemble_pipeline.load(uri).predict_proba(rows)[:, 1], expected)


def test_sub_models_have_curves_choices_true_times_and_true_statuses(store):
    children = store.children(parent := store["first"])
    for name, setting in (("trees", "rounds"), ("network", "epochs")):
        info, data = children[name].info, children[name].data
        assert info.status == "FINISHED"
        assert parent.info.start_time < info.start_time < info.end_time < parent.info.end_time
        assert info.end_time - info.start_time >= 1000 * data.metrics["fit_seconds"] - 2
        assert len(data.tags[f"chosen_{setting}"].split(", ")) == 3
        assert data.metrics[f"chosen_{setting}"] > 0
    curve = store.client.get_metric_history(children["trees"].info.run_id, "curve_logloss")
    assert len(curve) > 10
    lowest = min(curve, key=lambda point: point.value).step
    assert lowest == int(children["trees"].data.tags["chosen_rounds"].split(",")[0])
    assert children["slow"].info.status == "KILLED"


def test_scores_and_changed_options_sort_first(store):
    data = store["first"].data
    assert sorted(data.metrics)[:4] == [
        "0_test_auc", "0_test_logloss", "0_validation_auc", "0_validation_logloss"
    ]  # fmt: skip
    assert data.metrics["0_test_auc"] == data.metrics["test_auc"]
    assert sorted(data.params)[:6] == [
        "0_label", "0_models.trees.settings.depth", "0_recipe", "0_test_rows", "0_time_limit",
        "0_validation_rows",
    ]  # fmt: skip


def test_the_description_has_warnings_and_errors_and_even_a_failed_run_its_full_name(store):
    told = store["third"].data.tags["mlflow.note.content"]
    assert told.startswith("Warning: The test rows were trained on")
    failed = store["fourth"]
    assert "no column 'absent'" in failed.data.tags["mlflow.note.content"]
    assert failed.info.run_name.startswith("fourth ")
    assert failed.info.run_name.endswith("table.csv")


def test_a_sweep_has_a_child_for_each_setting(store):
    children, folder = store.children(store["second"]), store.lab.folder / "second"
    table = pd.read_csv(folder / "sweep.csv")
    assert store["second"].data.params[f"0_{PENALTY}"] == str(
        table[PENALTY][table.status == "saved"].item()
    )
    assert list(children) == ["penalty=1000", "penalty=1"]
    assert {path.name for path in folder.iterdir()} == {*OUTPUTS, *SWEEP_DOCUMENTS}
    for child, (_, row) in zip(children.values(), table.iterrows(), strict=True):
        assert float(child.data.params[PENALTY]) == row[PENALTY]
        assert child.data.metrics["gap_high"] == pytest.approx(row.gap_high)
        assert list(store.children(child)) == ["logistic"]
    files = {own.path for own in store.client.list_artifacts(store["second"].info.run_id)}
    assert files >= {"model", *SWEEP_DOCUMENTS}


def test_a_users_text_stays_text_in_a_description():
    text = as_markdown(["'![x](y)' or <b>_days_late_</b>"])
    assert text == r"'!\[x\](y)' or &lt;b&gt;\_days_late\_&lt;/b&gt;"


def test_the_sweep_is_a_pipeline_that_knows_when_it_is_current(project, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    given = {"recipe": recipe_file(project.folder), "only_missing_outputs": True}
    for penalties, is_run in (([1, 10], True), ([1, 10], False), ([1, 30], True)):
        project.write(f"vary: {{{PENALTY}: {penalties}}}", "conf/local/parameters.yml")
        assert ("train_settings" in kedro_run(project, "sweep", **given)) == is_run
        assert pd.read_csv("data/08_reporting/sweep.csv")[PENALTY].tolist() == penalties


def test_the_fits_of_a_training_are_stale_once_a_sweep_has_cleared_them_away(project, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    recipe = recipe_file(project.folder)
    kedro_run(project, "train", recipe=recipe)
    kedro_run(project, "sweep", recipe=recipe, vary={PENALTY: [1, 10]})
    with pytest.raises(UserError, match="is stale"):
        kedro_run(project, "ensembling", recipe=recipe)
