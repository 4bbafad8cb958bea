"""From the files, folders, globs and URLs that a user names to a list of files."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import fsspec
import xxhash

from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.reading import storage

_HASHED_WHOLE = 256 * 2**20
_NOT_DATA = (".md", ".crc", ".html", ".pdf", ".png", ".py", ".ipynb", ".yml", ".yaml")


@dataclass(frozen=True)
class File:
    """`name` is safe to show. `partitions` come from folders such as `dt=2024-01-01`."""

    url: str
    name: str
    fingerprint: str
    partitions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    files: tuple[File, ...] = ()

    @property
    def fingerprint(self) -> str:
        return xxhash.xxh3_64_hexdigest(
            repr([(f.fingerprint, f.partitions) for f in self.files]).encode()
        )

    @property
    def name(self) -> str:
        first = "/".join(PurePosixPath(self.files[0].name).parts[-2:]).lstrip("/")
        return first + (f" and {len(self.files) - 1} more" if len(self.files) > 1 else "")


def _fingerprint(filesystem: fsspec.AbstractFileSystem, path: str) -> str:
    """Hash a file's content. For a large file, hash its head with its size and times of change."""
    info, digest = filesystem.info(path), xxhash.xxh3_64()
    large = info["size"] > _HASHED_WHOLE
    with filesystem.open(path, "rb") as file:
        while block := file.read(2**22):
            digest.update(block)
            if large:
                marks = ("size", "mtime", "created", "ino", "ETag", "etag", "updated")
                digest.update(repr([info.get(mark) for mark in marks]).encode())
                break
    return digest.hexdigest()


def describe(url: str, name: str, partitions: dict[str, str] | None = None) -> File:
    return File(url, name, _fingerprint(*storage.locate(url)), partitions or {})


def _download(url: str, folder: str) -> File:
    """Fetch once, so that the URL's credentials go no further than this function."""
    copy = f"{folder}/{os.urandom(8).hex()}/{PurePosixPath(urlsplit(url).path).name or 'table'}"
    filesystem, path = storage.locate(copy)
    try:
        web = fsspec.filesystem("http", client_kwargs={"trust_env": True})
        with web.open(url, block_size=0) as remote, filesystem.open(path, "wb") as local:
            while block := remote.read(2**22):
                local.write(block)
    except Exception as error:  # aiohttp's errors share no base with OSError.
        cause = type(error.__cause__ or error).__name__
        raise UserError(f"{url} cannot be fetched ({cause}). Check the address.") from None
    return describe(copy, redact(url))


def _natural(path: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path))]


def _expand(given: str) -> Iterator[File]:
    given = os.path.expanduser(given)
    filesystem, root = storage.locate(given)
    prefix = "" if storage.is_local(given) else given[: given.find(root.rstrip("/"))]
    if filesystem.isfile(root):
        yield describe(prefix + root, redact(given))
        return
    matches = [root] if filesystem.isdir(root) else filesystem.glob(root)
    base = (
        root.rstrip("/") if matches == [root] else re.split(r"[*?\[]", root)[0].rpartition("/")[0]
    )
    for path in sorted({p for match in matches for p in filesystem.find(match)}, key=_natural):
        *folders, name = path.removeprefix(base).strip("/").split("/")
        hidden = any(p.startswith(("_", ".", "~$")) and "=" not in p for p in (*folders, name))
        if not hidden and not name.lower().endswith(_NOT_DATA):
            pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
            partitions = {
                unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
                for key, value in pairs
            }
            yield describe(prefix + path, redact(prefix + path), partitions)


def find_source(paths: Sequence[str], downloads: str) -> Source:
    files: list[File] = []
    for given in paths:
        try:
            on_the_web = given.startswith(("http://", "https://"))
            found = [_download(given, downloads)] if on_the_web else list(_expand(given))
        except OSError as error:
            raise UserError(f"{given} cannot be read: {error.strerror or error}") from None
        if not found:
            raise UserError(f"{given}: no such file, and no data file matches. Check the path.")
        files += found
    return Source(tuple(files))
