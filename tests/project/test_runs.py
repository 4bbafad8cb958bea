"""Whole runs on Spark, and what they leave in the output folder and in MLflow."""

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import cross_val_score

import ensemble_pipeline
from ensemble_pipeline import EnsembleClassifier, UserError
from ensemble_pipeline.execution import session
from ensemble_pipeline.simulate.segments import switched_rows
from tests.support import (
    EVERY_LEARNER,
    OUTPUTS,
    command,
    people,
    recipe_file,
    runs_in,
    train_for_real,
)


def test_the_folder_holds_the_outputs_and_nothing_else(finished_run):
    assert {path.name for path in (finished_run / "out").iterdir()} == set(OUTPUTS)


def test_the_leaderboard_agrees_with_the_predictions(finished_run):
    board = pd.read_csv(finished_run / "out/leaderboard.csv", index_col="model")
    assert set(board.index) == {"ensemble", *EVERY_LEARNER, "split"}
    assert board.loc["split", ["structure", "chunk_count", "feature_count"]].tolist() == [
        "by(country)",
        4,
        4,
    ]
    held_out = pd.read_parquet(finished_run / "out/out_of_fold.parquet")
    assert held_out.id.tolist() == people(1200).id.tolist()
    for name, row in board.iterrows():
        assert row.validation_logloss == pytest.approx(log_loss(held_out.label, held_out[name]))
    test = people(300, 1)
    scores = ensemble_pipeline.load(finished_run / "out").predict_proba(test)[:, 1]
    assert board.test_auc["ensemble"] == pytest.approx(roc_auc_score(test.y == "yes", scores))


def test_mlflow_has_one_run_with_a_child_for_each_sub_model(finished_run):
    client, runs = runs_in(finished_run, "ensemble-pipeline")
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert {run.info.run_name for run in runs if run is not parent} == {*EVERY_LEARNER, "split"}
    assert parent.data.params["models.xgboost.settings.depth"] == "6"
    assert len(parent.data.params["data.fingerprint"]) == 16
    assert {"validation_auc", "test_logloss", "seconds.fit_xgboost"} <= set(parent.data.metrics)
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert files == {"model", "leaderboard.csv", "recipe.yml", "report.html", "roc.png"}


def test_every_way_of_scoring_agrees(finished_run, tmp_path, monkeypatch):
    rows, out = people(300, 1), finished_run / "out"
    expected = ensemble_pipeline.load(out).predict_proba(rows)[:, 1]
    done = command(
        "ensemble",
        "predict",
        out,
        finished_run / "test.csv",
        "--out",
        tmp_path / "p.csv",
        "--keep",
        "y",
        JAVA_HOME="",
        PATH="",
    )
    predictions = pd.read_csv(tmp_path / "p.csv", dtype={"id": str})
    assert (list(predictions), done.stderr) == (["id", "probability", "y"], "")
    assert_allclose(predictions.probability, expected, atol=1e-6)
    assert_allclose(
        mlflow.pyfunc.load_model(str(out / "model")).predict(rows).probability, expected, atol=1e-6
    )
    evaluation = command("ensemble", "evaluate", out, finished_run / "test.csv").stdout
    assert f"{log_loss(rows.y == 'yes', expected):.4f}" in evaluation

    client, runs = runs_in(finished_run, "ensemble-pipeline")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    version = mlflow.register_model(f"runs:/{runs[-1].info.run_id}/model", "people").version
    client.set_registered_model_alias("people", "champion", version)
    assert_allclose(
        mlflow.pyfunc.load_model("models:/people@champion").predict(rows).probability,
        expected,
        atol=1e-6,
    )


def test_the_model_works_as_a_spark_function(finished_run):
    from pyspark.sql import SparkSession, functions

    spark, rows = SparkSession(session.start(None)), people(50, 2)
    score = mlflow.pyfunc.spark_udf(spark, str(finished_run / "out/model"), env_manager="local")
    scored = (
        spark.createDataFrame(rows)
        .select(score(functions.struct(*rows.columns)).alias("p"))
        .toPandas()
    )
    assert_allclose(
        scored.p, ensemble_pipeline.load(finished_run / "out").predict_proba(rows)[:, 1], atol=1e-6
    )


def test_spark_listens_on_loopback_only(finished_run):
    session.start(None)
    sockets = [
        c
        for child in psutil.Process().children(recursive=True)
        for c in child.net_connections()
        if c.status == "LISTEN"
    ]
    assert sockets
    assert {own.laddr.ip.removeprefix("::ffff:") for own in sockets} <= {"127.0.0.1", "::1"}


def test_a_failed_run_is_marked_failed_and_leaves_no_folder(workplace):
    with pytest.raises(UserError, match="two classes"):
        train_for_real(workplace.write(people().assign(y="no")), "out")
    assert [run.info.status for run in runs_in(workplace.folder)[1]] == ["FAILED"]
    assert not (workplace.folder / "out").exists()


def test_the_search_logs_its_trials_and_writes_its_structure(workplace, capsys):
    table, column = switched_rows(6000, 3, switch=True)
    train_for_real(
        workplace.write(table.to_pandas()), "out", "search", recipe=recipe_file(workplace.folder)
    )
    assert f"the best structure is by({column})" in capsys.readouterr().out
    assert f"structure: by({column})" in (workplace.folder / "out/recipe.yml").read_text()
    assert sum(run.data.tags.get("kind") == "trial" for run in runs_in(workplace.folder)[1]) >= 10


def test_the_estimator_works_with_clone_and_cross_validation(workplace):
    rows, estimator = people(600), EnsembleClassifier(recipe_file(workplace.folder), id="id")
    labels = rows.pop("y").map({"yes": "stayed", "no": "zapped"})
    assert (
        cross_val_score(estimator, rows, labels, cv=2, scoring="roc_auc", error_score="raise").min()
        > 0.75
    )
    fitted = clone(estimator).fit(rows, labels, sample_weight=np.ones(600))
    assert fitted.classes_.tolist() == ["stayed", "zapped"]
    assert (fitted.predict(rows) == labels).mean() > 0.7
