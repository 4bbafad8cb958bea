"""From the columns that must be monotone to what that means for each feature."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.features.derived import DERIVE
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.trends import Trend, times, together
from ensemble_pipeline.schema.column import ORDERED_KINDS
from ensemble_pipeline.schema.names import require_column

Direction = Literal["up", "down"]


def _find(feature_set: FeatureSet, name: str) -> str:
    schema, derived = feature_set.schema, feature_set.steps.get(DERIVE)
    if derived and name in (feature.name for feature in derived.features):
        raise UserError(
            f"--monotone: {quote(name)} is derived. Name the columns that it comes from, "
            "which the model sees too."
        )
    column = schema[require_column(name, schema.names, "--monotone")]
    if column.left_out:
        raise UserError(f"--monotone: {quote(column.name)} is left out ({column.left_out}).")
    if column.kind not in ORDERED_KINDS:
        raise UserError(
            f"--monotone: {quote(column.name)} is read as a {column.kind}, which has no order. "
            "If it holds numbers, pass --number for it."
        )
    return column.name


def _trends(feature_set: FeatureSet, column: str) -> dict[int, Trend]:
    """Of each feature that reads the column. A step may prove those of its own, with `trends`."""
    features, origins = feature_set.features, feature_set.origins
    reading = [j for j, feature in enumerate(features) if column in feature.columns]
    trends: dict[int, Trend] = dict.fromkeys(reading)
    trends[reading[0]] = 1  # The column itself, or a date's days.
    for name, step in feature_set.steps.items():
        if hasattr(step, "trends"):
            own = [j for j, origin in enumerate(origins) if origin == name]
            trends |= zip(own, step.trends(reading[0]), strict=True)
    return trends


def constrained(feature_set: FeatureSet, wanted: Mapping[str, Direction]) -> FeatureSet:
    columns: dict[str, str] = {}
    directions: dict[int, Trend] = {}
    for name, direction in wanted.items():
        column = _find(feature_set, name)
        if columns.setdefault(column, direction) != direction:
            raise UserError(f"--monotone: {quote(column)} is both up and down. Choose one.")
        for j, trend in _trends(feature_set, column).items():
            own = times(trend, 1 if direction == "up" else -1)
            directions[j] = together(directions.get(j, 0), own)
    kept = {j: own or 0 for j, own in directions.items() if own != 0}
    return replace(feature_set, monotone=columns, directions=kept)
