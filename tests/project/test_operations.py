"""Evaluating, comparing, promoting and updating: by the command, from Python and through Kedro."""

import json
import shutil

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.metrics import log_loss, roc_auc_score

import ensemble_pipeline
from ensemble_pipeline import EnsembleClassifier, Refused, UserError
from ensemble_pipeline.tracking.packaging import write_model
from tests.fixtures.make import records
from tests.project.support import run
from tests.support import OUTPUTS, ROOT, Lab, command, people, runs_in

NEW = people(1500, 1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("models"))
    table = people(1000).assign(team=np.arange(1000) // 10)
    models = {
        "good": lab.train(table.drop(columns="team"), id="id", recall=0.9),
        "poor": lab.train(table.drop(columns="team"), id="id", drop=["age"]),
        "negated": lab.train(table.drop(columns="team"), id="id", drop=["age"], positive="no"),
        "grouped": lab.train(table, id="id", group="team"),
    }
    for name, trained in models.items():
        write_model(trained.model, lab.folder / name)
    return lab.folder


@pytest.fixture
def place(saved, project):
    for name in ("good", "poor", "negated", "grouped"):
        shutil.copytree(saved / name, project.folder / name)
    project.write(NEW, "new.csv")
    return project


def proba(model):
    return ensemble_pipeline.load(model).predict_proba(NEW)[:, 1]


def test_evaluate_writes_what_scikit_learn_finds_by_day_and_logs_it(place):
    rows = NEW.assign(seen=[f"2024-03-0{1 + n % 2} {n % 24:02}:00" for n in range(len(NEW))])
    rows.loc[1400:, "y"] = None
    arguments = ("good", place.write(rows), "--by", "Seen", "--json", "figures.json")
    assert "2024-03-02" in command("ensemble", "evaluate", *arguments, "--fail-on-drift").stdout
    figures = json.loads((place.folder / "figures.json").read_text())
    truth, chance = NEW.y[:1400] == "yes", proba("good")[:1400]
    assert (figures["rows"], figures["drift"]) == (1400, [])
    assert figures["auc"] == pytest.approx(roc_auc_score(truth, chance))
    assert [(own["value"], own["rows"], own["logloss"]) for own in figures["segments"]] == [
        (f"2024-03-0{1 + n}", 700, pytest.approx(log_loss(truth[n::2], chance[n::2])))
        for n in (0, 1)
    ]
    assert figures["decision"]["recall"] == pytest.approx(0.9, abs=0.04)
    (logged,) = runs_in(place.folder)[1]
    assert (logged.info.status, logged.data.metrics["auc"]) == ("FINISHED", figures["auc"])


@pytest.mark.parametrize("column", ["country", "unknown"])
def test_the_spellings_of_a_value_are_one_segment(place, column):
    values = ["Côte", "Côte", "CÔTE", "Co\u0302te ", "Peru"] * 300
    segments = ensemble_pipeline.evaluate("good", NEW.assign(**{column: values}), by=column)[
        "segments"
    ]
    assert [(own["value"], own["rows"]) for own in segments] == [("Côte", 1200), ("Peru", 300)]


def test_drift_gives_status_3_after_the_figures_are_written(place):
    moved = place.write(NEW.assign(income=NEW.income * 3, y="yes"))
    command("ensemble", "evaluate", "good", moved, "--json", "f.json", "--fail-on-drift", status=3)
    figures = json.loads((place.folder / "f.json").read_text(), parse_constant=pytest.fail)
    assert (figures["drift"], figures["auc"]) == (["income"], None)


def test_the_json_file_is_never_an_input(place):
    NEW.to_json("new.json", orient="records")
    with pytest.raises(UserError, match="one of the input files"):
        ensemble_pipeline.evaluate("good", "new.json", json="./new.json")


def test_only_a_better_first_model_gives_status_0(place):
    assert (
        "good is better than poor"
        in command("ensemble", "compare", "good", "poor", "new.csv").stdout
    )
    command("ensemble", "compare", "poor", "good", "new.csv", "--json", "c.json", status=3)
    figures = json.loads((place.folder / "c.json").read_text())
    gap = log_loss(NEW.y, proba("poor")) - log_loss(NEW.y, proba("good"))
    assert (figures["verdict"], figures["difference"]) == ("worse", pytest.approx(gap))
    assert 0 < figures["low"] < gap < figures["high"]
    assert ensemble_pipeline.compare("good", "good", NEW)["verdict"] == "within noise"
    assert ensemble_pipeline.compare("good", "poor", NEW, metric="auc")["better"]
    negated = ensemble_pipeline.compare("good", "negated", NEW)
    assert negated["difference"] == pytest.approx(-gap, abs=1e-3)


def test_groups_are_the_units_of_chance(place):
    rows = pd.concat([NEW[:20].assign(team=range(20))] * 50)
    by_group = ensemble_pipeline.compare("poor", "grouped", rows)
    by_row = ensemble_pipeline.compare("poor", "grouped", rows.drop(columns="team"))
    assert (by_group["units"], by_group["group"], by_row["group"]) == (20, "team", None)
    assert by_group["high"] - by_group["low"] > 5 * (by_row["high"] - by_row["low"])
    assert not ensemble_pipeline.compare("grouped", "poor", NEW.assign(team=1))["better"]


def test_an_update_leaves_its_parent_alone_names_it_and_may_not_be_judged_on_its_rows(
    place, finished_run
):
    parent = finished_run / "out"
    before = {path: path.read_bytes() for path in parent.rglob("*") if path.is_file()}
    model = ensemble_pipeline.update(parent, "new.csv", "next", test=people(300, 2))
    assert {path: path.read_bytes() for path in before} == before
    assert ({path.name for path in (place.folder / "next").iterdir()}, model.history.updates) == (
        OUTPUTS,
        1,
    )
    client, runs = runs_in(place.folder)
    (logged,) = (own for own in runs if own.data.tags["kind"] == "ensemble")
    assert client.get_run(logged.data.tags["parent.run_id"]).data.params["out"] == "out"
    assert {"test_logloss", "parent_validation_logloss"} <= set(logged.data.metrics)
    for rows in ("new.csv", place.write(NEW, "new.parquet")):
        with pytest.raises(UserError, match="next has learned rows"):
            ensemble_pipeline.compare("next", parent, rows)
    assert "were trained on" in ensemble_pipeline.evaluate("next", NEW)["notes"][0]
    with pytest.raises(UserError, match="lies inside the model"):
        ensemble_pipeline.update("next", people(300, 3), "next/model/new")
    with pytest.raises(UserError, match="its model is an input"):
        ensemble_pipeline.update("next", people(300, 3), "next")


def test_workers_that_have_trained_nothing_update_every_kind_of_part(project):
    pd.DataFrame(records(400, 7)).to_json("new.jsonl", orient="records", lines=True)
    parent = ROOT / "tests/fixtures/format-2/ensemble.zip"
    command("ensemble", "update", parent, "new.jsonl", "--out", "next")
    assert ensemble_pipeline.load("next").history.updates == 2  # The fixture has had one.


def test_an_alias_moves_only_to_a_better_model_and_back_step_by_step(place):
    alias, uri = "churn@champion", "models:/churn@champion"
    assert ensemble_pipeline.promote("poor", alias, if_better="new.csv") == "1"
    assert ensemble_pipeline.promote("good", alias, if_better=NEW, reason="Weekly") == "2"
    assert ensemble_pipeline.promote("good", alias) == "2"
    refused = command("ensemble", "promote", "poor", alias, "--if-better", "new.csv", status=3)
    assert "stays on version 2" in refused.stderr
    assert ensemble_pipeline.promote("grouped", alias) == "3"
    shutil.move("good", "gone")
    assert ensemble_pipeline.rollback(alias, reason="Complaints") == "2"
    command("ensemble", "predict", uri, "new.csv", "--out", "p.csv")
    assert pd.read_csv("p.csv").probability.tolist() == pytest.approx(proba("gone").tolist())
    assert list(mlflow.pyfunc.load_model("gone").predict(NEW)) == ["probability", "decision"]
    story = runs_in(place.folder)[0].get_model_version("churn", "2").description
    assert ("Weekly. On " in story, "is better than" in story, "Complaints" in story) == (True,) * 3
    assert (ensemble_pipeline.rollback(alias), proba(uri).tolist()) == ("1", proba("poor").tolist())
    with pytest.raises(UserError, match="no promotion to it is recorded"):
        ensemble_pipeline.rollback(alias)
    assert ensemble_pipeline.promote("models:/churn/3", alias) == "3"


def test_rollbacks_pass_a_version_that_was_promoted_twice(place):
    for model in ("poor", "good", "grouped", "models:/m/2"):
        ensemble_pipeline.promote(model, "m@live")
    assert [ensemble_pipeline.rollback("m@live") for _ in range(3)] == ["3", "2", "1"]
    with pytest.raises(UserError, match="no promotion to it is recorded"):
        ensemble_pipeline.rollback("m@live")


STEPS = [
    "log_artifacts", "create_model_version", "set_registered_model_tag", "set_model_version_tag",
    "set_registered_model_alias", "update_model_version",
]  # fmt: skip


@pytest.mark.parametrize("step", STEPS)
def test_a_crash_leaves_the_alias_on_a_whole_model(place, monkeypatch, step):
    def crash(*_, **__):
        raise KeyboardInterrupt

    ensemble_pipeline.promote("poor", "m@live")
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, step, crash)
        with pytest.raises(KeyboardInterrupt):
            ensemble_pipeline.promote("good", "m@live")
    assert (
        proba("models:/m@live").tolist() == proba("good" if step == STEPS[-1] else "poor").tolist()
    )
    ensemble_pipeline.promote("good", "m@live")
    assert ensemble_pipeline.rollback("m@live") == "1"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ensemble_pipeline.promote("good", "churn"), "NAME@ALIAS"),
        (lambda: ensemble_pipeline.promote("good", "churn@latest"), "NAME@ALIAS"),
        (lambda: ensemble_pipeline.promote("good", "a@b", if_better="absent.csv"), "no such file"),
        (lambda: ensemble_pipeline.rollback("a@b"), "has no a@b"),
        (lambda: ensemble_pipeline.evaluate("a@b", NEW), "as models:/a@b"),
        (lambda: ensemble_pipeline.evaluate("good", NEW[:25], fail_on_drift=True), "not checked"),
        (lambda: ensemble_pipeline.load("models:/a@b"), "cannot be fetched"),
        (lambda: ensemble_pipeline.evaluate("good", NEW, by="contry"), "Did you mean 'country'"),
    ],
)
def test_a_mistake_is_named(place, call, message):
    with pytest.raises(UserError, match=message):
        call()


