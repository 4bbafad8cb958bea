"""Calibrated probabilities from a table with a yes/no outcome."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensemble_pipeline.errors import Refused, UserError

if TYPE_CHECKING:
    from ensemble_pipeline.estimator import EnsembleClassifier
    from ensemble_pipeline.functions import compare, evaluate, promote, rollback, update
    from ensemble_pipeline.model.ensemble import Ensemble

__all__ = [
    "EnsembleClassifier", "Refused", "UserError",
    "compare", "evaluate", "load", "promote", "rollback", "update",
]  # fmt: skip


def load(folder: str | PathLike[str]) -> Ensemble:
    """Open the model in a folder that `ensemble train --out` wrote, or at an MLflow URI."""
    from ensemble_pipeline.model.saving import is_uri, load_model

    if not is_uri(str(folder)):
        return load_model(folder)
    from ensemble_pipeline.tracking.models import open_model

    return open_model(str(folder), Path.cwd()).model


def __getattr__(name: str) -> Any:
    """These import Kedro, which scoring does without."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "estimator" if name == "EnsembleClassifier" else "functions"
    return getattr(import_module(f"{__name__}.{module}"), name)
