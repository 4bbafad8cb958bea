"""The output folder: claimed by one run at a time, and changed only by whole files."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.model.saving import IN_MODEL_FOLDER
from ensemble_pipeline.reading import storage
from ensemble_pipeline.reading.sources import Source

OUTPUTS = ("model", "leaderboard.csv", "recipe.yml", "out_of_fold.parquet", "report.html")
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


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """The lock dies with its process, so a killed run leaves the folder free."""
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise UserError(f"--out {folder} is a file, or lies under one. Name a folder.")
    existed, path = folder.exists(), folder / ".ensemble-lock"
    lock = FileLock(path, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"another run is writing to {folder}. Wait for it, or name another --out."
        ) from None
    try:
        yield
    finally:
        if sys.platform != "win32":
            path.unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            if not existed:
                folder.rmdir()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    draft = folder / ".ensemble-draft"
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
