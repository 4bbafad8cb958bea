"""A standalone master, two workers and an object store, all on loopback."""

import gzip
import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pyspark
import pytest
from numpy.testing import assert_allclose

import ensemble_pipeline
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.java import java_home
from tests.project.relay import counting_relay
from tests.support import (
    BIN,
    LOGISTIC,
    ROOT,
    background,
    command,
    free_port,
    listening,
    people,
    recipe_file,
    wait_until,
)

WEED = ROOT / ".venv/seaweedfs/bin/weed"
SECRET = "hunter2hunter2"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def object_store(folder, port):
    identities = [
        {
            "name": key,
            "credentials": [{"accessKey": key, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        for key in ("test", "own")
    ]
    (folder / "store").mkdir()
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    return background(
        WEED,
        "server",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-dir=store",
        "-master.telemetry=false",
        "-volume.max=20",
        "-master.volumeSizeLimitMB=64",
        "-s3",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
        "-s3.port.iceberg=0",
        "-s3.config=s3.json",
        *ports,
        cwd=folder,
        **QUIET,
    )


def spark_daemon(folder, role, *arguments, **variables):
    home = Path(pyspark.__file__).parent
    own = {
        "SPARK_HOME": str(home),
        "JAVA_HOME": str(java_home()),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    own["SPARK_DAEMON_JAVA_OPTS"] = "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"
    environment = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
    environment |= own | variables
    name = f"org.apache.spark.deploy.{role.lower()}.{role}"
    return background(
        home / "bin/spark-class",
        name,
        "--host",
        "127.0.0.1",
        *arguments,
        cwd=folder,
        env=environment,
        **QUIET,
    )


def random_texts(count):
    return [os.urandom(200).hex() for _ in range(count)]


def made_bucket():
    with suppress(OSError):
        store = storage.locate("s3://lake")[0].fs
        type(store)(
            endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True
        ).create_dir("lake")
        storage.write_bytes("s3://lake/ready", b"")
        return True


@pytest.mark.skipif(not WEED.exists(), reason="`make test` installs SeaweedFS")
def test_a_cluster_shares_one_file_and_survives_a_lost_worker(workplace, monkeypatch):
    folder, (s3, relay, port, status) = workplace.folder, (free_port() for _ in range(4))
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay}", "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true",
    }.items():  # fmt: skip
        monkeypatch.setenv(name, value)
    models = LOGISTIC | {
        "trees": {"learner": "xgboost"},
        "network": {"learner": "network", "settings": {"epochs": 3}},
    }
    table, recipe = people(20_000), recipe_file(folder, models, validation={"large_rows": 5000})
    master = f"spark://127.0.0.1:{port}"
    rows = workplace.write(table.assign(filler="-" * 1700))  # Long enough to be cut into four.
    packed = gzip.compress(table.assign(filler=random_texts(len(table))).to_csv().encode(), 1)
    waits = "spark.cores.max 2\nspark.scheduler.minRegisteredResourcesRatio 1"
    workplace.write(waits, "conf/spark-defaults.conf")
    keys = [{"AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": SECRET}, {}]

    def state():
        with (
            suppress(OSError),
            urllib.request.urlopen(f"http://127.0.0.1:{status}/json/") as answer,
        ):
            return json.load(answer)
        return {"aliveworkers": 0}

    with ExitStack() as running:
        running.enter_context(object_store(folder, s3))
        requests = running.enter_context(counting_relay(relay, s3))
        running.enter_context(
            spark_daemon(folder, "Master", "--port", port, "--webui-port", status)
        )
        workers = [
            running.enter_context(
                spark_daemon(
                    folder,
                    "Worker",
                    "--cores",
                    1,
                    "--webui-port",
                    free_port(),
                    "--work-dir",
                    f"w{n}",
                    master,
                    **keys[n],
                )
            )
            for n in range(2)
        ]
        embedded = workplace.train(rows, recipe, drop="filler").proba(table)
        wait_until(lambda: listening(s3) and state()["aliveworkers"] == 2 and made_bucket())
        storage.write_bytes("s3://lake/rows/all.csv", Path(rows).read_bytes())
        storage.write_bytes("s3://lake/new/rows.csv.gz", packed)
        monkeypatch.setenv("SPARK_CONF_DIR", str(folder / "conf"))
        on_cluster = ("--master", master, "--work", "s3://lake/work")
        arguments = (
            "train",
            "s3://lake/rows",
            "--label",
            "y",
            "--drop",
            "filler",
            "--out",
            "out",
            "--recipe",
            recipe,
            *on_cluster,
        )
        run = running.enter_context(
            background(
                BIN / "ensemble",
                *arguments,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        store = storage.locate("s3://lake")[0]

        def fitting():
            with suppress(OSError):
                return run.poll() is not None or any(
                    "/fit-" in name for name in store.find("lake/work")
                )

        wait_until(fitting)
        assert (run.poll(), state()["coresused"]) == (None, 2)
        os.killpg(workers[0].pid, signal.SIGKILL)
        said = run.communicate()[0]
        assert run.returncode == 0, said
        assert store.find("lake/work") == []
        command(
            "ensemble", "predict", "out", "s3://lake/new/*.gz", "--out", "p.parquet", *on_cluster
        )
    reads = [own for own in requests if own.path == "/lake/rows/all.csv" and own.method != "PUT"]
    size = os.path.getsize(rows)
    for key in ("own", "test"):  # The driver has the second key too, but reads only the head.
        assert sum(own.size for own in reads if own.key == key) > size / 5
    assert size < sum(own.size for own in reads) < 1.25 * size
    assert len(reads) < 80
    reads = [own for own in requests if own.path == "/lake/new/rows.csv.gz"]
    assert len(packed) <= sum(own.size for own in reads) < 1.25 * len(packed)
    assert len(reads) < 30
    assert_allclose(ensemble_pipeline.load("out").predict_proba(table)[:, 1], embedded, atol=1e-6)
    assert_allclose(pd.read_parquet("p.parquet").probability, embedded, atol=1e-6)
    kept = [folder / "mlflow.db", *(folder / "out").rglob("*.*"), *folder.glob("w?/**/std*")]
    assert not any(
        SECRET.encode() in content
        for content in [said.encode(), *(path.read_bytes() for path in kept)]
    )
