"""Fingerprints of values and of code, by which finished work is recognised."""

import dataclasses
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import BaseModel

from ensemble_pipeline.plugins import import_plugins

_PACKAGE = Path(__file__).parents[1]
# What results depend on. A user's pipelines, hooks and settings lie in the same package.
OWN_CODE = (
    "evaluation", "execution", "features", "learners", "model", "reading", "recipes", "report",
    "schema", "structures", "table", "training", "updating", "validation",
    "pipelines/ingestion", "pipelines/features", "pipelines/training", "pipelines/search",
    "pipelines/ensembling", "pipelines/evaluation", "pipelines/prediction", "pipelines/update",
    "pipelines/sweep",
    "arrays.py", "inputs.py", "limits.py", "loop_cache.py", "metrics.py", "migrations.py",
    "stored.py", "tokens.py",
)  # fmt: skip


def fingerprint(*parts: object) -> str:
    """Of a few plain values. Seeds are made from it, so it must never change."""
    return xxhash.xxh3_64_hexdigest(repr(parts).encode())


def digest(value: object) -> str:
    """The fingerprint of all that a value holds, but for dataclass fields with `compare=False`."""
    seen: dict[int, tuple[object, str]] = {}

    def parts_of(item: Any) -> list[Any]:
        if isinstance(item, np.ndarray):
            return [item.dtype.str, item.shape, xxhash.xxh3_64_hexdigest(item.tobytes())]
        if isinstance(item, BaseModel):
            return [item.model_dump_json()]
        if dataclasses.is_dataclass(item):
            return [getattr(item, own.name) for own in dataclasses.fields(item) if own.compare]
        if isinstance(item, dict):
            return list(item.items())
        return sorted(item) if isinstance(item, set | frozenset) else list(item)

    def text_of(item: Any) -> str:
        if item is None or isinstance(item, str | int | float | np.generic):
            return repr(item.item() if isinstance(item, np.generic) else item)
        if id(item) not in seen:
            seen[id(item)] = item, fingerprint(*map(text_of, parts_of(item)))
        return seen[id(item)][1]

    return fingerprint(text_of(value))


def file_fingerprint(path: Path) -> str:
    return xxhash.xxh3_64_hexdigest(path.read_bytes())


def source_fingerprint(*roots: Path) -> str:
    files = [file for root in roots for file in (sorted(root.rglob("*.py")) or [root])]
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


@cache
def package_fingerprint() -> str:
    libraries = [version(name) for name in ("numpy", "numba", "pyarrow")]
    return fingerprint(source_fingerprint(*(_PACKAGE / name for name in OWN_CODE)), libraries)


def code_fingerprint() -> str:
    """Of the product's own code and of the plugins."""
    return fingerprint(package_fingerprint(), source_fingerprint(*import_plugins().values()))
