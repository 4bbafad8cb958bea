"""A model as a user names it: by its folder, or by an MLflow URI."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ensemble_pipeline.errors import UserError, located, redact
from ensemble_pipeline.execution.fingerprints import file_fingerprint
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER, find_data_file, is_uri, load_model
from ensemble_pipeline.process import variable_defaults
from ensemble_pipeline.tracking.defaults import mlflow_defaults
from ensemble_pipeline.tracking.tracker import find_store


@dataclass(frozen=True)
class GivenModel:
    """A model's data `file`. Any `download` that holds it lasts as long as this object."""

    name: str
    file: Path
    download: tempfile.TemporaryDirectory[str] | None = None

    @cached_property
    def model(self) -> Ensemble:
        if self.download is None:
            return load_model(self.file)
        with located(self.name):
            return load_model(self.file)

    @cached_property
    def fingerprint(self) -> str:
        return file_fingerprint(self.file)


def _download(uri: str, store: str, target: str) -> Path:
    # Only the variable reaches every client that MLflow makes on the way.
    with mlflow_defaults, variable_defaults({"MLFLOW_TRACKING_URI": store}):
        from mlflow.artifacts import download_artifacts

        try:
            return Path(download_artifacts(uri, dst_path=target))
        except Exception as error:  # Each kind of store has errors of its own.
            cause = redact(str(error))[:300]
            raise UserError(f"{uri} cannot be fetched from MLflow at {store}: {cause}") from None


def open_model(name: str, folder: Path) -> GivenModel:
    """A path counts from `folder`, where MLflow's store lies too if there is no server."""
    if not is_uri(name):
        return GivenModel(name, find_data_file(folder / Path(name).expanduser()))
    download = tempfile.TemporaryDirectory(prefix="ensemble-")
    file = _download(name, find_store(folder), download.name) / IN_MODEL_FOLDER
    if not file.is_file():
        raise UserError(f"{name} is no model of ensemble-pipeline. A run's is runs:/ID/model.")
    return GivenModel(name, file, download)
