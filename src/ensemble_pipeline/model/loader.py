"""MLflow's entry point, copied into every model's `code/` folder as `ensemble_loader.py`."""

import importlib
import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(data_path: str) -> Any:
    shipped = Path(data_path).resolve().parents[1] / "code" / "shipped"
    # Last on the path: an installed ensemble-pipeline reads this model too, and is not shadowed.
    if str(shipped) not in sys.path:
        sys.path.append(str(shipped))
    for plugin in (shipped / "plugins.txt").read_text().split():
        importlib.import_module(plugin)
    return importlib.import_module("ensemble_pipeline.model.serving").load_served(data_path)
