"""One MLflow run. The store is opened in the background, while Spark starts."""

import os
import re
import socket
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from filelock import FileLock

from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.table.work import fingerprint

if TYPE_CHECKING:
    from mlflow import MlflowClient

_PLACE = "ensemble.place"


def flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys, so that MLflow's comparison shows the one setting that changed."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        elif value not in (None, (), []):  # An unset option would only pad the comparison.
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            yield re.sub(r"[^\w. -]", "_", prefix + key)[:250], redact(text)[:6000]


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


class Tracker:
    """`place` names what this run has locked: any other run still open there must be dead."""

    def __init__(self, name: str, place: str) -> None:
        self.folder = Path.cwd()
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.folder / 'mlflow.db'}"
        _reach(self.uri)
        self.started = time.time()
        pool = ThreadPoolExecutor(1)
        self._opening = pool.submit(self._open, name, fingerprint(socket.gethostname(), place))
        pool.shutdown(wait=False)

    def _experiment(self, client: "MlflowClient") -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "ensemble-pipeline")
        if experiment := client.get_experiment_by_name(name):
            if experiment.lifecycle_stage == "deleted":
                client.restore_experiment(experiment.experiment_id)
            return str(experiment.experiment_id)
        tags = {"mlflow.experimentKind": "custom_model_development"}
        local = self.uri.startswith("sqlite:")
        return client.create_experiment(
            name, (self.folder / "mlruns").as_uri() if local else None, tags
        )

    def _open(self, name: str, place: str) -> tuple["MlflowClient", str, str]:
        from mlflow import MlflowClient

        # Two runs must not both create the tables of a new store.
        lock = f"ensemble-{fingerprint(self.uri, Path.home())}.lock"
        with FileLock(Path(tempfile.gettempdir(), lock)):
            client = MlflowClient(self.uri)
            experiment = self._experiment(client)
        for dead in client.search_runs(
            [experiment], f"tags.`{_PLACE}` = '{place}' and attributes.status = 'RUNNING'"
        ):
            client.set_terminated(dead.info.run_id, "KILLED")
        self._tags = {_PLACE: place, "mlflow.source.name": "ensemble-pipeline"}
        run = client.create_run(experiment, int(self.started * 1000), self._tags, name)
        return client, experiment, run.info.run_id

    def check(self) -> None:
        """Wait for the store, so that a broken one is reported before any long work."""
        if error := self._opening.exception():
            raise UserError(f"the MLflow store {self.uri} cannot be opened: {str(error)[:300]}")

    @property
    def run_id(self) -> str:
        return self._opening.result()[2]

    @property
    def link(self) -> str:
        """To the table of runs. The UI would otherwise open on its pages for language models."""
        server = (
            redact(self.uri).rstrip("/") if self.uri.startswith("http") else "http://127.0.0.1:5000"
        )
        return (
            f"{server}/#/experiments/{self._opening.result()[1]}/runs?workflowType=machine_learning"
        )

    def log(
        self,
        settings: Mapping[str, Any],
        metrics: Mapping[str, float],
        tags: Mapping[str, str] | None = None,
        run_id: str = "",
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        self._opening.result()[0].log_batch(
            run_id or self.run_id,
            [Metric(key, value, now, 0) for key, value in metrics.items() if value == value],
            [Param(key, value) for key, value in dict(flat(settings)).items()],
            [RunTag(key, redact(value)) for key, value in (tags or {}).items()],
        )

    def child(
        self,
        name: str,
        settings: Mapping[str, Any],
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
    ) -> None:
        client, experiment, parent = self._opening.result()
        run = client.create_run(
            experiment, tags={**self._tags, **tags, "mlflow.parentRunId": parent}, run_name=name
        )
        self.log(settings, metrics, run_id=run.info.run_id)
        client.set_terminated(run.info.run_id)

    def attach(self, path: Path) -> None:
        client = self._opening.result()[0]
        if path.is_dir():
            client.log_artifacts(self.run_id, str(path), path.name)
        else:
            client.log_artifact(self.run_id, str(path))

    def end(self, status: str) -> None:
        self._opening.result()[0].set_terminated(self.run_id, status)
