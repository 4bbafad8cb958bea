"""What a Kedro user does without thinking."""

import json
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from kedro.framework.project import configure_project
from kedro.pipeline import Node, Pipeline
from kedro.runner import ParallelRunner, SequentialRunner, ThreadRunner
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import ensemble_pipeline
from ensemble_pipeline import UserError, pipeline_registry
from ensemble_pipeline.execution import session
from ensemble_pipeline.simulate.samples import sample_setting
from tests.project.support import context, run
from tests.support import LOGISTIC, ROOT, command, people, recipe_file, runs_in

TWO = LOGISTIC | {"trees": {"learner": "xgboost", "settings": {"rounds": 20}}}
LATER = ("training", "ensembling", "evaluation")


@pytest.fixture
def given(project):
    recipe = recipe_file(project.folder, TWO, combine="average")
    return {"train": project.write(people()), "label": "y", "recipe": recipe}


def scores(out="data/08_reporting"):
    return ensemble_pipeline.load(out).predict_proba(people(50, 9))


@pytest.fixture
def register(project, monkeypatch):
    def add(*nodes):
        registered = pipeline_registry.register_pipelines() | {"mine": Pipeline(nodes)}
        monkeypatch.setattr(pipeline_registry, "register_pipelines", lambda: registered)
        configure_project("ensemble_pipeline")

    return add


def test_datasets_load_outside_a_run_and_show_previews(project):
    given = {"recipe": "hearthstone", "only": "xgboost_small", "validation": {"folds": 2}}
    run(project, **given)
    catalog = context(project, **given).catalog
    features = catalog.load("feature_table")
    sides = features["player.hero.hp"] - features["opponent.hero.hp"]
    (difference,) = (name for name in features if re.search(r"hero\.hp - .*hero\.hp", name))
    assert (len(features), features[difference].tolist()) == (5889, sides.tolist())
    assert any("hand" in name and "=" in name for name in features)
    selected = catalog.load("selected_features").query("subset == 'small' and fold == 0")
    assert set(selected.feature) < set(features)
    assert selected.kbest.sum() == selected.rfe.sum() == round(0.3106 * features.shape[1])
    assert (selected.kbest | selected.rfe).all()
    out = Path("data/08_reporting")
    assert_frame_equal(catalog.load("leaderboard"), pd.read_csv(out / "leaderboard.csv"))
    assert_frame_equal(catalog.load("out_of_fold"), pd.read_parquet(out / "out_of_fold.parquet"))
    predictions = pd.read_csv("data/07_model_output/predictions.csv")
    assert_allclose(catalog.load("predictions").probability, predictions.probability)
    assert repr(catalog.load("model")) == repr(ensemble_pipeline.load(out))
    for name in ("feature_table", "selected_features", "leaderboard"):
        assert catalog.exists(name)
        assert catalog[name].preview()["data"]
    assert not context(project, **given, seed=1).catalog.exists("leaderboard")


def test_threads_give_the_same_model_and_processes_are_refused(project, given):
    run(project, "train", **given)
    run(project, "train", runner=ThreadRunner(4), out="threads", work="other", **given)
    assert_allclose(scores("threads"), scores(), atol=1e-9)
    with pytest.raises(UserError, match="ParallelRunner cannot share one Spark"):
        run(project, runner=ParallelRunner(), **given)


def test_nodes_tags_and_namespaces_choose_what_runs(project, given):
    assert run(project, to_nodes=["prepare.features.split_rows"], **given)[-1] == "split_rows"
    with pytest.raises(UserError, match=r"is missing. Run `kedro run --pipeline ingestion`"):
        run(project, "training", **given)
    assert len(run(project, namespaces=["prepare.ingestion"], **given)) == 5
    later = run(
        project,
        "train",
        from_nodes=["prepare.features.rank_by_kbest_and_rfe"],
        tags=["features"],
        **given,
    )
    assert later == ["rank_by_kbest_and_rfe"]
    run(project, tags=["training"], **given)
    assert {name[:4] for name in run(project, tags=["fit"], **given)} == {"fit_"}
    assert (
        run(project, "train", from_nodes=["learn.ensembling.gather_logits"], **given)[-1]
        == "publish"
    )
    assert scores().shape == (50, 2)


