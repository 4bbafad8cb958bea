"""The rows that count: those with a label and a weight above 0. How many they are, and samples of them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.errors import located
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.table.parts import SAMPLED_BLOCKS, Block, Table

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


def _only(sheet: Sheet, positions: Integers) -> Iterator[Sheet]:
    if len(positions):
        yield sheet if len(positions) == len(sheet) else sheet.take(positions)


def labelled_sheets(label: Label, sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    for sheet in sheets:
        yield from _only(sheet, np.flatnonzero(~np.isnan(label.of(sheet))))


def _usable_sheets(schema: Schema, sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    for sheet in labelled_sheets(schema.label, sheets):
        with located(sheet.file):
            weights = schema.weights(sheet)
        yield from _only(sheet, np.flatnonzero(weights))


def usable_in(
    table: Table, schema: Schema, blocks: Iterable[Block], columns: Iterable[str] = ()
) -> Iterator[Sheet]:
    """The usable rows of some blocks, with these columns, the label and any weight."""
    wanted = {*columns, *filter(None, (schema.label.column, schema.weight))}
    for block in blocks:
        yield from _usable_sheets(schema, table.sheets(block, wanted))


def count_labelled(table: Table, label: Label) -> int:
    return sum(label.tally(Counter(table.labels)))


def _count_usable_in(table: Table, schema: Schema, blocks: Sequence[Block]) -> int:
    return sum(map(len, usable_in(table, schema, blocks)))


def count_usable(runner: Runner, table: Table, training_rows: int, schema: Schema) -> int:
    if not schema.weight:
        return count_labelled(table, schema.label)
    tasks = share_out(table.blocks(0, training_rows), runner.workers)
    return sum(runner.map(partial(_count_usable_in, table, schema), tasks))


def _thinned(sheets: Sequence[Sheet], most: int) -> list[Sheet]:
    starts = np.cumsum([0, *map(len, sheets)])
    chosen = evenly(int(starts[-1]), most)
    of_each = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    return [
        thinned
        for sheet, start, own in zip(sheets, starts, of_each, strict=False)
        for thinned in _only(sheet, own - start)
    ]


def _sample(
    table: Table, read: Callable[[Integers], Iterable[Sheet]], most: int, span: Block, blocks: int
) -> list[Sheet]:
    """`read` leaves some rows out. Draws grow until `most` rows are left, or the span has no more."""
    (start, stop), drawn = span, most
    while True:
        sheets = list(read(table.sample_numbers(drawn, stop, start=start, blocks=blocks)))
        found = sum(map(len, sheets))
        if found >= most or drawn >= stop - start:
            return _thinned(sheets, most)
        drawn = math.ceil(drawn * min(_MARGIN * most / max(found, 1), _MOST_GROWTH))


def labelled_sample(table: Table, label: Label, columns: Iterable[str], most: int) -> list[Sheet]:
    """For deciding the schema, without which no weight can be read."""
    wanted = {*columns, label.column}

    def read(numbers: Integers) -> Iterator[Sheet]:
        return labelled_sheets(label, table.at(numbers, wanted))

    return _sample(table, read, most, (0, len(table)), SAMPLED_BLOCKS)


def usable_sample(
    table: Table, schema: Schema, most: int, span: Block | None = None, blocks: int = SAMPLED_BLOCKS
) -> list[Sheet]:
    """So many of the usable rows, or all if they are fewer, wherever in the span they lie."""

    def read(numbers: Integers) -> Iterator[Sheet]:
        return _usable_sheets(schema, table.at(numbers, needed_columns(schema)))

    return _sample(table, read, most, span or (0, len(table)), blocks)