def test_each_is_a_kedro_pipeline(place):
    place.write(people(300, 2), "later.csv")
    assert "restack" in run(place, "update", model="good", train="new.csv", out="next")
    run(place, "evaluate", out="next", test="later.csv", by="member", json_file="f.json")
    assert len(json.loads((place.folder / "f.json").read_text())["segments"]) == 2
    with pytest.raises(Refused):
        run(place, "compare", model="poor", against="next", test="later.csv")
    run(place, "promote", model="poor", alias="m@live")
    run(place, "promote", model="next", alias="m@live", if_better="later.csv")
    run(place, "predict", model="models:/m@live", score="later.csv", predictions="p.csv")
    assert "decision" in pd.read_csv("p.csv")
    run(place, "rollback", alias="m@live")
    assert proba("models:/m@live").tolist() == proba("poor").tolist()
    with pytest.raises(UserError, match="Run the pipeline `predict`"):
        run(place, "prediction", model="poor", score="later.csv")


def test_kedros_command_line_takes_a_cost_an_expression_and_a_direction(place):
    given = "train=new.csv,label=y,only=logistic,cost=1:4,derive.x=income/age,monotone.age=up"
    command("kedro", "run", "--pipelines", "train", "--params", given)
    model = ensemble_pipeline.load("data/08_reporting")
    assert (model.decision.rule.values, model.feature_set.monotone) == ((1, 4), {"age": "up"})
    assert model.feature_set.steps["derive"].features[0].name == "x"


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_the_estimator_decides_by_the_rule_and_ranks_its_columns(place, positive):
    rows = NEW.drop(columns="y")
    estimator = EnsembleClassifier(only=["logistic"], id="id", top=0.1, positive=positive)
    predicted = estimator.fit(rows, NEW.y).predict(rows)
    assert (predicted == positive).mean() == pytest.approx(0.1, abs=0.02)
    assert (NEW.y[predicted == positive] == positive).mean() > 0.8
    assert estimator.model_.predict(rows).decision.tolist() == predicted.tolist()
    shares = dict(zip(estimator.feature_names_in_, estimator.feature_importances_, strict=True))
    assert (max(shares, key=shares.get), shares["id"]) == ("age", 0)
    assert sum(shares.values()) == pytest.approx(1)


def test_the_estimator_asks_which_class_a_rule_is_for():
    labels = np.where(NEW.age > 55, "bad", "good")
    with pytest.raises(UserError, match="either of 'bad', 'good'"):
        EnsembleClassifier(top=0.1).fit(NEW.drop(columns="y"), labels)