def test_only_missing_outputs_runs_what_is_missing_or_stale(project, given):
    def missing(**changes):
        return set(run(project, only_missing_outputs=True, **given | changes))

    given["score"] = given["train"]
    run(project, **given)
    assert missing() == set()
    Path("data/08_reporting/report.html").unlink()
    assert missing() == {"publish"}
    assert missing(keep="age") == {"predict"}
    ran = missing(keep="age", metric="auc")
    assert {"fit_xgboost", "publish", "predict"} <= ran
    assert not ran & {"split_rows", "encode"}
    assert "search_recipe" in run(project, "search", only_missing_outputs=True, **given)


def test_one_sub_models_setting_needs_only_training_and_refits_only_that_one(project, given):
    run(project, "train", **given)
    first, old = context(project, **given).catalog.load("fits").files, scores()
    given["models"] = {"trees": {"settings": {"depth": 2}, "features": {"pairs": "auto"}}}
    with pytest.raises(UserError, match=r"is stale.*--pipeline training"):
        run(project, "ensembling", **given)
    run(project, *LATER, **given)
    second = context(project, **given).catalog.load("fits").files
    assert second["logistic"] == first["logistic"]
    assert not set(second["trees"]) & set(first["trees"])
    assert abs(scores() - old).max() > 0.01
    parent = next(
        own
        for own in runs_in(project.folder)[1]
        if "kind" in own.data.tags and own.data.tags["kind"] == "ensemble"
    )
    assert parent.data.params["models.trees.settings.depth"] == "2"


def test_a_recipes_keys_are_parameters_dotted_or_nested_and_by_environment(project):
    def settings(**given):
        return context(project, **given).params["recipe_settings"]

    project.write("models.trees.settings.depth: 3\ncombine: average", "conf/local/parameters.yml")
    project.write("models: {trees: {settings: {depth: 2}}, network: null}", "conf/a/parameters.yml")
    assert (settings().models["trees"].settings["depth"], settings().combine) == (3, "average")
    assert settings().models["trees"].settings["column_share"] == 0.4
    deeper = settings(models={"trees": {"settings": {"depth": 9}}})
    assert deeper.models["trees"].settings["depth"] == 9
    assert settings(env="a").models["trees"].settings["depth"] == 2
    assert "network" not in settings(env="a").models


@pytest.mark.parametrize(
    ("written", "runtime"),
    [
        ("validation: rows.csv", {"validation": {"folds": 3}}),
        ("validation: {folds: 3}", {"validation": "rows.csv"}),
        ("validation: {folds: 3, data: rows.csv}", {}),
        ("validation.folds: 3", {"validation": "rows.csv"}),
    ],
)
def test_validation_is_a_files_name_or_the_recipes_group(project, written, runtime):
    project.write(written, "conf/local/parameters.yml")
    catalog = context(project, **runtime).catalog
    assert catalog.load("validation_table") == (str(project.folder / "rows.csv"),)
    assert catalog.load("params:validation").folds == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"time_limt": 60}, "Did you mean 'time_limit'"),
        ({"Label": "y"}, "Did you mean 'label'"),
        ({"validation": {"fold": 3}}, "validation.fold: there is no such setting"),
        ({"models": {"trees": {"settings": {"dept": 3}}}}, "Did you mean 'depth'"),
        ({"models": {"tres": {"settings": {"depth": 3}}}}, "Did you mean 'trees'"),
    ],
)
def test_a_misspelt_setting_is_an_error(project, given, message):
    with pytest.raises(UserError, match=message):
        run(project, **given)


def test_a_users_own_parameters_and_nodes_are_left_alone(project, register):
    seen = []
    register(Node(lambda *given: seen.append(given), ["params:seeds", "params:budget"], None))
    run(project, "mine", seeds=[1, 2], budget={"euros": 5}, unread=1)
    assert seen == [([1, 2], {"euros": 5})]
    assert not Path("data/.ensemble-work").exists()


