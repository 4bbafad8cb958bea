"""Calibrated probabilities from a table with a yes/no outcome."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from ensemble_pipeline.errors import UserError

if TYPE_CHECKING:
    from ensemble_pipeline.estimator import EnsembleClassifier
    from ensemble_pipeline.model.ensemble import Ensemble

__all__ = ["EnsembleClassifier", "UserError", "load"]


def load(folder: str | PathLike[str]) -> Ensemble:
    """Open the model in a folder that `ensemble train --out` wrote."""
    from ensemble_pipeline.model.saving import load_model

    return load_model(folder)


def __getattr__(name: str) -> Any:
    if name == "EnsembleClassifier":
        from ensemble_pipeline.estimator import EnsembleClassifier

        return EnsembleClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
