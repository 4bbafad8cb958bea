"""The work folder: storage that the driver and every task can reach."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import xxhash

from ensemble_pipeline import stored
from ensemble_pipeline.execution import storage
from ensemble_pipeline.plugins import import_plugins

_Value = TypeVar("_Value")


def fingerprint(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


def source_fingerprint(*roots: Path) -> str:
    files = [file for root in roots for file in (sorted(root.rglob("*.py")) or [root])]
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


@cache
def package_fingerprint() -> str:
    libraries = [version(name) for name in ("numpy", "numba", "pyarrow")]
    return fingerprint(source_fingerprint(Path(__file__).parents[1]), libraries)


def code_fingerprint() -> str:
    return fingerprint(package_fingerprint(), source_fingerprint(*import_plugins().values()))


def attempt(folder: str, suffix: str = ".zip") -> str:
    """A name that no other attempt at a task will use."""
    return f"{folder}/{os.urandom(8).hex()}{suffix}"


def save(folder: str, value: object) -> str:
    storage.write_bytes(url := attempt(folder), stored.dumps(value))
    return url


def load(url: str) -> Any:
    return stored.loads(storage.read_bytes(url))


@lru_cache(8)
def load_shared(url: str) -> Any:
    """For what many tasks read and none changes. A name is never used twice, so it cannot be stale."""
    return load(url)


@dataclass
class Work:
    root: str
    code: str = field(default_factory=code_fingerprint)
    used: set[str] = field(default_factory=set)

    def once(self, sort: str, inputs: object, compute: Callable[[str], _Value]) -> _Value:
        """Reuse the result for these inputs and this code, or compute it in a folder of its own.

        Files in that folder count only once the result that names them has been written.
        """
        name = f"{sort}-{fingerprint(inputs, self.code, storage.locate(self.root)[1])}"
        folder = f"{self.root}/cache/{name}"
        self.used.add(name)
        if storage.exists(f"{folder}/result.zip"):
            return load(f"{folder}/result.zip")
        storage.remove(folder)
        value = compute(folder)
        storage.write_bytes(f"{folder}/result.zip", stored.dumps(value))
        return value

    def forget_unused(self) -> None:
        filesystem, path = storage.locate(f"{self.root}/cache")
        for entry in filesystem.ls(path, detail=False) if filesystem.exists(path) else ():
            if (name := entry.rstrip("/").rpartition("/")[2]) not in self.used:
                storage.remove(f"{self.root}/cache/{name}")
