"""Derive features, split the rows into folds, and rank the features within each fold."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ensemble_pipeline.execution.cache import attempt
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.features.derived import DERIVE, derive
from ensemble_pipeline.features.monotone import Direction, constrained
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.transform import Step
from ensemble_pipeline.recipes.validation import ValidationRequest
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.table.parts import Table, read_parquet, write_parquet
from ensemble_pipeline.table.usable import tally_usable
from ensemble_pipeline.training import describing
from ensemble_pipeline.training.describing import Leaks, SampledRows
from ensemble_pipeline.training.fold_features import Screening, screen
from ensemble_pipeline.validation import folds
from ensemble_pipeline.validation.folds import Split

Transforms = dict[str, dict[str, Any] | None]
# A fitted transform under its name. It is empty if the recipe does without that transform.
Steps = dict[str, Step]


def sample_rows(engine: Engine, training: Table, validation: Table, schema: Schema) -> SampledRows:
    """Draw the training rows on which transforms and summaries are fitted: all, unless they are many."""
    return engine.cached(describing.sample, training.followed_by(validation), len(training), schema)


def _fit_transform(
    name: str, engine: Engine, sample: SampledRows, schema: Schema, transforms: Transforms
) -> Steps:
    if (settings := transforms.get(name)) is None:
        return {}
    return {name: engine.cached(describing.transform, sample, schema, name, settings)}


def count_cards(
    engine: Engine, sample: SampledRows, schema: Schema, transforms: Transforms
) -> Steps:
    """Find the frequent values of each list, such as the cards in a hand, and count each in a row."""
    return _fit_transform("counts", engine, sample, schema, transforms)


def take_differences(
    engine: Engine, sample: SampledRows, schema: Schema, transforms: Transforms
) -> Steps:
    """Find the measurements that two sides share, and subtract one side's from the other's."""
    return _fit_transform("differences", engine, sample, schema, transforms)


def cut_text(engine: Engine, sample: SampledRows, schema: Schema, transforms: Transforms) -> Steps:
    """Cut free text into words, pairs of words and runs of characters, and find how rare each is."""
    return _fit_transform("text", engine, sample, schema, transforms)


def compute_expressions(schema: Schema, written: dict[str, str]) -> Steps:
    """Find the columns that the user's expressions name, to derive a feature by each."""
    return {DERIVE: derive(schema, written)} if written else {}


def transform_node(name: str) -> Callable[..., Steps]:
    def fit_transform(
        engine: Engine, sample: SampledRows, schema: Schema, transforms: Transforms
    ) -> Steps:
        """Fit a plugin's transform, if the recipe uses it."""
        return _fit_transform(name, engine, sample, schema, transforms)

    return fit_transform


def join_features(
    engine: Engine,
    training: Table,
    validation: Table,
    schema: Schema,
    sample: SampledRows,
    transforms: Transforms,
    monotone: dict[str, Direction],
    *all_steps: Steps,
) -> tuple[FeatureSet, LabelledParts, Leaks]:
    """Join the columns and the derived features, summarise each, and look for copies and leaks."""
    fitted = {name: step for steps in all_steps for name, step in steps.items()}
    steps = {name: fitted[name] for name in (*transforms, DERIVE) if name in fitted}
    table = training.followed_by(validation)
    usable_rows = sum(tally_usable(engine, training, schema))
    feature_set, parts, leaks = engine.cached(
        describing.describe, table, len(training), usable_rows, schema, sample, steps
    )
    return constrained(feature_set, monotone), parts, leaks


def tabulate_features(
    engine: Engine, training: Table, feature_set: FeatureSet, sample: SampledRows
) -> pd.DataFrame:
    """Lay the sampled rows' features out by name, for people and for their own nodes."""
    file = attempt(engine.cache.scratch, ".parquet")
    run_one(
        engine.runner,
        lambda: write_parquet(file, describing.features_by_name(training, feature_set, sample)),
    )
    return read_parquet(file).to_pandas()


def split_rows(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    validation: ValidationRequest,
    seed: int,
    time_limit: float | None,
) -> Split:
    """Choose the validation scheme, and with it the rows that each fold trains and is judged on."""
    settings = validation.within(parts.usable_rows, feature_set.width, time_limit)
    return engine.cached(folds.split, parts.read_as(feature_set), settings, seed)


def rank_by_kbest_and_rfe(
    engine: Engine, feature_set: FeatureSet, parts: LabelledParts, split: Split
) -> tuple[Screening, ...]:
    """Rank the features on each fold's training rows, and find codes and pairs among them."""
    return engine.cached(screen, split.of(parts.read_as(feature_set)))
