"""The commands for a trained model, as Python functions. Keywords are the command's options.

A model is an output folder or an MLflow URI. Rows are a file, a list of files, or a pandas or Spark
DataFrame. A mistake raises `UserError`, and a gate that says no raises `Refused`.
"""

import os
import warnings
from pathlib import Path
from typing import Any

from ensemble_pipeline.catalog.tables import GivenTable
from ensemble_pipeline.launch import launch
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.operations import measuring, promoting
from ensemble_pipeline.operations.measuring import Figures
from ensemble_pipeline.parameters import Invocation, parse_options
from ensemble_pipeline.project.quiet import quiet
from ensemble_pipeline.report.terminal import Terminal

Name = str | os.PathLike[str]


def _table(rows: Any) -> GivenTable:
    names = [rows] if isinstance(rows, str | os.PathLike) else rows
    return list(map(os.fspath, names)) if isinstance(names, list | tuple) else rows


def _as_text(options: dict[str, Any]) -> dict[str, Any]:
    return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}


def _invocation(json: Name | None = None, **options: Any) -> Invocation:
    given = _as_text({"json_file": json, **options})
    return Invocation(options=parse_options(given), folder=Path.cwd())


def update(model: Name, rows: Any, out: Name, *, test: Any = None, **options: Any) -> Ensemble:
    """Continue a model on new rows, and return the one that is written to `out`."""
    given, frames = _as_text({"model": model, "out": out, **options}), {}
    for name, own in (("train", _table(rows)), ("test", _table(test))):
        if own is None or isinstance(own, list):
            given[name] = own
        else:
            frames[f"{name}_table"] = own
    for text in launch("update", given, frames, silent=True)[1]:
        warnings.warn(text, stacklevel=2)
    return load_model(out)


def evaluate(model: Name, rows: Any, **options: Any) -> Figures:
    """Measure a model on labelled rows. Returns what `--json` writes."""
    with quiet:
        invocation = _invocation(model=model, **options)
        return measuring.evaluate(invocation, _table(rows), Terminal(quiet=True))


def compare(first: Name, second: Name, rows: Any, **options: Any) -> Figures:
    """Returns what `--json` writes, where `better` says whether the first model is, beyond chance."""
    with quiet:
        invocation = _invocation(model=first, against=second, **options)
        return measuring.compare(invocation, _table(rows), Terminal(quiet=True))


def promote(model: Name, alias: str, *, if_better: Any = None, **options: Any) -> str:
    """Move NAME@ALIAS to a model, and return its version."""
    with quiet:
        invocation = _invocation(model=model, alias=alias, **options)
        return promoting.promote(invocation, _table(if_better), Terminal(quiet=True))


def rollback(alias: str, *, reason: str | None = None) -> str:
    """Undo the last promotion of NAME@ALIAS, and return the version that it is then on."""
    with quiet:
        return promoting.rollback(_invocation(alias=alias, reason=reason), Terminal(quiet=True))
