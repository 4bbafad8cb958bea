"""Kedro's configuration, with the product's parameters checked and put into typed groups."""

import difflib
import re
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click
import psutil
from kedro.config import OmegaConfigLoader
from kedro.framework.context import KedroContext
from kedro.framework.project import pipelines
from kedro.pipeline import Node
from omegaconf import OmegaConf

from ensemble_pipeline.catalog.current import ProjectCatalog
from ensemble_pipeline.catalog.entries import from_folder, run_values
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.parameters import (
    GROUPS,
    SETTABLE,
    TABLE_OPTIONS,
    Options,
    Parameters,
    is_recipe_key,
    parse_parameters,
)
from ensemble_pipeline.project.datasets import FilesDataset
from ensemble_pipeline.simulate.samples import sample_setting

_NEAR = 0.8


def from_the_command_line() -> bool:
    return click.get_current_context(silent=True) is not None


def _registered_nodes() -> set[Node]:
    return {node for pipeline in pipelines.values() for node in pipeline.nodes}


def _is_ours(key: str) -> bool:
    return key in SETTABLE or is_recipe_key(key)


def _refuse_misspelt(keys: Iterable[str]) -> None:
    """A parameter that is nearly one of ours is the user's own only if some node reads it."""
    inputs = {name for node in _registered_nodes() for name in node.inputs}
    read = {name.removeprefix("params:").partition(".")[0] for name in inputs if ":" in name}
    for key in keys:
        first = key.partition(".")[0]
        if first in GROUPS:
            raise UserError(
                f"{key}: the product makes this parameter from the others. Rename yours."
            )
        near = difflib.get_close_matches(first.lower(), SETTABLE, n=1, cutoff=_NEAR)
        if near and first not in read and "parameters" not in inputs:
            raise UserError(f"{key}: there is no such setting. Did you mean {quote(near[0])}?")


def _as_map(validation: Any) -> dict[str, Any]:
    return dict(validation) if isinstance(validation, Mapping) else {"data": validation}


def _cost_as_typed() -> str | None:
    """Kedro reads `--params` as YAML, in which 1:5 is 65."""
    found = re.search(r"\bcost=([0-9.]+:[0-9.]+)", " ".join(sys.argv))
    return found[1] if found else None


def _is_files(entry: Any) -> bool:
    return isinstance(entry, dict) and str(entry.get("type")).endswith(FilesDataset.__name__)


def _refuse_two_sources(entries: Mapping[str, Any], options: Options) -> None:
    for table, option in TABLE_OPTIONS.items():
        if not all(
            repr(file)[1:-1] in repr(entries.get(table)) for file in getattr(options, option)
        ):
            raise UserError(
                f"the parameter `{option}` names files, and the catalog has another {table}. "
                "Remove one of them."
            )


class ProjectConfigLoader(OmegaConfigLoader):
    """A user's own parameters and catalog entries pass through as they are."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.project_path = Path.cwd()
        self._started = psutil.Process().create_time() if from_the_command_line() else time.time()

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key == "parameters":
            ours, others = self._parameters()
            return others | ours.for_nodes()
        return self._catalog() if key == "catalog" else super().__getitem__(key)

    def _written_validation(self) -> Any:
        """Kedro's merging would let a map in `--params` wipe out a file's name, and the reverse."""
        runtime = self.runtime_params
        self.runtime_params = {key: runtime[key] for key in runtime if key != "validation"}
        try:
            return super().__getitem__("parameters").get("validation")
        finally:
            self.runtime_params = runtime

    def _parameters(self) -> tuple[Parameters, dict[str, Any]]:
        """The product's parameters, and the user's own."""
        given = super().__getitem__("parameters")
        others = {key: value for key, value in given.items() if not _is_ours(str(key))}
        _refuse_misspelt(map(str, others))
        # `--params` gives nested keys, which must come later than dotted ones in a file.
        dotted_first = sorted(given.keys() - others.keys(), key=lambda key: ("." not in key, key))
        ours = {key: given[key] for key in dotted_first}
        if "validation" in self.runtime_params:
            ours["validation"] = _as_map(self._written_validation()) | _as_map(given["validation"])
        if isinstance(self.runtime_params.get("cost"), int | float):
            ours["cost"] = _cost_as_typed() or ours["cost"]
        if ours.get("label") is None:
            ours["label"] = sample_setting("label", str(ours.get("recipe")))
        return parse_parameters(ours, self.project_path), others

    def _catalog(self) -> dict[str, Any]:
        options = self._parameters()[0].options
        values = run_values(options, self.project_path, self._started, lasting=True)
        OmegaConf.register_new_resolver("run", lambda name: values[name], replace=True)
        entries = super().__getitem__("catalog")
        _refuse_two_sources(entries, options)
        self._fill_tables(entries, options.recipe)
        return entries

    def _fill_tables(self, entries: dict[str, Any], recipe: str) -> None:
        """A table that names no files is a node's output if some node makes it.

        If there is no training table at all, the recipe's simulated sample stands in.
        """
        made = {name for node in _registered_nodes() for name in node.outputs}
        unnamed = {
            name
            for name in TABLE_OPTIONS
            if _is_files(entries.get(name)) and not entries[name].get("files")
        }
        for name in unnamed & made:
            entries[name] = {"type": "MemoryDataset", "copy_mode": "assign"}
        if "train_table" in unnamed - made:
            for name in unnamed - made - {"validation_table"}:
                side = "train" if name == "train_table" else "test"
                entries[name]["files"] = sample_setting(side, recipe)
        for entry in filter(_is_files, entries.values()):
            files = FilesDataset(entry.get("files")).files
            entry["files"] = [from_folder(self.project_path, file) for file in files]


class ProjectContext(KedroContext):
    """Lets paths count from the project's folder, and gives the project's catalog outside a run."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if isinstance(self.config_loader, ProjectConfigLoader):
            self.config_loader.project_path = self.project_path

    @property
    def catalog(self) -> Any:
        return self._get_catalog(ProjectCatalog)
