"""The wheel, a plugin, and the model served from an environment that holds only what it lists."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ensemble_pipeline.simulate.samples import sample_setting
from tests.support import ROOT, background, command, free_port, listening, wait_until

EXTENDING = (ROOT / "docs/extending.md").read_text()
RECORDS = [
    {
        "turn": 9,
        "player": {
            "hero": {"hero_card_id": 7, "hp": 25},
            "hand": [{"id": 101, "crystals_cost": 2}],
        },
        "opponent": {"hero": {"hp": 4}},
    },
    {"turn": "9", "player": {"hero": {"hero_card_id": "7", "hp": None}, "hand": []}},
    {"turn": 3.0},
]


def post(port, body):
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/invocations",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as answer:
        return [row["probability"] for row in json.load(answer)["predictions"]]


def test_a_plugin_trained_from_the_wheel_is_served_without_java_spark_or_kedro(workplace):
    folder = workplace.folder
    command("uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT)
    command(
        "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        "wheel",
        *folder.glob("*.whl"),
    )
    workplace.write(re.search(r"```python\n(.*?)```", EXTENDING, re.S)[1], "my_parts.py")
    workplace.write(re.search(r"```yaml\n(.*?)```", EXTENDING, re.S)[1], "mine.yml")
    installed = {"PYTHONPATH": str(folder / "wheel"), "ENSEMBLE_PLUGINS": "my_parts"}
    script = f"""
import json, ensemble_pipeline
from ensemble_pipeline.commands.main import ensemble
from ensemble_pipeline.pipeline_registry import register_pipelines
options = "--label decision --out out --recipe mine.yml".split()
ensemble(["train", {str(ROOT / sample_setting("train", "hearthstone"))!r}, *options], standalone_mode=False)
assert "wheel" in ensemble_pipeline.__file__
assert "learn.training.fit_naive_bayes" in [node.name for node in register_pipelines()["training"].nodes]
print(json.dumps(ensemble_pipeline.load("out").predict_proba({RECORDS!r})[:, 1].tolist()))
"""
    expected = json.loads(command("python", "-c", script, **installed).stdout.splitlines()[-1])
    assert np.ptp(expected) > 0.05
    assert pd.read_csv("out/leaderboard.csv", index_col="model").validation_auc["bayes"] > 0.7
    assert "logarithms" in (folder / "out/report.html").read_text()
    assert "plugin 'my_parts'" in command("ensemble", "evaluate", "out", "x.csv", status=2).stderr

    (folder / "my_parts.py").unlink()
    command("uv", "venv", "--quiet", "--python", sys.executable, "bare")
    command(
        "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        "bare",
        "-r",
        "out/model/requirements.txt",
        "-c",
        ROOT / "requirements.txt",
    )
    assert not re.search(
        "pyspark|kedro|jax|xgboost", command("uv", "pip", "list", "--python", "bare").stdout
    )
    (folder / "bare/bin/bash").symlink_to("/bin/bash")
    port, environment = (
        free_port(),
        {"PATH": str(folder / "bare/bin"), "HOME": str(folder), "MLFLOW_DISABLE_TELEMETRY": "true"},
    )
    serve = ("models", "serve", "-m", "out/model", "--env-manager", "local", "--port", port)
    with background(
        folder / "bare/bin/mlflow", *serve, env=environment, stdout=subprocess.DEVNULL
    ) as server:
        wait_until(lambda: listening(port) or server.poll() is not None)
        for form in ("inputs", "dataframe_records"):
            assert_allclose(post(port, {form: RECORDS}), expected, atol=1e-6)
            assert_allclose(
                [post(port, {form: [record]})[0] for record in RECORDS], expected, atol=1e-6
            )
        with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
            post(port, {"inputs": [{"turn": "ninth"}]})
        assert "'turn'" in refusal.value.read().decode()
