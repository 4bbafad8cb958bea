"""The output folder: claimed by one run at a time, and changed only by whole files."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER

DOCUMENTS = ("leaderboard.csv", "recipe.yml", "out_of_fold.parquet", "report.html")
SWEEP_DOCUMENTS = ("sweep.csv", "sweep.svg")
# The one folder, in any of the user's, where the product writes and deletes as it likes.
PRIVATE = ".ensemble-work"
_IDENTITY = "identity"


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


def identity_of(private: Path) -> str:
    """With the path, so that a copy of a running run's folder is not taken for that folder."""
    file = private / _IDENTITY
    if not file.exists():
        storage.write_bytes(str(file), os.urandom(16).hex().encode())
    return fingerprint(file.read_text(), str(private))


def _take_over(private: Path) -> Claim:
    was_left = (private / _IDENTITY).exists()
    return Claim(private, identity_of(private), keep=was_left)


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


def drafts_in(folder: Path) -> Path:
    return folder / PRIVATE / "drafts"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder, from which files can be renamed into this one."""
    drafts = drafts_in(folder)
    drafts.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=drafts, ignore_cleanup_errors=True) as own:
            yield Path(own)
    finally:
        with suppress(OSError):  # They stay if anything else is in them.
            drafts.rmdir()
            drafts.parent.rmdir()


def move_model(draft: Path, place: Path) -> None:
    """All that a model has learned lies in one file, which is replaced last.

    So the place holds either the old model or the new one at every moment.
    """
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(place)
        return
    files = (path.relative_to(draft) for path in draft.rglob("*") if path.is_file())
    for path in sorted(files, key=lambda path: path == IN_MODEL_FOLDER):
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        (draft / path).replace(place / path)
