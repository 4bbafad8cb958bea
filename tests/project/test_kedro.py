import gzip
from pathlib import Path

import pandas as pd
import pytest
import yaml
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import ensemble_pipeline
from ensemble_pipeline import UserError
from ensemble_pipeline.simulate.samples import sample_bytes, sample_setting
from tests.project.support import run
from tests.support import OUTPUTS, ROOT, command, people, recipe_file, runs_in

STAGES = ("ingestion", "features", "training", "ensembling", "evaluation", "prediction")


def test_the_catalog_and_the_pipelines_agree(project):
    with KedroSession.create(project.folder) as session:
        catalog = session.load_context().catalog
    used = {name for pipeline in pipelines.values() for name in pipeline.datasets()}
    assert all(name in catalog for name in used)
    assert {name for name in catalog if not name.startswith("param")} <= used


def test_each_pipeline_runs_alone_and_names_the_one_to_rerun(project):
    recipe = recipe_file(project.folder)
    with pytest.raises(UserError, match=r"is missing. Run `kedro run --pipeline ingestion`"):
        run(project, "features", recipe=recipe)
    for stage in STAGES:
        run(project, stage, recipe=recipe)
    runs = [own for own in runs_in(project.folder)[1] if "mlflow.parentRunId" not in own.data.tags]
    assert [own.info.status for own in runs] == ["FINISHED"] * len(STAGES) + ["FAILED"]
    rows = pd.read_csv(sample_setting("test", "auto"))
    expected = ensemble_pipeline.load("data/08_reporting").predict_proba(rows)[:, 1]
    assert_allclose(
        pd.read_csv("data/07_model_output/predictions.csv").probability, expected, atol=1e-6
    )
    with pytest.raises(UserError, match=r"is stale.*--pipeline features"):
        run(project, "training", recipe=recipe_file(project.folder, folds=4))
    project.write(gzip.compress(rows.to_csv().encode()), sample_setting("train", "auto"))
    with pytest.raises(UserError, match=r"is stale.*--pipeline ingestion"):
        run(project, "features", recipe=recipe)


def test_pandas_and_spark_datasets_train_as_files_do(project):
    path, recipe, models = (
        project.write(people(), "people.parquet"),
        recipe_file(project.folder),
        [],
    )
    for entry in (
        {"type": "ensemble_pipeline.project.datasets.FilesDataset", "files": path},
        {"type": "pandas.ParquetDataset", "filepath": path},
        {"type": "spark.SparkDataset", "filepath": path, "file_format": "parquet"},
    ):
        project.write(yaml.safe_dump({"train_table": entry}), "conf/local/catalog.yml")
        run(project, recipe=recipe, label="y")
        models.append(ensemble_pipeline.load("data/08_reporting").predict_proba(people()))
    assert_allclose(models[1:], [models[0]] * 2, atol=1e-6)


def test_a_run_deletes_only_what_it_wrote(project):
    names = ("cache/mine.csv", "scratch/notes.txt", "02_intermediate/schema.zip")
    mine = [project.write("mine", f"data/{name}") for name in names]
    run(
        project,
        "train",
        recipe=recipe_file(project.folder),
        train=project.write(people()),
        label="y",
    )
    assert [Path(path).read_bytes() for path in mine] == [b"mine"] * 3
    assert {path.name for path in Path("data/08_reporting").iterdir()} == set(OUTPUTS)


def test_only_missing_outputs_leaves_no_model_or_predictions_of_older_data(project):
    rows = people()
    given = {"train": project.write(rows), "score": "table.csv", "label": "y"}
    given["recipe"] = recipe_file(project.folder)
    run(project, **given)
    project.write(rows.assign(y=rows.y.map({"yes": "no", "no": "yes"})))
    run(project, only_missing_outputs=True, **given)
    scores = ensemble_pipeline.load("data/08_reporting").predict_proba(rows)[:, 1]
    assert roc_auc_score(rows.y == "no", scores) > 0.7
    predictions = pd.read_csv("data/07_model_output/predictions.csv")
    assert_allclose(predictions.probability, scores, atol=1e-6)


def test_kedro_run_takes_a_recipe_and_its_sample_and_reports_mistakes_briefly(project):
    done = command("kedro", "run", "--params", "recipe=clicks,only=fh_lr")
    assert "8,000 simulated rows" in done.stdout
    assert done.stderr == ""
    for flag in ("--pipeline", "--pipelines"):
        refused = command("kedro", "run", flag, "training", status=2)
        assert "is stale" in refused.stderr
        assert "Traceback" not in refused.stderr + refused.stdout


@pytest.mark.parametrize("recipe", ["auto", "hearthstone", "clicks"])
def test_the_bundled_samples_come_from_the_generators(recipe):
    assert gzip.decompress((ROOT / sample_setting("test", recipe)).read_bytes()) == sample_bytes(
        recipe, "test"
    )
