"""Paths on a local disk, in an object store or on the web."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.arrow import ArrowFSWrapper

from ensemble_pipeline import urls
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import s3

_UPLOAD_BYTES = 2**24
_MARKS_OF_CHANGE = ("mtime", "created", "updated", "LastModified")
_ESCAPES = "In the secret, write / as %2F, @ as %40, ? as %3F and # as %23"


def is_local(url: str) -> bool:
    return "://" not in url or url.startswith("file://")


def absolute(url: str) -> str:
    """A name that means the same to a task, which has another working folder."""
    return (
        str(Path(url.removeprefix("file://")).expanduser().resolve())
        if is_local(url)
        else url.rstrip("/")
    )


def _locate_in_s3(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """Where the secret's end is in doubt, the store is asked which reading names a bucket."""
    readings = urls.readings(url)
    for user_info, path in readings:
        bucket = path.partition("/")[0]
        store = s3.store_of(bucket, user_info)
        with suppress(OSError):
            if len(readings) == 1 or store.exists(bucket):
                return store, path
    raise UserError(
        f"{url} cannot be opened, however its @ signs are read. Check the key and the bucket. "
        f"{_ESCAPES}."
    )


def locate(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if is_local(url):
        return fsspec.filesystem("file", auto_mkdir=True), os.path.abspath(
            url.removeprefix("file://")
        )
    if url.startswith(("s3://", "s3a://")):
        return _locate_in_s3(url)
    if any(sign in urls.readings(url)[0][0] for sign in "/?#"):
        raise UserError(f"{url} cannot be opened: its secret's end is in doubt. {_ESCAPES}.")
    try:
        return fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise UserError(f"{url} cannot be opened: {error}") from None


@dataclass(frozen=True)
class Stamp:
    """What storage says of a file without reading it.

    `marks` are its times of change. A store's `tag` changes whenever the content does.
    """

    size: int
    marks: str = ""
    tag: str = ""


def stamp_of(url: str) -> Stamp:
    filesystem, path = locate(url)
    if isinstance(filesystem, ArrowFSWrapper):
        size, tag = s3.size_and_tag(filesystem, path)
        if tag:
            return Stamp(size, tag=tag)
    info = filesystem.info(path)
    marks = repr([info.get(mark) for mark in _MARKS_OF_CHANGE])
    return Stamp(info["size"], marks, info.get("ETag") or info.get("etag") or "")


class _Until(io.RawIOBase):
    """A file from where it stands, which seems to end after so many bytes."""

    def __init__(self, file: Any, size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = int(self._file.readinto(memoryview(buffer)[: self._left]))
        self._left -= count
        return count


@contextmanager
def reading(url: str, start: int = 0, stop: int | None = None) -> Iterator[IO[bytes]]:
    """A file's bytes, to be read in steps of any size. With a `stop`, it cannot seek."""
    filesystem, path = locate(url)
    if isinstance(filesystem, ArrowFSWrapper):
        file: Any = io.BufferedReader(s3.ReadAhead(filesystem, path, stop))
    else:
        file = filesystem.open(path, "rb")
    with file:
        file.seek(start)
        yield file if stop is None else io.BufferedReader(_Until(file, stop - start))


def read_bytes(url: str) -> bytes:
    filesystem, path = locate(url)
    with filesystem.open(path, "rb") as file:
        return bytes(file.read())


def _draft_beside(path: str) -> str:
    return os.path.join(os.path.dirname(path), f".{os.urandom(6).hex()}.partial")


def _upload(draft: IO[bytes], filesystem: ArrowFSWrapper, path: str) -> None:
    draft.seek(0)
    with filesystem.open(path, "wb") as target:
        shutil.copyfileobj(draft, target, _UPLOAD_BYTES)


@contextmanager
def _uploading(filesystem: ArrowFSWrapper, path: str) -> Iterator[IO[bytes]]:
    """Arrow's stream cannot be abandoned: however it is closed, it publishes what it holds.

    So it is only given a whole file, and in a thread, which Ctrl-C does not reach. Renaming a draft
    in the store would do too, but S3 refuses that above 5 GB.
    """
    with tempfile.TemporaryFile() as draft:
        yield draft
        with ThreadPoolExecutor(1) as pool:
            pool.submit(_upload, draft, filesystem, path).result()


@contextmanager
def _renaming(filesystem: fsspec.AbstractFileSystem, path: str) -> Iterator[IO[bytes]]:
    draft = _draft_beside(path)
    try:
        with filesystem.open(draft, "wb") as file:
            yield file
        filesystem.mv(draft, path)
    except BaseException:
        with suppress(OSError):
            filesystem.rm_file(draft)
        raise


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    draft = Path(_draft_beside(path))
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def writing(url: str) -> AbstractContextManager[IO[bytes]]:
    """Readers see all of the new file or, if the block fails, what was there before."""
    filesystem, path = locate(url)
    if is_local(url):
        return _replacing(path)
    if isinstance(filesystem, ArrowFSWrapper):
        return _uploading(filesystem, path)
    return _renaming(filesystem, path)


def write_bytes(url: str, data: bytes | memoryview) -> None:
    with writing(url) as file:
        file.write(data)


def exists(url: str) -> bool:
    filesystem, path = locate(url)
    return bool(filesystem.exists(path))


def remove(url: str) -> None:
    filesystem, path = locate(url)
    if not filesystem.exists(path):
        return
    if isinstance(filesystem, ArrowFSWrapper) and filesystem.isdir(path):
        filesystem.rmdir(path)
    elif isinstance(filesystem, ArrowFSWrapper):
        filesystem.rm_file(path)
    elif is_local(url):  # `rm` would take brackets in a name for a pattern.
        shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)
    else:
        filesystem.rm(path, recursive=True)
