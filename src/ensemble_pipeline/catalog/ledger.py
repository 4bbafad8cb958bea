"""The ledger: what each saved dataset was made from, and so whether it is still current."""

import json
import threading
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

from kedro.io import DataCatalog, MemoryDataset
from kedro.pipeline import Node

from ensemble_pipeline.catalog.tables import TABLES, open_table
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.fingerprints import digest, fingerprint


@dataclass(frozen=True)
class Provenance:
    """How a dataset came about: by which node and code, from which inputs, and to what place.

    `inputs` and `stamp` are fingerprints. A dataset that cannot give one of its contents is stamped
    by its inputs.
    """

    node: str
    code: str
    inputs: dict[str, str]
    place: str
    stamp: str


class Ledger:
    """The records of one work folder, held against a catalog's parameters and data."""

    def __init__(self, catalog: DataCatalog) -> None:
        self._catalog = catalog
        self._engine: Engine = catalog.load("engine")
        self._file = f"{self._engine.cache.root}/ledger.json"
        self._causes: dict[str, str | None] = {}
        self._outdated: set[str] = set()
        self._remade: set[str] = set()
        self._lock = threading.RLock()

    @cached_property
    def records(self) -> dict[str, Provenance]:
        written = json.loads(storage.read_bytes(self._file)) if storage.exists(self._file) else {}
        return {name: Provenance(**record) for name, record in written.items()}

    def _place(self, name: str) -> str:
        dataset = self._catalog.get(name)
        described = {} if isinstance(dataset, MemoryDataset | None) else dataset._describe()
        return fingerprint({key: value for key, value in described.items() if key != "version"})

    def _contents(self, name: str) -> str | None:
        dataset = self._catalog.get(name)
        return dataset.fingerprint() if dataset and hasattr(dataset, "fingerprint") else None

    def _stamp(self, name: str) -> str | None:
        """The fingerprint of an input as it is now. None if that cannot be known."""
        if name.startswith("params:"):
            return digest(self._catalog.load(name))
        if name in self._engine.sources:
            return str(self._engine.sources[name].fingerprint)
        if name in TABLES:
            if isinstance(self._catalog[name], MemoryDataset):
                return None  # A user's node made it, and it is gone.
            return open_table(self._engine, self._catalog.load(name), name).fingerprint
        if name not in self._remade and self._is_saved(name) and (own := self._contents(name)):
            return own  # It may be another version than the one that was last saved.
        return self.records[name].stamp if name in self.records else None

    def _is_saved(self, name: str) -> bool:
        return name in self._catalog and self._catalog[name].exists()

    def record(self, name: str, node: Node, given: Iterable[str]) -> None:
        """Note that a node has saved a dataset, from the inputs that are `given`."""
        with self._lock:
            if sibling := next(iter(self._remade.intersection(node.outputs)), None):
                inputs = self.records[sibling].inputs
            else:
                inputs = {own: self._stamp(own) or "" for own in given if own != "engine"}
            stamp = self._contents(name) or fingerprint(inputs)
            code = self._engine.cache.code
            self.records[name] = Provenance(node.name, code, inputs, self._place(name), stamp)
            self._remade.add(name)
            self._causes.clear()
            self._write()

    def _write(self) -> None:
        written = {name: asdict(record) for name, record in self.records.items()}
        storage.write_bytes(self._file, json.dumps(written).encode())

    def forget_unless_remade(self, names: Collection[str]) -> None:
        """Those of these datasets that are from earlier runs are no longer current."""
        for name in set(names) - self._remade:
            self.records.pop(name, None)
        self._causes.clear()
        self._write()

    def has_remade(self, names: Collection[str]) -> bool:
        """Whether the run at hand has saved all these datasets."""
        return self._remade.issuperset(names)

    def outdate(self, names: Collection[str]) -> None:
        """Count these datasets as changed, since the run at hand will make them anew."""
        self._outdated.update(names)
        self._causes.clear()

    def _find_cause(self, name: str) -> str | None:
        if name in self._outdated or (record := self.records.get(name)) is None:
            return name
        for own in record.inputs:
            if own in self.records and (cause := self.stale_because(own)):
                return cause
        in_memory = name not in self._catalog or isinstance(self._catalog[name], MemoryDataset)
        if record.code != self._engine.cache.code or not (in_memory or self._is_saved(name)):
            return name
        if record.place != self._place(name) or self._contents(name) not in (None, record.stamp):
            return name
        for own, stamp in record.inputs.items():
            if own in self._outdated or self._stamp(own) not in (None, stamp):
                return name
        return None

    def stale_because(self, name: str) -> str | None:
        """The earliest dataset behind this one that is missing or out of date, if any is."""
        with self._lock:
            if name not in self._causes:
                self._causes[name] = self._find_cause(name)
            return self._causes[name]
