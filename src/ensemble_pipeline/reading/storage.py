"""Paths on a local disk, in an object store or on the web."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import fsspec
import pyarrow.fs
from fsspec.implementations.arrow import ArrowFSWrapper

from ensemble_pipeline.errors import UserError


def is_local(url: str) -> bool:
    return "://" not in url or url.startswith("file://")


def absolute(url: str) -> str:
    """A name that means the same to a task, which has another working folder."""
    return (
        str(Path(url.removeprefix("file://")).expanduser().resolve())
        if is_local(url)
        else url.rstrip("/")
    )


@lru_cache
def _s3(user_info: str, environment: tuple[str | None, ...]) -> fsspec.AbstractFileSystem:
    key, _, secret = map(unquote, user_info.partition(":"))
    endpoint, region = environment[:2]
    store = pyarrow.fs.S3FileSystem(
        access_key=key or None, secret_key=secret or None, endpoint_override=endpoint, region=region
    )
    return ArrowFSWrapper(store, skip_instance_cache=True)


def locate(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    if is_local(url):
        return fsspec.filesystem("file", auto_mkdir=True), os.path.abspath(
            url.removeprefix("file://")
        )
    scheme, _, rest = url.partition("://")
    if scheme in ("s3", "s3a"):
        user_info = urlsplit(url).netloc.rpartition("@")[0]
        names = ("AWS_ENDPOINT_URL", "AWS_REGION", "AWS_ACCESS_KEY_ID")
        path = rest.removeprefix(user_info + "@")
        return _s3(user_info, tuple(map(os.environ.get, names))), path
    try:
        return fsspec.core.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise UserError(f"{url} cannot be opened: {error}") from None


def read_bytes(url: str) -> bytes:
    filesystem, path = locate(url)
    with filesystem.open(path, "rb") as file:
        return bytes(file.read())


@contextmanager
def writing(url: str) -> Iterator[IO[bytes]]:
    """Readers see all of the file or none. Object stores promise that themselves."""
    filesystem, path = locate(url)
    if not is_local(url):
        with filesystem.open(path, "wb") as file:
            yield file
        return
    draft = Path(path).with_name(f".{os.urandom(6).hex()}.partial")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
