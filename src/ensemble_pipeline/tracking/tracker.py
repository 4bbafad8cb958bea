"""One MLflow run."""

import itertools
import os
import re
import socket
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.urls import server_address

_PLACE = "ensemble.place"
# The tag that has the fingerprint of the model that a run made, or that a version holds.
FINGERPRINT = "model.fingerprint"
_LONGEST_TAG = 5000  # Older servers take no more.


def flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys, so that MLflow's comparison shows the one setting that changed."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        elif value not in (None, (), []):  # An unset option would only pad the comparison.
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            yield re.sub(r"[^\w. -]", "_", prefix + key)[:250], redact(text)[:6000]


def _whole(tags: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """MLflow would cut a long value short, so it goes on in `key.2`, `key.3` and so on."""
    for key, value in tags.items():
        text = redact(value)
        yield key, text[:_LONGEST_TAG]
        for number, start in enumerate(range(_LONGEST_TAG, len(text), _LONGEST_TAG), 2):
            yield f"{key}.{number}", text[start : start + _LONGEST_TAG]


def _reach(uri: str) -> None:
    address = urlsplit(uri)
    if address.scheme not in ("http", "https") or not address.hostname:
        return
    if address.scheme in urllib.request.getproxies() and not urllib.request.proxy_bypass(
        address.hostname
    ):
        return
    try:
        socket.create_connection(
            (address.hostname, address.port or socket.getservbyname(address.scheme)), 10
        ).close()
    except OSError as error:
        raise UserError(
            f"the MLflow server {uri} does not answer ({error}). Start it, or unset MLFLOW_TRACKING_URI."
        ) from None


def find_store(folder: Path) -> str:
    """The tracking server, which must answer, or else the store in this folder."""
    given = server_address(os.environ.get("MLFLOW_TRACKING_URI", ""))
    _reach(uri := given or f"sqlite:///{folder / 'mlflow.db'}")
    return uri


class Tracker:
    """A run in MLflow, once `open` has made it.

    Without a server, the store lies in `folder`. `place` is the identity of the output folder, which
    this run has locked: any other run that is still open under it must be dead.
    """

    def __init__(self, folder: Path, place: str) -> None:
        self.folder = folder
        self.uri = find_store(folder)
        self.started = time.time()
        self.run_id = ""
        self.tried = False
        self.warnings: list[str] = []
        self._place = place
        self._tags = {_PLACE: place, "mlflow.source.name": "ensemble-pipeline"}
        self._open_children: set[str] = set()

    def _experiment_named(self, name: str) -> str | None:
        """Made if there is none. None if the user has deleted it."""
        if experiment := self.client.get_experiment_by_name(name):
            deleted = experiment.lifecycle_stage == "deleted"
            return None if deleted else str(experiment.experiment_id)
        tags = {"mlflow.experimentKind": "custom_model_development"}
        local = self.uri.startswith("sqlite:")
        return self.client.create_experiment(
            name, (self.folder / "mlruns").as_uri() if local else None, tags
        )

    def _choose_experiment(self) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "ensemble-pipeline"
        if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):  # `mlflow.set_experiment` sets it.
            name = self.client.get_experiment(chosen).name
        successor, numbers = name, itertools.count(2)
        while (experiment := self._experiment_named(successor)) is None:
            successor = f"{name}-{next(numbers)}"
        if successor != name:
            self.warnings.append(
                f"the MLflow experiment {name!r} is deleted, so this run is in {successor!r}."
            )
        return experiment

    def open(self, name: str) -> None:
        self.tried = True
        try:
            self._open(name)
        except Exception as error:  # Each kind of store has errors of its own.
            cause = redact(str(error))[:300]
            raise UserError(f"the MLflow store {self.uri} cannot be opened: {cause}") from None

    def _open(self, name: str) -> None:
        from mlflow import MlflowClient

        # Two runs must not both create the tables of a new store.
        lock = f"ensemble-{fingerprint(self.uri, Path.home())}.lock"
        with FileLock(Path(tempfile.gettempdir(), lock)):
            self.client = MlflowClient(self.uri)
            self._experiment = self._choose_experiment()
        left_open = f"tags.`{_PLACE}` = '{self._place}' and attributes.status = 'RUNNING'"
        for dead in self.client.search_runs([self._experiment], left_open):
            self.client.set_terminated(dead.info.run_id, "KILLED")
        run = self.client.create_run(self._experiment, int(self.started * 1000), self._tags, name)
        self.run_id = run.info.run_id

    @property
    def link(self) -> str:
        """To the table of runs. The UI would otherwise open on its pages for language models."""
        server = (
            redact(self.uri).rstrip("/") if self.uri.startswith("http") else "http://127.0.0.1:5000"
        )
        return f"{server}/#/experiments/{self._experiment}/runs?workflowType=machine_learning"

    def log(
        self,
        settings: Mapping[str, Any],
        metrics: Mapping[str, float],
        tags: Mapping[str, str] | None = None,
        run_id: str = "",
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self.client.log_batch(
            run_id or self.run_id,
            [Metric(key, value, now, 0) for key, value in metrics.items() if value == value],
            [Param(key, value) for key, value in dict(flat(settings)).items()],
            [RunTag(key, value) for key, value in _whole(tags or {})],
        )

    def child(
        self,
        name: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
    ) -> None:
        tags = {**self._tags, **tags, "mlflow.parentRunId": self.run_id}
        child = self.client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        self._open_children.add(child)
        self.log(settings, metrics, run_id=child)
        self.client.set_terminated(child)
        self._open_children.remove(child)

    def run_that_made(self, model_fingerprint: str) -> str | None:
        """In any experiment of this store."""
        experiments = [own.experiment_id for own in self.client.search_experiments()]
        made_it = f"tags.`{FINGERPRINT}` = '{model_fingerprint}'"
        runs = self.client.search_runs(experiments, made_it, max_results=1)
        return str(runs[0].info.run_id) if runs else None

    def attach(self, name: str, path: Path) -> None:
        if path.is_dir():
            self.client.log_artifacts(self.run_id, str(path), name)
        else:
            self.client.log_artifact(self.run_id, str(path))

    def end(
        self,
        status: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
    ) -> None:
        """Log the last records and close the run, which without them is not finished."""
        _reach(self.uri)  # A server that is gone is not waited for again.
        try:
            self.log(settings, metrics, tags)
        except Exception:
            self._close("FAILED" if status == "FINISHED" else status)
            raise
        self._close(status)

    def _close(self, status: str) -> None:
        for run_id in (self.run_id, *self._open_children):
            self.client.set_terminated(run_id, status)
