"""Keep compiled loops on disk, so that a process never loads one that is wrong for it.

Numba's own files would not do. It numbers a function's variants through an index that has no lock,
so two workers that compile at once can leave the code for one type under the name of another. And
it looks for changes only in a function's own file, though what that calls is compiled in too.
"""

import hashlib
import os
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

_PACKAGE = Path(__file__).parent
# Where the loops are, with the functions and constants that they use.
_SOURCES = (
    "arrays.py", "tokens.py", "features/*.py", "learners/*.py", "reading/*.py", "schema/*.py",
)  # fmt: skip


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


@cache
def _version() -> bytes:
    files = [file for pattern in _SOURCES for file in sorted(_PACKAGE.glob(pattern))]
    return _digest(numba.__version__.encode(), *map(Path.read_bytes, files)).encode()


class _Files:
    """A file for each variant, named after its types. It starts with the `stamp` of its sources."""

    def __init__(self, stem: Path, stamp: bytes) -> None:
        self._stem, self._stamp = stem, stamp

    def _path(self, key: object) -> Path:
        return Path(f"{self._stem}.{_digest(repr(key).encode())}.nbc")

    def load(self, key: object) -> Any:
        try:
            data = self._path(key).read_bytes()
        except OSError:
            return None
        return pickle.loads(data[len(self._stamp) :]) if data.startswith(self._stamp) else None

    def save(self, key: object, variant: object) -> None:
        draft = Path(f"{self._stem}.{os.urandom(8).hex()}.partial")
        try:
            draft.write_bytes(self._stamp + serialize.dumps(variant))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)


class LoopCache(caching.FunctionCache):
    """Numba chooses the folder, and raises RuntimeError if it can write to none."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _digest(_version(), repr(self._impl.locator.get_source_stamp()).encode())
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base), stamp.encode())
