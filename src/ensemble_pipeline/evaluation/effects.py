"""How the probability moves along a column: its mean over some rows, each given the same value."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys
from ensemble_pipeline.evaluation.scoring import share_model
from ensemble_pipeline.execution.cache import load_shared
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.metrics import sigmoid
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.explain import items_at
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.column import Column
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame, evenly, join_frames
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.names import LIST_MARK, whole_column
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.table.usable import sample_size, usable_sample

_COLUMNS = 6
_LEVELS = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])
_MOST_VALUES = 10
# A rarer category is not named.
_FEWEST_ROWS = 5
_SAMPLED_ROWS = 4000
_SAMPLED_BLOCKS = 12
_AVERAGED_ROWS = 200
_MANY_DECIMALS = re.compile(r"-?[0-9]+\.[0-9]{7,}")

# For each column, some of its values as they were typed, each with the mean probability.
Effects = dict[str, list[tuple[str, float]]]


def _shown_by(schema: Schema, column: str) -> str | None:
    """The column itself or, for a list, its length. Free text has no values to go along."""
    name = next((own for own in (column, column + LIST_MARK) if own in schema.used_names), None)
    if name is None or schema[name].is_text or schema[name].kind in ("text", "list"):
        return None
    return name


def _places(features: Sequence[Feature], column: str) -> list[int]:
    return [j for j, own in enumerate(features) if whole_column(own.columns[0]) == column]


def _along(numbers: Floats) -> Iterator[Integers]:
    """The rows with each value, or with each of some quantiles if the values are many."""
    known = numbers[~np.isnan(numbers)]
    values = np.unique(known)
    if len(values) > _MOST_VALUES:
        quantiles = np.quantile(known, _LEVELS, method="nearest")
        # Where most rows have one value, such as 0, the others get quantiles of their own.
        others = known[known != np.median(known)]
        if len(np.unique(quantiles)) < len(_LEVELS) / 2:
            quantiles = np.r_[quantiles, np.quantile(others, _LEVELS[1::2], method="nearest")]
        values = np.unique(quantiles)
    return (np.flatnonzero(numbers == value) for value in values)


def _commonest(keys: Keys, among: Integers) -> Iterator[Integers]:
    distinct, counts = np.unique(keys[among], return_counts=True)
    for j in np.argsort(-counts, kind="stable")[:_MOST_VALUES]:
        if counts[j] >= _FEWEST_ROWS:
            yield among[keys[among] == distinct[j]]


def _name_of(column: Column, number: float, cell: str) -> str:
    """The cell as it was typed, unless a program's digits would tell a reader little."""
    if column.kind == "presence":
        return "(filled)" if number else "(empty)"
    if column.name.endswith(LIST_MARK):
        return "1 item" if number == 1 else f"{number:g} items"
    if column.kind == "time" and cell.isdigit():
        return str(timedelta(seconds=number))
    return f"{number:.6g}" if column.kind == "number" and _MANY_DECIMALS.fullmatch(cell) else cell


def _values(
    schema: Schema, frame: Frame, name: str, cells: list[str]
) -> list[tuple[str, Integers]]:
    """The values to show, each with the rows that have it. Words among numbers come after those."""
    numbers, keys = np.full(len(frame), np.nan), np.full(len(frame), EMPTY, np.uint64)
    if (name,) in (columns := [own.columns for own in schema.numbers]):
        numbers = frame.numbers[columns.index((name,))]
    if (name,) in (columns := [own.columns for own in schema.categories]):
        keys = frame.keys[columns.index((name,))]
    values = [
        (_name_of(schema[name], numbers[rows[0]], cells[rows[0]]), rows) for rows in _along(numbers)
    ]
    for rows in _commonest(keys, np.flatnonzero(np.isnan(numbers))):
        values.append(("(empty)" if keys[rows[0]] == EMPTY else cells[rows[0]], rows))
    return values


def _mixed(schema: Schema, frame: Frame, rows: Integers, column: str, donors: Integers) -> Frame:
    """These rows, each with all that its donor has in the column."""
    mixed = frame.take(rows)
    for own, whole, features in (
        (mixed.numbers, frame.numbers, schema.numbers),
        (mixed.keys, frame.keys, schema.categories),
    ):
        places = _places(features, column)
        own[places] = whole[places][:, donors]

    def source(name: str) -> Integers:
        return donors if whole_column(name) == column else rows

    lists, kept = zip(schema.lists, frame.lists, strict=True), np.ones(len(rows), bool)
    return replace(
        mixed,
        lists=tuple(items_at(items, len(frame), source(name), kept) for name, items in lists),
        texts={name: [cells[j] for j in source(name)] for name, cells in frame.texts.items()},
    )


def _trace(file: str, table: Table, columns: list[str]) -> Effects:
    model: Ensemble = load_shared(file)
    schema, effects = model.schema, {}
    most = sample_size(table.width(), _SAMPLED_ROWS)
    sheets = usable_sample(table, schema, most, blocks=_SAMPLED_BLOCKS)
    frame = join_frames([schema.frame(sheet) for sheet in sheets])
    rows = evenly(len(frame), _AVERAGED_ROWS)
    for column in columns:
        name = str(_shown_by(schema, column))
        typed = (cell for sheet in sheets for cell in as_text(sheet.cells(name)).to_pylist())
        values = _values(schema, frame, name, [(cell or "").strip() for cell in typed])
        if len(values) < 2:
            continue
        each = [_mixed(schema, frame, rows, column, np.resize(own, len(rows))) for _, own in values]
        logits = model.logits(model.feature_set.derive(join_frames(each)))
        means = sigmoid(logits).reshape(len(values), -1).mean(axis=1).tolist()
        effects[column] = [(text, mean) for (text, _), mean in zip(values, means, strict=True)]
        if len(effects) == _COLUMNS:
            break
    return effects


def trace(engine: Engine, model: Ensemble, table: Table, importance: dict[str, float]) -> Effects:
    """Along the most important of the columns that have values to show."""
    columns = [name for name, size in importance.items() if size and _shown_by(model.schema, name)]
    file = share_model(engine, model.pruned())
    return run_one(engine.runner, partial(_trace, file, table, columns))
