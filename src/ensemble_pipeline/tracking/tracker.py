"""One MLflow run."""

import itertools
import json
import os
import socket
import tempfile
import time
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.table.parts import Identity
from ensemble_pipeline.tracking.texts import as_markdown, as_name, flat, whole
from ensemble_pipeline.urls import server_address

_PLACE = "ensemble.place"
# The tag that has the fingerprint of the model that a run made, or that a version holds.
FINGERPRINT = "model.fingerprint"


def _milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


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
        run = self.client.create_run(
            self._experiment, _milliseconds(self.started), self._tags, name
        )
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

        now = _milliseconds(time.time())
        self.client.log_batch(
            run_id or self.run_id,
            [Metric(key, value, now, 0) for key, value in metrics.items() if value == value],
            [Param(key, value) for key, value in dict(flat(settings)).items()],
            [RunTag(key, value) for key, value in whole(tags or {})],
        )

    def describe(self, paragraphs: Iterable[str], run_id: str = "") -> None:
        if text := as_markdown(paragraphs):
            self.client.set_tag(run_id or self.run_id, "mlflow.note.content", text)

    def log_curve(self, run_id: str, key: str, values: Mapping[int, float], when: float) -> None:
        from mlflow.entities import Metric

        points = [Metric(key, value, _milliseconds(when), step) for step, value in values.items()]
        self.client.log_batch(run_id, points)

    def log_tables(self, tables: Mapping[str, Identity], run_id: str = "") -> None:
        """As the run's datasets, by their use. They hold no row, and no path beyond a short name."""
        from mlflow.entities import Dataset, DatasetInput, InputTag

        inputs = []
        for use, own in tables.items():
            source, profile = json.dumps({"tags": {}}), json.dumps({"num_rows": own.rows})
            dataset = Dataset(as_name(own.name), own.digest, "code", source, profile=profile)
            inputs.append(DatasetInput(dataset, [InputTag("mlflow.data.context", use)]))
        self.client.log_inputs(run_id or self.run_id, inputs)

    def log_model(
        self, folder: Path, figures: Mapping[str, float], tables: Mapping[str, Identity]
    ) -> None:
        """As a logged model, with those of the figures that start with the use of a table."""
        from mlflow.entities import LoggedModelOutput, Metric
        from mlflow.exceptions import MlflowException

        try:
            model = self.client.create_logged_model(self._experiment, "model", self.run_id).model_id
        except MlflowException as error:
            if error.error_code == "ENDPOINT_NOT_FOUND":  # A server before MLflow 3 has none.
                return
            raise
        self.client.log_outputs(self.run_id, [LoggedModelOutput(model, 0)])
        self.client.log_model_artifacts(model, str(folder))
        now = _milliseconds(time.time())
        metrics = [
            Metric(key, value, now, 0, model, as_name(own.name), own.digest)
            for use, own in tables.items()
            for key, value in figures.items()
            if key.startswith(f"{use}_") and value == value
        ]
        self.client.log_batch(self.run_id, metrics)
        self.client.finalize_logged_model(model, "READY")

    @contextmanager
    def child(
        self,
        name: str,
        span: tuple[float, float],
        tags: Mapping[str, str],
        parent: str = "",
        status: str = "FINISHED",
    ) -> Iterator[str]:
        """Gives the id of a run for work that is over, and that ran during the `span`."""
        start, end = map(_milliseconds, span)
        tags = {**self._tags, **tags, "mlflow.parentRunId": parent or self.run_id}
        name = as_name(name)
        child = self.client.create_run(self._experiment, start, tags, name).info.run_id
        self._open_children.add(child)
        yield child
        self.client.set_terminated(child, status, end)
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
        description: Iterable[str] = (),
    ) -> None:
        """Log the last records and close the run, which without them is not finished."""
        _reach(self.uri)  # A server that is gone is not waited for again.
        try:
            self.log(settings, metrics, tags)
            self.describe(description)
        except Exception:
            self._close("FAILED" if status == "FINISHED" else status)
            raise
        self._close(status)

    def _close(self, status: str) -> None:
        for run_id in (self.run_id, *self._open_children):
            self.client.set_terminated(run_id, status)
