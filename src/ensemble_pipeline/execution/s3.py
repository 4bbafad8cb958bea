"""S3 and stores like it, through Arrow. Each request takes long, so reads are few and large."""

import io
import os
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs
from fsspec.implementations.arrow import ArrowFSWrapper

from ensemble_pipeline.execution.credentials import aws_variables

_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
_HEAD_BYTES = 3 * 2**17  # A little more than a dialect is found from.
_MOST_BYTES = 2**23
_GROWTH = 4
_HEADS_KEPT_BYTES = 2**24
# A file is opened for its format, for its dialect and for its rows. Its head is fetched once.
_heads: dict[tuple[str, int, str], bytes] = {}


@lru_cache(256)
def _region_of(bucket: str) -> str | None:
    """None leaves it to the environment, as for a bucket that does not exist."""
    with suppress(OSError):
        return str(pyarrow.fs.resolve_s3_region(bucket))
    return None


@lru_cache
def _connect(user_info: str, endpoint: str | None, region: str | None, _: object) -> ArrowFSWrapper:
    key, _, secret = map(unquote, user_info.partition(":"))
    store = pyarrow.fs.S3FileSystem(
        access_key=key or None,
        secret_key=secret or None,
        endpoint_override=endpoint,
        region=region,
        allow_delayed_open=True,  # A small file is then written in one request, and not in three.
    )
    return ArrowFSWrapper(store, skip_instance_cache=True)


def store_of(bucket: str, user_info: str) -> ArrowFSWrapper:
    """Amazon is asked for the bucket's region. `user_info` may hold a key and its secret."""
    endpoint = next(filter(None, map(os.environ.get, _ENDPOINTS)), None)
    region = (None if endpoint else _region_of(bucket)) or os.environ.get("AWS_REGION")
    return _connect(user_info, endpoint, region, tuple(sorted(aws_variables().items())))


def _tag_of(file: pa.NativeFile) -> str:
    """The store's own mark of what an open file holds."""
    return bytes(file.metadata().get("ETag", b"")).decode()


def size_and_tag(store: ArrowFSWrapper, path: str) -> tuple[int, str]:
    """Only an open file tells its tag."""
    with store.fs.open_input_file(path) as file:
        return file.size(), _tag_of(file)


class ReadAhead(io.RawIOBase):
    """An object, of which each read that follows on the last fetches more, but not beyond `stop`."""

    def __init__(self, store: ArrowFSWrapper, path: str, stop: int | None) -> None:
        self._file = store.fs.open_input_file(path)
        self._end = self._file.size() if stop is None else min(stop, self._file.size())
        self._name = (path, self._end, _tag_of(self._file))
        self._position = self._held_from = 0
        self._held = _heads.get(self._name, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._end)[whence]
        return self._position

    def _fetch(self, wanted: int) -> None:
        follows = self._position == self._held_from + len(self._held)
        ahead = min(_GROWTH * len(self._held), _MOST_BYTES) if follows else 0
        size = min(max(wanted, ahead, _HEAD_BYTES), self._end - self._position)
        self._held, self._held_from = self._file.read_at(size, self._position), self._position
        if self._position == 0 and self._name[-1]:
            if sum(map(len, list(_heads.values()))) > _HEADS_KEPT_BYTES:
                _heads.clear()
            _heads[self._name] = self._held[:_HEAD_BYTES]

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._end:
            return 0
        if not 0 <= self._position - self._held_from < len(self._held):
            self._fetch(len(buffer))
        start = self._position - self._held_from
        held = memoryview(self._held)[start : start + len(buffer)]
        buffer[: len(held)] = held
        self._position += len(held)
        return len(held)
