"""Requests through MLflow's own server code, and rows through its Spark function."""

import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from numpy.testing import assert_allclose

from ensemble_pipeline.execution import session
from ensemble_pipeline.tracking.packaging import write_model
from tests.support import Lab, people

LONG = 2**53


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    lab, rng = Lab(tmp_path_factory.mktemp("served")), np.random.default_rng(0)
    table = pd.DataFrame({
        "size": rng.integers(0, 50, 900),
        "code": rng.choice(["042", "0042", "V1", "V2", "NA"], 900),
        "account": LONG + rng.integers(0, 2, 900),
        "seen": pd.to_datetime(1.7e9 + rng.integers(0, 10**7, 900), unit="s", utc=True),
    })  # fmt: skip
    logit = table["size"] / 20 + 2 * (table.code == "042") + 2 * (table.account - LONG)
    logit += table.seen.dt.hour / 4 - 5.5
    trained = lab.train(table.assign(y=rng.logistic(size=900) < logit))
    write_model(trained.model, lab.folder / "model")
    return trained, str(lab.folder / "model"), table


@pytest.fixture
def post(saved, monkeypatch):
    monkeypatch.setenv("__pyfunc_model_path__", saved[1])
    for parser in ("infer_and_parse_data", "parse_csv_input"):
        monkeypatch.setattr(scoring_server, parser, getattr(scoring_server, parser))
    model = mlflow.pyfunc.load_model(saved[1])

    def send(body):
        kind = "text/csv" if isinstance(body, str) else "application/json"
        data = body if isinstance(body, str) else json.dumps(body)
        answer = json.loads(scoring_server.invocations(data, kind, model, None).response)
        return [row["probability"] for row in answer["predictions"]]

    return send


@pytest.mark.parametrize("form", ["instances", "inputs", "dataframe_records"])
def test_sparse_records_get_one_right_answer_each(saved, post, form):
    records = [
        {"size": 3, "code": "042"},
        {"code": "0042", "account": LONG + 1},
        {"size": 40, "account": LONG},
    ]
    assert_allclose(post({form: records}), saved[0].proba(records), atol=1e-6)


def test_a_table_is_read_as_sent_and_must_be_whole(saved, post):
    rows = saved[2].query("code in ('042', '0042')")[:20].astype({"seen": str})
    for table, expected in ((rows, saved[0].proba(rows)), (rows.drop(columns="size"), None)):
        split = json.loads(table.to_json(orient="split"))
        for body in (table.to_csv(index=False), {"dataframe_split": split}):
            if expected is not None:
                assert_allclose(post(body), expected, atol=1e-6)
                continue
            with pytest.raises(MlflowException, match="needs the column 'size'") as refusal:
                post(body)
            assert refusal.value.get_http_status_code() == 400


@pytest.mark.parametrize("form", ["instances", "inputs", "dataframe_records"])
@pytest.mark.parametrize("record", [{"siez": 3, "code": "V1"}, {"size": [3]}, 7])
def test_a_record_that_cannot_be_meant_gets_status_400(post, form, record):
    with pytest.raises(MlflowException) as refusal:
        post({form: [record]})
    assert refusal.value.get_http_status_code() == 400


def test_the_server_decides_and_explains(lab):
    model = lab.train(people(), id="id", threshold=0.6).model
    write_model(model, lab.folder / "model")
    served, rows = mlflow.pyfunc.load_model(str(lab.folder / "model")), [{"age": 69}, {"age": 18}]
    body = json.dumps({"inputs": rows, "params": {"explain": True}})
    response = scoring_server.invocations(body, "application/json", served, None).response
    answers = json.loads(response)["predictions"]
    assert [answer["decision"] for answer in answers] == ["yes", "no"]
    assert [answer["values"]["age"] for answer in answers] == ["69", "18"]
    effects = [{"base": answer["base"]} | answer["effects"] for answer in answers]
    assert_allclose(pd.DataFrame(effects), model.explain(rows))


@pytest.mark.slow
def test_sparks_function_gives_the_decision(lab):
    from pyspark.sql import SparkSession, functions

    model, rows = lab.train(people(), id="id", top=0.5).model, people(20, 1)
    write_model(model, lab.folder / "model")
    spark = SparkSession(session.start(None))
    score = mlflow.pyfunc.spark_udf(spark, str(lab.folder / "model"), env_manager="local")
    scored = spark.createDataFrame(rows).select(score(functions.struct(*rows)).alias("p"))
    assert (
        scored.select("p.*").toPandas().decision.tolist() == model.predict(rows).decision.tolist()
    )


@pytest.mark.slow
def test_sparks_time_zone_changes_no_probability(saved, tmp_path):
    from pyspark.sql import SparkSession, functions

    trained, folder, table = saved
    spark = SparkSession(session.start(None)).newSession()
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    table[:50].to_parquet(path := tmp_path / "rows.parquet", coerce_timestamps="us")
    score = mlflow.pyfunc.spark_udf(spark, folder, env_manager="local")
    scored = spark.read.parquet(str(path)).select(score(functions.struct(*table)).alias("p"))
    assert_allclose(scored.toPandas().p, trained.proba(table[:50]), atol=1e-6)
