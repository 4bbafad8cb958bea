"""Refuse the files of a Delta Lake, Iceberg or Hudi table, since only its log knows the live ones."""

import re
from collections.abc import Iterable

import fsspec

from ensemble_pipeline.errors import UserError

_LOGS = {
    "delta": re.compile(r"/_delta_log/"),
    "hudi": re.compile(r"/\.hoodie/"),
    "iceberg": re.compile(r"/metadata/[^/]*\.metadata\.json(\.gz)?$"),
}
_NAMES = {"delta": "a Delta Lake", "hudi": "an Apache Hudi", "iceberg": "an Apache Iceberg"}
_DATA_FILES = (".parquet", ".orc", ".avro")


def _refusal(root: str, lake: str) -> UserError:
    return UserError(
        f"{root} is {_NAMES[lake]} table, whose files also hold deleted and replaced rows. "
        f'Write its live rows to another folder, as with spark.read.format("{lake}").load(TABLE)'
        ".write.parquet(FOLDER), or name it as a Spark dataset in Kedro's catalog."
    )


def folders_above(paths: Iterable[str]) -> set[str]:
    """The folders that could be the root of a table with these files."""
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0] if path.endswith(_DATA_FILES) else ""
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def check_listing(paths: Iterable[str]) -> None:
    """Refuse files among which is a table's log."""
    for path in paths:
        for lake, log in _LOGS.items():
            if found := log.search(path):
                raise _refusal(path[: found.start()], lake)


def check_folder(filesystem: fsspec.AbstractFileSystem, folder: str) -> None:
    """Refuse a folder that holds a table's log, or that holds the data beside Iceberg's."""
    for lake, log in (("delta", "_delta_log"), ("hudi", ".hoodie")):
        if filesystem.isdir(f"{folder}/{log}"):
            raise _refusal(folder, lake)
    parent, _, name = folder.rpartition("/")
    if name == "data" and filesystem.isdir(f"{parent}/metadata"):
        check_listing(filesystem.find(f"{parent}/metadata", maxdepth=1))