@pytest.mark.parametrize("kind", ["pandas", "spark"])
def test_a_node_can_make_the_training_table(project, given, register, kind):
    from pyspark.sql import SparkSession

    def make():
        rows = people()
        return rows if kind == "pandas" else SparkSession(session.start(None)).createDataFrame(rows)

    run(project, "train", out="from_a_file", **given)
    register(Node(make, None, "train_table"))
    with pytest.raises(UserError, match="input files, which are never written"):
        run(project, "mine", "train", **given)
    del given["train"]
    with pytest.raises(UserError, match="made by a node that this run leaves out"):
        run(project, "train", **given)
    run(project, "mine", "train", **given)
    assert_allclose(scores(), scores("from_a_file"), atol=1e-6)
    assert "test_auc" not in pd.read_csv("data/08_reporting/leaderboard.csv")
    run(project, *LATER, **given)
    with pytest.raises(UserError, match="read_parts is stale"):
        run(project, "mine", *LATER, **given)


def test_only_missing_outputs_reruns_a_users_nodes_on_new_results(project, given, register):
    register(
        Node(lambda board: board.head(1), "leaderboard", "top", name="take"),
        Node(lambda top: top, "top", "best", name="keep"),
    )
    entry = {"best": {"type": "pandas.CSVDataset", "filepath": "best.csv"}}
    project.write(yaml.safe_dump(entry), "conf/local/catalog.yml")
    run(project, "train", "mine", **given)
    assert run(project, "train", "mine", only_missing_outputs=True, **given) == []
    run(project, "train", seed=1, **given)
    assert run(project, "train", "mine", only_missing_outputs=True, seed=1, **given) == [
        "take",
        "keep",
    ]
    assert run(project, "train", "mine", only_missing_outputs=True, seed=2, **given)[-1] == "keep"


def test_predictions_from_an_older_version_of_the_model_are_not_current(project, given):
    entry = {"type": "ensemble_pipeline.catalog.published.ModelDataset", "filepath": "model"}
    project.write(yaml.safe_dump({"model": entry | {"versioned": True}}), "conf/local/catalog.yml")
    given["score"] = given["train"]
    for seed in (1, 0):
        run(project, seed=seed, **given)
    assert run(project, only_missing_outputs=True, **given) == []
    run(project, "prediction", load_versions={"model": min(Path("model").iterdir()).name}, **given)
    assert run(project, only_missing_outputs=True, **given) == ["predict"]


@pytest.mark.parametrize("table", ["train_table", "scoring_table", None])
def test_predictions_replace_no_input_and_no_other_output(project, given, table):
    rows, pipeline = given["train"], "prediction"
    if table:
        entry = {table: {"type": "pandas.CSVDataset", "filepath": "table.csv"}}
        project.write(yaml.safe_dump(entry), "conf/local/catalog.yml")
        given["train"], pipeline = None, "__default__"
    with pytest.raises(UserError, match="is one of the input files"):
        run(project, pipeline, predictions=rows, **given)
    with pytest.raises(UserError, match="is another output"):
        run(project, pipeline, predictions="data/08_reporting/leaderboard.csv", **given)


def test_entries_take_credentials_and_versions(project, given):
    import sqlite3

    with sqlite3.connect("rows.db") as database:
        people().to_sql("people", database, index=False)
    files = "ensemble_pipeline.project.datasets.FilesDataset"
    entries = {
        "train_table": {
            "type": "pandas.SQLTableDataset",
            "table_name": "people",
            "credentials": "db",
        },
        "scoring_table": {"type": files, "files": "s3://logs/a.csv", "credentials": "logs"},
        "leaderboard": {"type": "pandas.CSVDataset", "filepath": "board.csv", "versioned": True},
        "model": {
            "type": "ensemble_pipeline.catalog.published.ModelDataset",
            "filepath": "kept/model",
            "versioned": True,
        },
    }
    secrets = {"db": {"con": "sqlite:///rows.db"}, "logs": {"key": "me", "secret": "hun/ter2"}}
    project.write(yaml.safe_dump(entries), "conf/local/catalog.yml")
    project.write(yaml.safe_dump(secrets), "conf/local/credentials.yml")
    with pytest.raises(UserError, match="`train` names files, and the catalog has another"):
        run(project, "train", **given)
    del given["train"]
    for seed in (1, 2):
        run(project, "train", seed=seed, **given)
    assert (len(list(Path("board.csv").iterdir())), len(list(Path("kept").glob("*/*")))) == (2, 2)
    catalog = context(project).catalog
    old, new = sorted(path.name for path in Path("kept/model").iterdir())
    rows = people(50, 9)
    assert_allclose(catalog.load("model").predict_proba(rows), scores(f"kept/model/{new}"), atol=0)
    assert (
        abs(catalog.load("model", old).predict_proba(rows) - scores(f"kept/model/{new}")).max() > 0
    )
    assert catalog.load("scoring_table") == ("s3://me:hun%2Fter2@logs/a.csv",)
    assert "ter2" not in repr(catalog["scoring_table"]) + repr(catalog.load("scoring_table"))


