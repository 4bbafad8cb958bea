"""The cache: finished work, on storage that the driver and every task can reach."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from ensemble_pipeline import stored
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.fingerprints import code_fingerprint, digest

_Value = TypeVar("_Value")


def attempt(folder: str, suffix: str = ".zip") -> str:
    """A file's name that no other attempt at a task will use."""
    return f"{folder}/{os.urandom(8).hex()}{suffix}"


def save(folder: str, value: object) -> str:
    with storage.writing(url := attempt(folder)) as file:
        stored.dump(value, file)
    return url


def load(url: str) -> Any:
    if not storage.is_local(url):  # In one request.
        return stored.loads(storage.read_bytes(url))
    with storage.reading(url) as file:
        return stored.load(file)


@lru_cache(12)
def load_shared(url: str) -> Any:
    """For what many tasks read and none changes. A name is never used twice, so it cannot be stale."""
    return load(url)


@dataclass
class Cache:
    """A folder of results. `used` names those that this run has made or reused."""

    root: str
    code: str = field(default_factory=code_fingerprint)
    used: set[str] = field(default_factory=set)

    @property
    def scratch(self) -> str:
        """The folder for files that end with the run."""
        return f"{self.root}/scratch"

    def once(self, step: str, given: object, compute: Callable[[str], _Value]) -> _Value:
        """Reuse a step's result for these values and this code, or compute it in a folder of its own.

        Files in that folder count only once the result that names them has been written.
        """
        name = f"{step}-{digest((given, self.code, storage.locate(self.root)[1]))}"
        folder = f"{self.root}/cache/{name}"
        self.used.add(name)
        if storage.exists(f"{folder}/result.zip"):
            return load(f"{folder}/result.zip")
        storage.remove(folder)
        value = compute(folder)
        with storage.writing(f"{folder}/result.zip") as file:
            stored.dump(value, file)
        return value

    def forget_unused(self) -> None:
        filesystem, path = storage.locate(f"{self.root}/cache")
        for entry in filesystem.ls(path, detail=False) if filesystem.exists(path) else ():
            if (name := entry.rstrip("/").rpartition("/")[2]) not in self.used:
                storage.remove(f"{self.root}/cache/{name}")
