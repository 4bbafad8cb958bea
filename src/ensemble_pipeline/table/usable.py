"""The rows that count: those with a label and a weight above 0. How many they are, and samples of them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.errors import located
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.table.parts import SAMPLED_BLOCKS, Block, Table

NONE_USABLE = "no row has both a label and a weight above 0."
# Tasks that share the work on one sample each read all of its parts.
MOST_SAMPLERS = 4
_SUMMARY_ROWS = 100_000
_SAMPLE_CELLS = 12_000_000
_LEAST_SAMPLE_ROWS = 2000
# How many more rows a further draw takes than the last one suggests.
_MARGIN = 1.25
# A draw that found next to nothing says little, and the next one has to fit in memory.
_MOST_GROWTH = 16


def sample_size(columns: int, most: int = _SUMMARY_ROWS) -> int:
    return min(most, max(_LEAST_SAMPLE_ROWS, _SAMPLE_CELLS // max(columns, 1)))


def needed_columns(schema: Schema) -> set[str]:
    roles = (schema.label.column, schema.group, schema.time, schema.weight)
    return {column.name for column in schema.used} | {role for role in roles if role}


def _at(sheet: Sheet, positions: Integers) -> Sheet:
    return sheet if len(positions) == len(sheet) else sheet.take(positions)


def usable(schema: Schema, sheet: Sheet) -> Sheet:
    """The rows that count. The cells of the others are never read."""
    sheet = _at(sheet, np.flatnonzero(~np.isnan(schema.label.of(sheet))))
    return _at(sheet, np.flatnonzero(schema.weights(sheet))) if schema.weight else sheet


def _usable_sheets(schema: Schema, sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """None of them is empty."""
    for sheet in sheets:
        with located(sheet.file):
            sheet = usable(schema, sheet)
        if len(sheet):
            yield sheet


def _with_label_and_weight(schema: Schema, columns: Iterable[str]) -> set[str]:
    return {*columns, *filter(None, (schema.label.column, schema.weight))}


def usable_in(
    table: Table, schema: Schema, blocks: Iterable[Block], columns: Iterable[str] = ()
) -> Iterator[Sheet]:
    wanted = _with_label_and_weight(schema, columns)
    for block in blocks:
        yield from _usable_sheets(schema, table.sheets(block, wanted))


def count_labelled(table: Table, label: Label) -> int:
    return sum(label.tally(Counter(table.labels)))


def _tally(table: Table, schema: Schema, blocks: Sequence[Block]) -> Integers:
    counts = np.zeros(2, np.int64)
    for sheet in usable_in(table, schema, blocks):
        counts += np.bincount(schema.label.of(sheet).astype(np.int64), minlength=2)
    return counts


def tally_weighted(runner: Runner, _: str, table: Table, schema: Schema) -> tuple[int, int]:
    """`tally_usable` by a pass over all parts."""
    tasks = share_out(table.blocks(), runner.workers)
    negatives, positives = np.sum(runner.map(partial(_tally, table, schema), tasks), axis=0)
    return int(negatives), int(positives)


def tally_usable(engine: Engine, table: Table, schema: Schema) -> tuple[int, int]:
    """How many of the usable rows are negative, and how many positive."""
    if schema.weight:
        return engine.cached(tally_weighted, table, schema)
    return schema.label.tally(Counter(table.labels))


def _thinned(sheets: Sequence[Sheet], most: int) -> list[Sheet]:
    starts = np.cumsum([0, *map(len, sheets)])
    chosen = evenly(int(starts[-1]), most)
    of_each = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    each = zip(sheets, starts, of_each, strict=False)
    return [_at(sheet, own - start) for sheet, start, own in each if len(own)]


def usable_sample(
    table: Table,
    schema: Schema,
    most: int,
    *,
    columns: Iterable[str] | None = None,
    span: Block | None = None,
    blocks: int = SAMPLED_BLOCKS,
) -> list[Sheet]:
    """So many of the usable rows, or all if they are fewer. Draws grow until they are found."""
    wanted = needed_columns(schema) if columns is None else _with_label_and_weight(schema, columns)
    start, stop = span or (0, len(table))
    drawn = most
    while True:
        numbers = table.sample_numbers(drawn, stop, start=start, blocks=blocks)
        sheets = list(_usable_sheets(schema, table.at(numbers, wanted)))
        found = sum(map(len, sheets))
        if found >= most or drawn >= stop - start:
            return _thinned(sheets, most)
        drawn = math.ceil(drawn * min(_MARGIN * most / max(found, 1), _MOST_GROWTH))