def test_the_workflow_page_gets_its_events_without_secrets(project, given, register):
    def fail():
        raise RuntimeError("https://me:hunter2@127.0.0.1/rows.csv")

    run(project, runner=SequentialRunner(), **given)
    file = Path(".viz/kedro_pipeline_events.json")
    done = {event.get("node") for event in json.loads(file.read_text())}
    assert {"prepare.features.take_differences", "prediction.predict"} <= done
    register(Node(fail, None, "nothing"))
    with pytest.raises(RuntimeError):
        run(project, "mine", runner=SequentialRunner())
    assert "127.0.0.1/rows.csv" in file.read_text()
    assert "hunter2" not in file.read_text()


@pytest.fixture
def clone(project):
    """With its own copy of the source, to which a user can add."""
    shutil.copytree(ROOT / "src", project.folder / "src", dirs_exist_ok=True)
    return project


def test_the_manuals_node_parameter_and_dataset_work_from_a_subfolder(clone):
    page = (ROOT / "docs/kedro.md").read_text().partition("## Add a node")[2]
    command("kedro", "pipeline", "create", "mine")
    for path, text in re.findall(r"in `(\S+)`:\n\n```\w+\n(.*?)```", page, re.S):
        clone.write(text, path)
    (line,) = re.findall(r"\$ kedro (.*)", page)
    done = command("kedro", *line.split(), folder="conf/base")
    customers = pd.read_csv(sample_setting("train", "auto"))
    assert f"Read {(customers.monthly_fee >= 50).sum():,} rows" in done.stdout
    assert pd.read_csv("data/08_reporting/best_sub_model.csv").model.tolist() == ["logistic"]
    assert not [*Path("conf/base").glob("data"), *Path("conf/base").glob("mlflow.db")]

    def is_current():
        script = (
            "from kedro.framework.session import KedroSession; from kedro.framework.startup import *;"
            "bootstrap_project('.'); given = dict(label='churned', only='logistic');"
            "print(KedroSession.create(runtime_params=given).load_context().catalog.exists('fits'))"
        )
        return command("python", "-c", script).stdout.split()[-1] == "True"

    for path in ("pipelines/mine/nodes.py", "hooks.py", "settings.py"):
        with Path("src/ensemble_pipeline", path).open("a") as file:
            file.write("# Mine.\n")
    assert is_current()
    with Path("src/ensemble_pipeline/learners/logistic.py").open("a") as file:
        file.write("# Mine.\n")
    assert not is_current()


def test_the_package_runs_as_a_module(clone, given, tmp_path_factory):
    shutil.copy(ROOT / "README.md", clone.folder)
    command("kedro", "package")
    elsewhere, (wheel,) = tmp_path_factory.mktemp("elsewhere"), Path("dist").glob("*.whl")
    target = ("--python", sys.executable, "--no-deps", "--target", elsewhere / "wheel")
    command("uv", "pip", "install", "--quiet", *target, wheel)
    shutil.copy("mlflow.db", elsewhere)
    parameters = ",".join(f"{key}={value}" for key, value in given.items()) + ",only=logistic"
    done = command(
        "python", "-m", "ensemble_pipeline", "--params", parameters,
        folder=elsewhere, PYTHONPATH=str(elsewhere / "wheel"),
    )  # fmt: skip
    assert (done.stderr, scores(elsewhere / "data/08_reporting").shape) == ("", (50, 2))
