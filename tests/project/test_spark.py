"""Sharing Spark with the user, and following its settings."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import numpy as np
import pytest
from pyspark import SparkContext, SparkStageInfo

from ensemble_pipeline import EnsembleClassifier, UserError
from ensemble_pipeline.catalog.tables import open_table
from ensemble_pipeline.execution import cluster, session
from tests.support import free_port, wait_until


def waiting_for(path):
    def wait(value):
        while not path.exists():
            time.sleep(0.02)
        return value

    return wait


def test_halting_cancels_our_jobs_and_not_the_users(tmp_path):
    ours, context = cluster.Cluster(None), session.start(None)
    wait = waiting_for(tmp_path / "go")
    with ThreadPoolExecutor(2) as pool:
        users_job = pool.submit(context.parallelize([7], 1).map(wait).collect)
        our_job = pool.submit(ours.map, wait, [1])
        try:
            wait_until(lambda: len(context.statusTracker().getActiveJobsIds()) == 2, 30)
            ours.halt(UserError("a mistake"))
            assert str(our_job.exception(30)) == "a mistake"
        finally:
            (tmp_path / "go").touch()
        assert users_job.result() == [7]


def test_a_job_that_gets_no_worker_says_what_it_waits_for(monkeypatch, capsys):
    """The context is a stand-in, since a real master takes long to start."""
    context, said = MagicMock(master="spark://far:7077"), []
    context.statusTracker().getActiveStageIds.return_value = [0]
    context.statusTracker().getStageInfo.return_value = SparkStageInfo(0, 0, "", 1, 0, 0, 0)

    def collect():
        wait_until(lambda: said.append(capsys.readouterr().err) or any(said), 2)
        time.sleep(0.05)
        return []

    context.parallelize().map().collect = collect
    monkeypatch.setattr(session, "start", lambda _: context)
    monkeypatch.setattr(cluster, "_LOOK_SECONDS", 0.001, raising=False)
    cluster.Cluster(None).map(abs, [1])
    text = "".join(said) + capsys.readouterr().err
    assert text.count("Waiting for a worker of spark://far:7077 with free cores") == 1


@pytest.mark.parametrize("line", ["spark.master   spark://{}", " spark.master=spark\\://{} "])
def test_the_master_in_spark_defaults_is_followed(workplace, monkeypatch, line):
    address = f"127.0.0.1:{free_port()}"
    lines = ["# spark.master local", line.format(address), "spark.master.rest.enabled false"]
    workplace.write("\n".join(lines), "spark-defaults.conf")
    monkeypatch.setenv("SPARK_CONF_DIR", str(workplace.folder))
    monkeypatch.setattr(SparkContext, "_active_spark_context", None)
    monkeypatch.setattr(session, "start", lambda master: 1 / 0)
    with pytest.raises(UserError, match=f"spark://{address} does not answer"):
        EnsembleClassifier().fit(np.eye(20), np.arange(20) % 2)


def test_a_task_counts_as_running_from_its_start():
    """Or a long first task would be taken for a cluster without workers."""
    ours = cluster.Cluster(None)
    tracker = ours.context.statusTracker()

    def running():
        stages = filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))
        return sum(stage.numActiveTasks for stage in stages)

    ours.map(abs, [1])
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(ours.map, time.sleep, [3])
        wait_until(lambda: running() or job.done())
        assert not job.done()


@pytest.mark.parametrize(
    ("master", "variables"),
    [
        ("sc://127.0.0.1:1/;token=hunter2", {}),
        (None, {"SPARK_REMOTE": "sc://127.0.0.1:1/;token=hunter2"}),
        (None, {"SPARK_CONNECT_MODE_ENABLED": "1"}),
        (None, {"PYSPARK_SUBMIT_ARGS": "--remote sc://127.0.0.1:1 pyspark-shell"}),
    ],
)
def test_spark_connect_is_refused_by_its_name(workplace, monkeypatch, master, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match="Spark Connect, and so serverless Spark") as refusal:
        EnsembleClassifier(master=master).fit(np.eye(20), np.arange(20) % 2)
    assert "hunter2" not in str(refusal.value)


def test_a_frame_of_spark_connect_is_refused(lab):
    frame = type("DataFrame", (), {"__module__": "pyspark.sql.connect.dataframe"})()
    with pytest.raises(UserError, match="train_table gave a Spark Connect frame"):
        open_table(lab.engine(), frame, "train_table")
