"""The datasets of the work folder: the engine, and what nodes hand to one another."""

import threading
from pathlib import Path
from typing import Any

from kedro.io import AbstractDataset, DatasetError

from ensemble_pipeline import stored
from ensemble_pipeline.catalog.output import PRIVATE, identity_of
from ensemble_pipeline.errors import redact
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.budget import Budget
from ensemble_pipeline.execution.cache import Cache
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.fingerprints import file_fingerprint
from ensemble_pipeline.execution.session import configured_master


class EngineDataset(AbstractDataset[None, Engine]):
    """Spark, the cache and the budget. All the nodes of a run load the same engine.

    The cache lies in `folder` or, if tasks need other storage, in a folder of its own in `shared`.
    The time limit counts from `started`. Spark starts only when a task needs it.
    """

    def __init__(
        self,
        folder: Path,
        shared: str | None = None,
        master: str | None = None,
        time_limit: float | None = None,
        started: float | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self.folder, self.shared, self.master = Path(folder), shared, master
        self.metadata = metadata
        self._budget = Budget(time_limit, started)
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    def load(self) -> Engine:
        with self._lock:
            if self._engine is None:
                root = str(self.folder)
                if self.shared:
                    root = f"{self.shared}/{PRIVATE}-{identity_of(self.folder)}"
                cluster = Cluster(self.master or configured_master())
                self._engine = Engine(cluster, Cache(root), self._budget)
            return self._engine

    def save(self, data: None) -> None:
        raise DatasetError("the engine is made from the parameters, and cannot be saved")

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        shared = self.shared and redact(self.shared)
        return {"filepath": str(self.folder), "shared": shared, "master": self.master}


class StoredDataset(AbstractDataset[Any, Any]):
    """A node's result, in the format of a saved model: JSON and arrays, with no pickle.

    It may name files that tasks wrote in the cache. What was just saved is not read again.
    """

    def __init__(self, folder: Path, file: str, metadata: dict[str, Any] | None = None) -> None:
        self.path, self.metadata = Path(folder, file), metadata
        self._saved: Any = None

    def load(self) -> Any:
        return stored.loads(self.path.read_bytes()) if self._saved is None else self._saved

    def save(self, data: Any) -> None:
        storage.write_bytes(str(self.path), stored.dumps(data))
        self._saved = data

    def fingerprint(self) -> str:
        return file_fingerprint(self.path)

    def _exists(self) -> bool:
        return self.path.is_file()

    def _release(self) -> None:
        self._saved = None

    def _describe(self) -> dict[str, Any]:
        return {"filepath": str(self.path)}
