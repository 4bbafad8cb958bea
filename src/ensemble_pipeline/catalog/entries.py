"""The values that conf/base/catalog.yml takes from a run's parameters, as `${run:NAME}`."""

import os
from pathlib import Path
from typing import Any

from ensemble_pipeline.catalog.output import PRIVATE
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution import storage
from ensemble_pipeline.parameters import TABLE_OPTIONS, Options


def from_folder(folder: Path, url: str) -> str:
    """A path that counts from this folder. A URL stays as it is."""
    return url if "://" in url else os.path.join(folder, os.path.expanduser(url))


def run_values(options: Options, folder: Path, started: float, *, lasting: bool) -> dict[str, Any]:
    """Paths count from `folder`.

    `private` is where datasets are saved. If they are `lasting`, it lies in a local work folder and
    serves any output folder. Otherwise it lies in the output folder, and a work folder is `shared`
    storage for the tasks, which other machines' runs may be using too.
    """
    if "://" in options.out:
        raise UserError(f"--out {options.out} is a URL. Name a folder on this machine.")
    out = storage.absolute(from_folder(folder, options.out))
    work = storage.absolute(from_folder(folder, options.work)) if options.work else out
    home = work if lasting and storage.is_local(work) else out
    return {
        "out": out,
        "private": Path(home, PRIVATE),  # As text, braces in it would be taken for a pattern.
        "shared": None if work == home else work,
        "predictions": from_folder(folder, options.predictions),
        "folder": folder,
        "model": options.model,
        "master": options.master,
        "time_limit": options.time_limit,
        "started": started,
        **{option: list(getattr(options, option)) for option in TABLE_OPTIONS.values()},
    }
