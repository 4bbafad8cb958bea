"""The datasets that a run leaves for its user. None is ever seen half written."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd
from kedro.io import AbstractDataset, AbstractVersionedDataset, Version
from kedro.io.core import VersionNotFoundError
from kedro_datasets._typing import TablePreview

from ensemble_pipeline.catalog.output import drafts_in, move_model, staging
from ensemble_pipeline.errors import redact
from ensemble_pipeline.evaluation.prediction import Predicted
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.fingerprints import file_fingerprint
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER, load_model
from ensemble_pipeline.report.predictions import read_predictions, write_predictions
from ensemble_pipeline.tracking.packaging import write_model


class DraftedDataset(AbstractDataset[Any, Any]):
    """A file of the output folder, read and written by any `dataset` of Kedro's.

    It is saved as a draft, and takes its place once the `OutputFolderDataset` is saved. So a run
    that fails cannot leave a new leaderboard beside an old model.
    """

    def __init__(
        self, filepath: str, dataset: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> None:
        self.path, self.metadata = Path(filepath), metadata
        self._config = dataset

    def _at(self, path: Path) -> Any:
        return AbstractDataset.from_config(path.name, self._config | {"filepath": str(path)})

    def load(self) -> Any:
        return self._at(self.path).load()

    def save(self, data: Any) -> None:
        self._at(drafts_in(self.path.parent) / self.path.name).save(data)

    def _exists(self) -> bool:
        return self.path.is_file()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path), "dataset": self._config["type"]}


class DraftedTableDataset(DraftedDataset):
    """A drafted frame, which Kedro-Viz can show."""

    def preview(self, nrows: int = 20) -> TablePreview:
        return self._at(self.path).preview(nrows)


class OutputFolderDataset(AbstractDataset[Sequence[str], list[str]]):
    """The names of the files in the output folder. Saving some moves their drafts into place."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.path, self.metadata = Path(filepath), metadata

    def load(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("[!.]*"))

    def save(self, data: Sequence[str]) -> None:
        for name in data:
            # There is no draft of a file whose entry the user has replaced.
            if (draft := drafts_in(self.path) / name).exists():
                draft.replace(self.path / name)

    def _exists(self) -> bool:
        return self.path.is_dir()

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}


class ModelDataset(AbstractVersionedDataset[Ensemble, Ensemble]):
    """The ensemble, as an MLflow model in a folder on this machine."""

    def __init__(
        self, filepath: str, version: Version | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        super().__init__(PurePosixPath(filepath), version)
        self.path, self.metadata = Path(filepath), metadata

    @property
    def folder(self) -> Path:
        """Where the model lies. With versions, that is the one to be loaded."""
        return Path(self._get_load_path())

    def load(self) -> Ensemble:
        return load_model(self.folder)

    def save(self, data: Ensemble) -> None:
        with staging(self.path.parent) as draft:
            write_model(data, draft / "model")
            move_model(draft / "model", Path(self._get_save_path()))

    def fingerprint(self) -> str:
        return file_fingerprint(self.folder / IN_MODEL_FOLDER)

    def _exists(self) -> bool:
        try:
            return (self.folder / IN_MODEL_FOLDER).is_file()
        except VersionNotFoundError:
            return False

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path), "version": self._version}


class PredictionsDataset(AbstractDataset[Predicted, pd.DataFrame]):
    """A CSV or Parquet file of predictions. It is written part by part, and loads as a frame."""

    def __init__(self, filepath: str, metadata: dict[str, Any] | None = None) -> None:
        self.url, self.metadata = filepath, metadata

    def load(self) -> pd.DataFrame:
        return read_predictions(self.url)

    def save(self, data: Predicted) -> None:
        if data.source.files:
            write_predictions(data, self.url)

    def _exists(self) -> bool:
        return storage.exists(self.url)

    def _describe(self) -> dict[str, Any]:
        return {"filepath": redact(self.url)}
