"""Run the nodes of `train` for one setting. The engine's cache serves all that settings share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from kedro.pipeline import Pipeline

from ensemble_pipeline.errors import located
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.pipelines.sweep.settings import Setting
from ensemble_pipeline.recipes.validation import OVERHEAD, Validation
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.validation.capacity import Capacity
from ensemble_pipeline.validation.folds import Split, split

# The recipe's group `validation` as it was settled, and the folds that it gave.
SharedFolds = tuple[Validation, Split]


class Training:
    """The datasets of one setting, which are made as they are asked for.

    It is planned as a run of its own would be, whose time limit leaves it a share of the sweep's.
    """

    def __init__(
        self, train: Pipeline, setting: Setting, among: int, given: Mapping[str, Any]
    ) -> None:
        self.setting, self._train = setting, train
        parameters = setting.parameters.for_nodes()
        if (limit := parameters["time_limit"]) and limit > OVERHEAD:
            parameters["time_limit"] = OVERHEAD + (limit - OVERHEAD) / among
        self._datasets = {f"params:{name}": own for name, own in parameters.items()} | dict(given)

    def make(self, name: str) -> None:
        if name in self._datasets:
            return
        (node,) = self._train.only_nodes_with_outputs(name).nodes
        inputs = {own: self[own] for own in node.inputs}
        with located(str(self.setting)):
            self._datasets |= node.run(inputs)

    def __getitem__(self, name: str) -> Any:
        self.make(name)
        return self._datasets[name]

    @property
    def labelled(self) -> LabelledTable:
        return self["labelled_parts"].read_as(self["feature_set"])

    def take_folds(self, validation: Validation, folds: Split) -> None:
        recipe = self["params:recipe_settings"].model_copy(update={"validation": validation})
        self._datasets |= {"params:recipe_settings": recipe, "split": folds}

    def take_seconds(self, seconds: float) -> None:
        engine: Engine = self["engine"]
        budget = engine.budget.part(seconds, self["params:time_limit"])
        self._datasets["engine"] = replace(engine, budget=budget)


def _folds_like(training: Training, widest: Training) -> SharedFolds:
    labelled, widest_labelled = training.labelled, widest.labelled
    rows, width = widest_labelled.usable_rows, widest_labelled.feature_set.width
    validation = widest["params:validation"].within(rows, width, widest["params:time_limit"])
    if labelled.key == widest_labelled.key:
        return validation, widest["split"]
    if widest["split"].scheme.large and not Capacity.of(labelled, validation).is_large:
        validation = validation.model_copy(update={"large_cells": rows - 1})
    scheme = widest["split"].scheme
    return validation, training["engine"].cached(split, labelled, validation, scheme.seed, scheme)


def same_folds(trainings: Sequence[Training]) -> tuple[SharedFolds, ...]:
    """A table's width has a say in its folds, so settings of the same rows take those of the widest."""
    widest = {
        own["params:sampling"]: own
        for own in sorted(trainings, key=lambda own: own["feature_set"].width)
    }
    return tuple(_folds_like(own, widest[own["params:sampling"]]) for own in trainings)
