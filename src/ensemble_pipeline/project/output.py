"""The output folder: claimed by one run at a time, and changed only by whole files."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import fingerprint
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER
from ensemble_pipeline.reading.sources import Source

OUTPUTS = ("model", "leaderboard.csv", "recipe.yml", "out_of_fold.parquet", "report.html")
# The one folder, in any of the user's, where the product writes and deletes as it likes.
PRIVATE = ".ensemble-work"


def check_output(folder: Path, sources: Iterable[Source]) -> None:
    """What stands under an output's name is replaced only if an earlier run put it there."""
    inputs = {
        Path(f.url).resolve() for source in sources for f in source.files if storage.is_local(f.url)
    }
    for name in OUTPUTS:
        if any(path.is_relative_to((folder / name).resolve()) for path in inputs):
            raise UserError(
                f"--out {folder}: its {name} is an input of this run. Name another folder."
            )
    taken = [name for name in OUTPUTS if (folder / name).exists() or (folder / name).is_symlink()]
    if taken and not (folder / "model" / IN_MODEL_FOLDER).is_file():
        raise UserError(
            f"--out {folder} holds {listing(taken)}, which no run wrote. Name another folder."
        )


@dataclass
class Claim:
    """A run's hold on a folder, in which `private` is its own.

    `identity` is shared only with earlier runs that left `private` behind, which must have ended.
    Host names and paths repeat from one container to the next, so it is random.
    `keep` says whether `private` outlasts the claim. It starts true if an earlier run left it.
    """

    private: Path
    identity: str
    keep: bool


def _take_over(private: Path) -> Claim:
    file = private / "identity"
    left = file.read_text() if file.exists() else ""
    if not left:
        storage.write_bytes(str(file), os.urandom(16).hex().encode())
    # With the path, so that a copy of a running run's folder is not taken for that folder.
    return Claim(private, fingerprint(file.read_text(), str(private)), keep=bool(left))


def _empty(private: Path, *, but: Path) -> None:
    for path in private.iterdir():
        if path != but:
            storage.remove(str(path))


@contextmanager
def claim(folder: Path) -> Iterator[Claim]:
    """The lock dies with its process, so a killed run leaves the folder free."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise UserError(f"--out {folder} is a file, or lies under one. Name a folder.")
    existed, private = folder.exists(), folder.resolve() / PRIVATE
    lock_file = private / "lock"
    lock = FileLock(lock_file, timeout=0)
    try:
        private.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"another run is writing to {folder}. Wait for it, or name another --out."
        ) from None
    claimed = None
    try:
        claimed = _take_over(private)
        yield claimed
    finally:
        with suppress(OSError):  # Cancelled tasks may still be writing there.
            if claimed and not claimed.keep:
                _empty(private, but=lock_file)
        if sys.platform != "win32":
            lock_file.unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            private.rmdir()
            if not existed:
                folder.rmdir()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    draft = folder / PRIVATE / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish(draft: Path, folder: Path) -> None:
    """Nothing is written from here on, only renamed.

    All that a model has learned lies in one file, which is replaced last, so the folder holds
    either the old model or the new one at every moment.
    """
    if not (folder / "model").exists():
        (draft / "model").rename(folder / "model")
    else:
        files = (
            path.relative_to(draft / "model")
            for path in (draft / "model").rglob("*")
            if path.is_file()
        )
        for path in sorted(files, key=lambda path: path == IN_MODEL_FOLDER):
            (folder / "model" / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / "model" / path).replace(folder / "model" / path)
    for name in OUTPUTS[1:]:
        (draft / name).replace(folder / name)
