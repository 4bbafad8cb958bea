"""The dataset of a model that a run only reads."""

from functools import cached_property
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.tracking.models import GivenModel, open_model


class GivenModelDataset(AbstractDataset[None, GivenModel]):
    """An output folder, which counts from `folder`, or an MLflow URI, which is fetched once."""

    def __init__(
        self, source: str | None, folder: Path, metadata: dict[str, Any] | None = None
    ) -> None:
        self.source, self.folder, self.metadata = source, folder, metadata

    @cached_property
    def given(self) -> GivenModel:
        if self.source is None:
            raise UserError("no model is named. Set the parameter `model` to its folder or URI.")
        return open_model(self.source, Path(self.folder))

    def load(self) -> GivenModel:
        return self.given

    def save(self, data: None) -> None:
        raise DatasetError("a given model is never written")

    def fingerprint(self) -> str:
        return self.given.fingerprint

    def _exists(self) -> bool:
        return self.source is not None

    def _describe(self) -> dict[str, Any]:
        return {"source": self.source}
