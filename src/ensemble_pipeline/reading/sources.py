"""From the files, folders, globs and URLs that a user names to a list of files."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TypeVar
from urllib.parse import unquote

import xxhash

from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.storage import Stamp, stamp_of
from ensemble_pipeline.reading import lakes
from ensemble_pipeline.reading.download import download
from ensemble_pipeline.reading.fingerprints import content_of, fingerprint_of

_NOT_DATA = (".md", ".crc", ".html", ".pdf", ".png", ".py", ".ipynb", ".yml", ".yaml")
_MARKER = re.compile(r"_(SUCCESS|temporary|(common_)?metadata|(started|committed)_\w+)")
_REQUESTS_AT_ONCE = 16

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class File:
    """One file of a table.

    `name` is safe to show. `partitions` come from folders such as `dt=2024-01-01`. A file that the
    run wrote for itself cannot change, and needs no `stamp`. Files of equal contents are equal.
    """

    url: str = field(compare=False)
    name: str = field(compare=False)
    fingerprint: str
    partitions: dict[str, str] = field(default_factory=dict)
    stamp: Stamp | None = field(default=None, compare=False)

    @property
    def size(self) -> int | None:
        return self.stamp.size if self.stamp else None

    @property
    def content(self) -> str:
        return content_of(self.url, self.fingerprint, self.stamp)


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


@dataclass(frozen=True)
class _Listing:
    """The `paths` that one name stands for, all in the folder `base`. With `prefix` they are URLs."""

    given: str
    prefix: str
    base: str
    paths: list[str]
    is_file: bool = False


def describe(url: str, name: str, partitions: dict[str, str] | None = None) -> File:
    stamp = stamp_of(url)
    return File(url, name, fingerprint_of(url, stamp), partitions or {}, stamp)


@contextmanager
def _reading(given: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{given} cannot be read: {error.strerror or error}") from None


def _ask_each(question: Callable[[str], _Answer], paths: list[str], prefix: str) -> list[_Answer]:
    """A store takes long to answer, so it gets several requests at once."""
    if not prefix:
        return [question(path) for path in paths]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(question, paths))


def _natural(path: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path))]


def _is_data(relative_path: str) -> bool:
    parts = relative_path.strip("/").split("/")
    hidden = any(part.startswith(("_", ".", "~$")) and "=" not in part for part in parts)
    return not hidden and not parts[-1].lower().endswith(_NOT_DATA)


def _list(given: str) -> _Listing:
    given = os.path.expanduser(given)
    filesystem, root = storage.locate(given)
    prefix = "" if storage.is_local(given) else given[: given.rfind(root.rstrip("/"))]
    if filesystem.isfile(root):
        return _Listing(given, prefix, root.rpartition("/")[0], [root], is_file=True)
    if filesystem.isdir(root):
        base, found = root.rstrip("/"), set(filesystem.find(root))
    else:
        base, found = re.split(r"[*?\[]", root)[0].rpartition("/")[0], set()
        for match, info in filesystem.glob(root, detail=True).items():
            found.update([match] if info["type"] == "file" else filesystem.find(match))
    lakes.check_listing(found)
    paths = sorted((path for path in found if _is_data(path.removeprefix(base))), key=_natural)
    if not paths:
        raise UserError(f"{given}: no such file, and no data file matches. Check the path.")
    return _Listing(given, prefix, base, paths)


def _check_no_lake(listing: _Listing, checked: set[str]) -> None:
    """A glob, a subfolder or a single file may lie in a table whose log was not listed."""
    filesystem, _ = storage.locate(listing.given)
    folders = {listing.prefix + folder for folder in lakes.folders_above(listing.paths)} - checked
    checked.update(folders)
    paths = sorted(folder.removeprefix(listing.prefix) for folder in folders)
    _ask_each(lambda folder: lakes.check_folder(filesystem, folder), paths, listing.prefix)


def _depth_of_table(listings: Sequence[_Listing]) -> int:
    """How deep the folder lies that holds all the files and is not itself a partition."""
    common = []
    for folders in zip(*(listing.base.split("/") for listing in listings), strict=False):
        if len(set(folders)) > 1:
            break
        common.append(folders[0])
    while common and "=" in common[-1]:
        common.pop()
    return len(common)


def _partitions(path: str, depth: int) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in path.split("/")[depth:-1] if "=" in folder)
    return {
        unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for key, value in pairs
    }


def _describe_all(listing: _Listing, depth: int) -> list[File]:
    def one(path: str) -> File:
        url = listing.prefix + path
        name = redact(listing.given if listing.is_file else url)
        return describe(url, name, _partitions(path, depth))

    return _ask_each(one, listing.paths, listing.prefix)


def _on_the_web(given: str) -> bool:
    return given.startswith(("http://", "https://"))


def find_source(paths: Sequence[str], downloads: str) -> Source:
    # A shell that expands `log/*` also names the markers that Spark leaves there.
    paths = [p for p in paths if not _MARKER.fullmatch(PurePosixPath(p).name)] or paths
    listings: dict[str, _Listing] = {}
    checked: set[str] = set()
    for given in paths:
        if not _on_the_web(given):
            with _reading(given):
                listings[given] = _list(given)
                _check_no_lake(listings[given], checked)
    depth = _depth_of_table(list(listings.values()))
    files: list[File] = []
    for given in paths:
        with _reading(given):
            if _on_the_web(given):
                files.append(describe(download(given, downloads), redact(given)))
            else:
                files += _describe_all(listings[given], depth)
    return Source(tuple(files))
