"""The user's own modules, which register learners and transforms when they are imported."""

import importlib
import os
import sys
from pathlib import Path

from ensemble_pipeline.errors import UserError

VARIABLE = "ENSEMBLE_PLUGINS"


def import_plugins() -> dict[str, Path]:
    """Import the modules that the environment names. Returns each one's file or package folder."""
    paths = {}
    for name in os.environ.get(VARIABLE, "").replace(",", " ").split():
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise UserError(
                f"{VARIABLE} names {name!r}, which cannot be imported: {error}. "
                "Put it in the working folder or on PYTHONPATH."
            ) from None
        top = Path(str(sys.modules[name.partition(".")[0]].__file__))
        paths[name] = top.parent if top.name == "__init__.py" else top
    return paths
