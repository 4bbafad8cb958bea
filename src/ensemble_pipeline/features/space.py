"""All the features of a table: its columns and what the transforms derive from them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ensemble_pipeline.features.counts import COUNTS
from ensemble_pipeline.features.differences import DIFFERENCES
from ensemble_pipeline.features.profile import (
    CategoryProfile,
    NumberProfile,
    profile_categories,
    profile_numbers,
)
from ensemble_pipeline.features.transform import Sample, Step
from ensemble_pipeline.registry import Registry
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.names import LIST_MARK
from ensemble_pipeline.stored import stored_as

TRANSFORMS = Registry("transform", COUNTS, DIFFERENCES)


def _derive(frame: Frame, steps: Mapping[str, Step]) -> Frame:
    derived = [step.apply(frame) for step in steps.values()]
    return Frame(np.vstack([frame.numbers, *derived]) if derived else frame.numbers, frame.keys)


@stored_as("Space")
@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Features are numbered: first the numbers, stored and then derived, and then the categories."""

    schema: Schema
    steps: dict[str, Step]
    numbers: tuple[NumberProfile, ...]
    categories: tuple[CategoryProfile, ...]
    sampled_rows: int

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        derived = (feature for step in self.steps.values() for feature in step.features)
        return (*self.schema.numbers, *derived, *self.schema.categories)

    @cached_property
    def origins(self) -> tuple[str, ...]:
        """The transform that made each feature; empty for a column."""
        derived = (name for name, step in self.steps.items() for _ in step.features)
        return (*[""] * len(self.schema.numbers), *derived, *[""] * len(self.categories))

    @cached_property
    def profiles(self) -> tuple[NumberProfile | CategoryProfile, ...]:
        return (*self.numbers, *self.categories)

    @cached_property
    def features_by_column(self) -> dict[str, list[int]]:
        """The features that each column makes on its own. All that comes from a list is one column."""
        features = defaultdict(list)
        for j, feature in enumerate(self.features):
            columns = {name.partition(LIST_MARK)[0] for name in feature.columns}
            if len(columns) == 1:
                features[columns.pop()].append(j)
        return dict(features)

    def is_number(self, feature: int) -> bool:
        return feature < len(self.numbers)

    def values(self, frame: Frame, feature: int) -> Any:
        """A view of one feature's numbers or keys."""
        return (
            frame.numbers[feature]
            if self.is_number(feature)
            else frame.keys[feature - len(self.numbers)]
        )

    def derive(self, frame: Frame) -> Frame:
        """From the schema's frame to one of all the features."""
        return _derive(frame, self.steps)


def fit_step(sample: Sample, transform: str, settings: Mapping[str, Any]) -> Step:
    return TRANSFORMS[transform].fit(sample, TRANSFORMS[transform].settings(**settings))


def fit_feature_set(sample: Sample, fitted: Mapping[str, Step]) -> FeatureSet:
    steps = {name: step for name, step in fitted.items() if step.features}
    frame = _derive(sample.frame, steps)
    numbers = tuple(map(profile_numbers, frame.numbers))
    return FeatureSet(
        sample.schema, steps, numbers, tuple(map(profile_categories, frame.keys)), len(frame)
    )
