"""MLflow: a busy or failing server, and what belongs to the user."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import mlflow
import pytest
from urllib3.util import retry

from ensemble_pipeline import UserError
from ensemble_pipeline.tracking.tracker import Tracker
from tests.support import people, recipe_file, runs_in, train_for_real


def train(lab):
    train_for_real(lab.write(people()), "out", recipe=recipe_file(lab.folder))


def fail_early():
    """A run that reaches MLflow, and takes no time."""
    with pytest.raises(UserError, match="no such file"):
        train_for_real("absent.csv", "out")


class BusyServer(BaseHTTPRequestHandler):
    """Answers 429 for 8 s from the first upload. Time passes only as the client pauses.

    Like one before MLflow 3, it has no logged models.
    """

    def answer(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "logged-models" in self.path:
            self.send_error(404)
            return
        busy = self.command == "PUT" and server.paused < 8
        if self.command == "PUT" and not busy:
            server.uploads[self.path.rpartition("/")[2]] = body
        if self.path.endswith("/runs/update"):
            server.statuses.append(json.loads(body)["status"])
        info = {"run_id": "a" * 32, "experiment_id": "1", "artifact_uri": "mlflow-artifacts:/1/a"}
        experiment = {"experiment_id": "1", "name": "own", "lifecycle_stage": "active"}
        self.send_response(429 if busy else 200)
        self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(json.dumps({"experiment": experiment, "run": {"info": info}}).encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


def test_a_server_that_is_busy_for_8_seconds_still_gets_the_model(workplace, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), BusyServer) as server:
        server.paused, server.uploads, server.statuses = 0, {}, []

        def pause(seconds):
            server.paused += seconds

        monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=pause))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:a/b#c@127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            train(workplace)
        finally:
            server.shutdown()
    saved = (workplace.folder / "out/model/data/ensemble.zip").read_bytes()
    assert server.uploads.get("ensemble.zip") == saved
    assert set(server.statuses) == {"FINISHED"}


def test_a_run_whose_model_did_not_arrive_is_not_marked_finished(workplace, monkeypatch):
    def refuse(*_):
        raise ConnectionError("refused")

    monkeypatch.setattr(Tracker, "attach", refuse)
    train(workplace)
    parent = runs_in(workplace.folder)[1][-1]
    assert parent.info.status == "FAILED"
    assert "incomplete: refused" in parent.data.tags["error"]


def test_a_deleted_experiment_stays_deleted(workplace, capsys):
    fail_early()
    client, (old,) = runs_in(workplace.folder)
    client.delete_experiment(old.info.experiment_id)
    train(workplace)
    assert client.get_experiment(old.info.experiment_id).lifecycle_stage == "deleted"
    assert client.get_run(old.info.run_id).info.lifecycle_stage == "deleted"
    assert {run.info.status for run in runs_in(workplace.folder, "own-2")[1]} == {"FINISHED"}
    assert "'own' is deleted, so this run is in 'own-2'" in capsys.readouterr().out


def test_the_experiment_that_the_user_set_is_followed(workplace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workplace.folder}/mlflow.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "")  # Both are set here, to be undone afterwards.
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    mlflow.set_experiment("mine")
    fail_early()
    assert len(runs_in(workplace.folder, "mine")[1]) == 1
