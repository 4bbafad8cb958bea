"""All the features of a table: its columns and what the transforms derive from them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.features.counts import COUNTS
from ensemble_pipeline.features.differences import DIFFERENCES
from ensemble_pipeline.features.profile import (
    CategoryProfile,
    NumberProfile,
    profile_categories,
    profile_numbers,
)
from ensemble_pipeline.features.text import TEXT
from ensemble_pipeline.features.transform import Sample, Step
from ensemble_pipeline.registry import Registry
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.hashing import text_keys
from ensemble_pipeline.schema.names import whole_column
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.tokens import Tokens, starts_of

TRANSFORMS = Registry("transform", COUNTS, DIFFERENCES, TEXT)


def _as_tokens(values: Any) -> Tokens:
    """From a list of texts for each row, in which each counts once every time that it occurs."""
    if isinstance(values, Tokens):
        return values
    lists = pa.array(values, pa.list_(pa.string()))
    starts = starts_of(lists.value_lengths().fill_null(0).to_numpy())
    codes = (text_keys(lists.flatten()) >> np.uint64(32)).astype(np.uint32)
    return Tokens(starts, codes, np.ones(len(codes), np.float32))


def apply_steps(frame: Frame, steps: Mapping[str, Step]) -> Frame:
    numbers, keys, tokens = [frame.numbers], [frame.keys], {}
    for name, step in steps.items():
        values = step.apply(frame)
        if len(values) != len(step.features):
            raise UserError(
                f"the transform {quote(name)} has {len(step.features)} features, "
                f"but its `apply` gave {len(values)}."
            )
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            numbers.append(values)  # As one block, which is quicker for a single row.
            continue
        for feature, own in zip(step.features, values, strict=True):
            if feature.kind == "category":
                keys.append(text_keys(pa.array(own, pa.string()))[None])
                continue
            if feature.kind == "tokens":
                number = sum(map(len, numbers))
                tokens[number] = _as_tokens(own)
                own = tokens[number].counts
            numbers.append(np.asarray(own, np.float64)[None])
    return Frame(_stacked(numbers), _stacked(keys), tokens=tokens)


def _stacked(blocks: list[Any]) -> Any:
    return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]


@stored_as("Space")
@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features of a table, with a profile of each.

    They are numbered: the stored numbers, the derived ones, the stored categories, the derived ones.
    A feature of tokens is among the numbers, as their count. `token_counts` has, under its number,
    how many tokens a row has on average.

    `monotone` has the constrained columns, each `up` or `down`. `directions` has the features that
    move with them: 1 or -1 for the way in which the logit may follow, or 0 if it must not at all.
    """

    schema: Schema
    steps: dict[str, Step]
    numbers: tuple[NumberProfile, ...]
    categories: tuple[CategoryProfile, ...]
    sampled_rows: int
    token_counts: dict[int, int] = field(default_factory=dict)
    monotone: dict[str, str] = field(default_factory=dict)
    directions: dict[int, int] = field(default_factory=dict)

    @cached_property
    def _with_origins(self) -> list[tuple[Feature, str]]:
        pairs = [(feature, "") for feature in (*self.schema.numbers, *self.schema.categories)]
        pairs += [(own, name) for name, step in self.steps.items() for own in step.features]
        return sorted(pairs, key=lambda pair: pair[0].kind == "category")

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for feature, _ in self._with_origins)

    @cached_property
    def origins(self) -> tuple[str, ...]:
        """The transform that made each feature; empty for a column."""
        return tuple(origin for _, origin in self._with_origins)

    @cached_property
    def profiles(self) -> tuple[NumberProfile | CategoryProfile, ...]:
        return (*self.numbers, *self.categories)

    @cached_property
    def features_by_column(self) -> dict[str, list[int]]:
        """The features that each column makes on its own. All that comes from a list is one column."""
        features = defaultdict(list)
        for j, feature in enumerate(self.features):
            columns = {whole_column(name) for name in feature.columns}
            if len(columns) == 1:
                features[columns.pop()].append(j)
        return dict(features)

    @property
    def width(self) -> int:
        """The cells that a row takes in memory."""
        return len(self.features) + sum(self.token_counts.values())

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
        return apply_steps(frame, self.steps)

    def derived_categories(self, frame: Frame) -> Iterator[pa.Array]:
        """The text of each derived category, from the schema's frame."""
        for step in self.steps.values():
            for feature, values in zip(step.features, step.apply(frame), strict=True):
                if feature.kind == "category":
                    yield pa.array(values, pa.string())


def with_wanted_texts(schema: Schema, transforms: Mapping[str, Mapping[str, Any] | None]) -> Schema:
    """The schema that also reads the text that a recipe's transforms ask for."""
    widened = schema
    for name, settings in transforms.items():
        transform = TRANSFORMS[name]
        if transform.texts and settings is not None:
            with located(f"transforms.{name}"):
                widened = widened.with_texts(
                    transform.texts(schema, transform.settings(**settings))
                )
    return widened


def fit_step(sample: Sample, transform: str, settings: Mapping[str, Any]) -> Step:
    return TRANSFORMS[transform].fit(sample, TRANSFORMS[transform].settings(**settings))


def fit_feature_set(sample: Sample, fitted: Mapping[str, Step]) -> FeatureSet:
    steps = {name: step for name, step in fitted.items() if step.features}
    frame = apply_steps(sample.frame, steps)
    return FeatureSet(
        sample.schema,
        steps,
        numbers=tuple(map(profile_numbers, frame.numbers)),
        categories=tuple(map(profile_categories, frame.keys)),
        sampled_rows=len(frame),
        token_counts={j: math.ceil(own.counts.mean()) for j, own in frame.tokens.items()},
    )
