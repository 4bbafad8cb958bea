"""The catalog's dataset types."""

from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from ensemble_pipeline import stored
from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.evaluation.prediction import Predicted
from ensemble_pipeline.execution import storage
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER, load_model
from ensemble_pipeline.project.run import active


class FilesDataset(AbstractDataset[None, tuple[str, ...]]):
    """Files, folders, globs or URLs. Loading gives their names; Spark tasks read the rows."""

    def __init__(
        self, files: str | list[str] | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        self.files = (files,) if isinstance(files, str) else tuple(files or ())
        self.metadata = metadata

    @property
    def is_sample(self) -> bool:
        return any(file.startswith("data/01_raw/simulated_") for file in self.files)

    def load(self) -> tuple[str, ...]:
        return self.files

    def save(self, data: None) -> None:
        raise DatasetError("input files are never written")

    def _describe(self) -> dict[str, Any]:
        return {"files": [redact(file) for file in self.files]}


class StageDataset(AbstractDataset[Any, Any]):
    """A node's result in the work folder, stamped with the fingerprint of all that it came from.

    Tasks write their files under names of their own. Those count once a result that lists them is
    saved here.
    """

    def __init__(self, file: str, stage: str, metadata: dict[str, Any] | None = None) -> None:
        self.file, self.stage, self.metadata = file, stage, metadata
        self._held: list[Any] = []

    @property
    def _url(self) -> str:
        return f"{active().bench.work.root}/{self.file}"

    def check(self) -> None:
        rerun = f"Run `kedro run --pipeline {self.stage}` first, with the same parameters."
        if not storage.exists(self._url):
            raise UserError(f"{self.file} is missing. {rerun}")
        stamp, value = stored.loads(storage.read_bytes(self._url))
        if stamp != active().stamps[self.stage]:
            raise UserError(
                f"{self.file} is stale: the data, settings or code have changed. {rerun}"
            )
        self._held = [value]

    def load(self) -> Any:
        if not self._held:
            self.check()
        return self._held[0]

    def save(self, data: Any) -> None:
        self._held = [data]
        storage.write_bytes(self._url, stored.dumps((active().stamps[self.stage], data)))

    def _describe(self) -> dict[str, Any]:
        return {"file": self.file, "stage": self.stage}


class ModelDataset(AbstractDataset[Ensemble, Ensemble]):
    """The model in the output folder, where the `publish` node puts it along with its report."""

    def __init__(self, metadata: dict[str, Any] | None = None) -> None:
        self.metadata = metadata

    def load(self) -> Ensemble:
        return load_model(active().bench.options.out)

    def save(self, data: Ensemble) -> None:
        active().model_is_due = False
        if not self._exists():
            raise DatasetError("the model was not published")

    def _exists(self) -> bool:
        """Kedro skips a node whose output exists, so an earlier run's model does not count."""
        if active().model_is_due:
            return False
        return Path(active().bench.options.out, "model", IN_MODEL_FOLDER).expanduser().is_file()

    def _describe(self) -> dict[str, Any]:
        return {}


class PredictionsDataset(AbstractDataset[Predicted, Predicted]):
    """What this run predicted; the node writes the file. Kedro never finds a MemoryDataset missing."""

    def __init__(self, metadata: dict[str, Any] | None = None) -> None:
        self.metadata = metadata
        self._predicted: Predicted | None = None

    def load(self) -> Predicted:
        if self._predicted is None:
            raise DatasetError("nothing has been predicted in this run")
        return self._predicted

    def save(self, data: Predicted) -> None:
        self._predicted = data

    def _exists(self) -> bool:
        return self._predicted is not None

    def _describe(self) -> dict[str, Any]:
        return {}
