"""Find the distinct values of the columns by which structures split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.schema.amounts import parse_number
from ensemble_pipeline.schema.hashing import EMPTY, Vocabulary, number_keys
from ensemble_pipeline.schema.spelling import tidy
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.axes import Axis
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.table.usable import usable_in

_MOST_COUNTED = 20 * limits.SPLIT_VALUES
_ROWS_AT_ONCE = 2**17


@stored_as("NamedAxis")
@dataclass(frozen=True)
class NamedAxis:
    """An axis, with its column and the values as they were typed."""

    axis: Axis
    column: str
    names: tuple[str, ...]


def _distinct(
    labelled: LabelledTable, features: Sequence[int], blocks: Sequence[Block]
) -> list[dict[int, str]]:
    feature_set = labelled.feature_set
    found: list[dict[int, str]] = [{} for _ in features]
    wanted = {feature_set.features[j].columns[0] for j in features}
    columns = tuple(column for column in feature_set.schema.columns if column.name in wanted)
    schema = replace(feature_set.schema, columns=columns, texts=())
    for sheet in usable_in(labelled.table, feature_set.schema, blocks, wanted):
        sheet = replace(sheet, columns={name: sheet.cells(name) for name in wanted})
        numbers = schema.frame(sheet).numbers
        for names, j in zip(found, features, strict=True):
            if len(names) > _MOST_COUNTED:
                continue
            if feature_set.is_number(j):
                values = np.unique(numbers[schema.numbers.index(feature_set.features[j])])
                keys, texts = number_keys(values), [f"{value:.15g}" for value in values]
            else:
                column = schema[feature_set.features[j].name]
                cells = column.texts(sheet.cells(column.name)).unique()
                keys = column.keys.keys(cells)
                texts = [(text or "").strip() for text in cells.to_pylist()]
            names.update(zip(keys.tolist(), texts, strict=True))
    return found


def _order(entry: tuple[int, str]) -> tuple[int, float, str]:
    """Numbers by size, then text, then the empty value."""
    key, text = entry
    if key == EMPTY:
        return 2, 0, ""
    number = parse_number(tidy(text))
    if number is None or np.isnan(number):
        return 1, 0, text
    return 0, number, text


def _named_axis(feature: int, column: str, names: dict[int, str]) -> NamedAxis:
    if len(names) > limits.SPLIT_VALUES:
        count = f"at least {len(names):,}" if len(names) > _MOST_COUNTED else f"{len(names):,}"
        raise UserError(
            f"structure: {quote(column)} has {count} distinct values, which would make too many "
            f"chunks; the limit is {limits.SPLIT_VALUES:,}. Split by a coarser column."
        )
    ordered = sorted(names.items(), key=_order)
    axis = Axis(feature, Vocabulary(np.array([key for key, _ in ordered], np.uint64)))
    return NamedAxis(axis, column, tuple(text if key else "(empty)" for key, text in ordered))


def _axes(
    runner: Runner, _: str, labelled: LabelledTable, features: Sequence[int]
) -> dict[int, NamedAxis]:
    blocks = labelled.table.blocks(0, labelled.training_rows, _ROWS_AT_ONCE)
    tasks = share_out(blocks, 2 * runner.workers)
    found = runner.map(partial(_distinct, labelled, features), tasks)
    axes = {}
    for j, by_task in zip(features, zip(*found, strict=True), strict=True):
        names = {key: text for own in by_task for key, text in own.items()}
        axes[j] = _named_axis(j, labelled.feature_set.features[j].columns[0], names)
    return axes


def find_axes(
    engine: Engine, labelled: LabelledTable, features: Sequence[int]
) -> dict[int, NamedAxis]:
    return engine.cached(_axes, labelled, features) if features else {}
