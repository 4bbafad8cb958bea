"""The dataset in which users name their files."""

from typing import Any

from kedro.io import AbstractDataset, DatasetError

from ensemble_pipeline.errors import redact


class FilesDataset(AbstractDataset[None, tuple[str, ...]]):
    """Files, folders, globs or URLs. Loading gives their names; Spark tasks read the rows."""

    def __init__(
        self, files: str | list[str] | None = None, metadata: dict[str, Any] | None = None
    ) -> None:
        self.files = (files,) if isinstance(files, str) else tuple(files or ())
        self.metadata = metadata

    def load(self) -> tuple[str, ...]:
        return self.files

    def save(self, data: None) -> None:
        raise DatasetError(
            "it names input files, which are never written. If a node makes this table, "
            "name no files for it, or give it an entry that can be saved."
        )

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        return {"files": [redact(file) for file in self.files]}
