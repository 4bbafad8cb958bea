"""The schema: each column's type and role, fixed in training and enforced ever after."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.schema.cells import as_numbers, as_text, number_of, text_of
from ensemble_pipeline.schema.frame import Frame, Items, Rows
from ensemble_pipeline.schema.hashing import EMPTY, text_keys
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.names import fold, is_derived, match_columns
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.stored import stored_as

Kind = Literal["number", "flag", "date", "category", "list"]
DATE_PARTS = ("days since 1970", "month", "day of month", "weekday", "hour")


@stored_as("Column")
@dataclass(frozen=True)
class Column:
    """`left_out` gives the reason why a column is not a feature."""

    name: str
    kind: Kind
    spelling: Spelling = Spelling()
    left_out: str | None = None


@stored_as("Feature")
@dataclass(frozen=True)
class Feature:
    name: str
    columns: tuple[str, ...]


def _date_parts(seconds: Floats) -> Floats:
    known = np.nan_to_num(seconds)
    day = (known // 86400).astype("datetime64[D]")
    month = day.astype("datetime64[M]")
    parts = [
        known / 86400,
        month.astype(np.int64) % 12 + 1,
        (day - month).astype(np.int64) + 1,
        (day.astype(np.int64) + 3) % 7,
        known % 86400 // 3600,
    ]
    return np.where(np.isnan(seconds), np.nan, parts)


@stored_as("Schema")
@dataclass(frozen=True)
class Schema:
    """`headerless` is the width of the training files if they had no header."""

    columns: tuple[Column, ...]
    label: Label
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    headerless: int | None = None

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """Sorted, so that neither the order nor the letter case of a header changes a model."""
        used = (column for column in self.columns if not column.left_out)
        return tuple(sorted(used, key=lambda column: (fold(column.name), column.name)))

    @cached_property
    def _by_sort(self) -> tuple[list[Column], ...]:
        sorts = (("number", "flag"), ("date",), ("category",), ("list",))
        return tuple([column for column in self.used if column.kind in sort] for sort in sorts)

    @cached_property
    def numbers(self) -> tuple[Feature, ...]:
        plain, dates, _, _ = self._by_sort
        return (
            *(Feature(c.name, (c.name,)) for c in plain),
            *(Feature(f"{c.name} ({part})", (c.name,)) for c in dates for part in DATE_PARTS),
        )

    @cached_property
    def categories(self) -> tuple[Feature, ...]:
        return tuple(Feature(column.name, (column.name,)) for column in self._by_sort[2])

    @cached_property
    def lists(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._by_sort[3])

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(column.name for column in self.columns)

    @cached_property
    def _sums(self) -> list[int]:
        return [j for j, column in enumerate(self._by_sort[0]) if is_derived(column.name)]

    def locate(self, present: Collection[str], sparse: bool) -> dict[str, str]:
        """Find the model's columns among those of some rows."""
        found = match_columns(self._names, present)
        absent = [column.name for column in self.used if column.name not in found]
        if sparse and absent and len(absent) == len(self.used):
            raise UserError(
                f"a record has none of the keys that the model knows: {listing(absent)}."
            )
        # Nested data cannot tell a column that is absent from a key that these rows lack.
        if needed := [name for name in absent if not sparse and not is_derived(name)]:
            raise UserError(
                f"the model needs the column {listing(needed)}. Add it, empty if need be."
            )
        return found

    def _assemble(self, numbers: Floats, keys: Keys, lists: Sequence[Items]) -> Frame:
        plain = len(self._by_sort[0])
        if self._sums:  # An absent list is an empty one.
            numbers[self._sums] = np.nan_to_num(numbers[self._sums])
        if len(numbers) > plain:
            numbers = np.vstack([numbers[:plain], *map(_date_parts, numbers[plain:])])
        return Frame(numbers, keys, tuple(lists))

    def frame(self, sheet: Sheet) -> Frame:
        found = self.locate(sheet.columns, sheet.sparse)
        plain, dates, categories, lists = self._by_sort
        numbers = np.full((len(plain) + len(dates), len(sheet)), np.nan)
        keys = np.zeros((len(categories), len(sheet)), np.uint64)
        for j, column in enumerate(plain + dates):
            if column.name in found:
                numbers[j] = _read(column, sheet, found[column.name])
        for j, column in enumerate(categories):
            keys[j] = text_keys(as_text(sheet.cells(found.get(column.name, ""))))
        items = [_items(sheet.cells(found.get(column.name, ""))) for column in lists]
        return self._assemble(numbers, keys, items)

    def frame_of_records(self, records: Sequence[Mapping[str, Any]]) -> Frame:
        """The same frame from flat dicts, without the fixed cost of an Arrow call per column."""
        plain, dates, categories, lists = self._by_sort
        named: dict[tuple[str, ...], dict[str, str]] = {}
        for record in records:
            if (present := tuple(record)) not in named:
                named[present] = self.locate(record, sparse=True)
        found = [(record, named[tuple(record)]) for record in records]

        def cells(column: Column) -> list[Any]:
            return [record.get(names.get(column.name, "")) for record, names in found]

        numbers = np.empty((len(plain) + len(dates), len(records)))
        for j, column in enumerate(plain + dates):
            try:
                numbers[j] = [number_of(v, column.kind, column.spelling) for v in cells(column)]
            except UserError as error:
                raise UserError(f"column {quote(column.name)}: {error}") from None
        texts = pa.array([text_of(v) for column in categories for v in cells(column)], pa.string())
        items = [_items(pa.array(cells(column), pa.list_(pa.string()))) for column in lists]
        return self._assemble(numbers, text_keys(texts).reshape(-1, len(records)), items)

    def rows(self, sheet: Sheet, number: Keys, frame: Frame) -> Rows:
        """Add the roles to a frame. A role that the sheet lacks takes its neutral value."""
        found = match_columns(self._names, sheet.columns)
        label = self.label.outcomes(sheet.cells(found.get(self.label.column, "")))
        weight, group, time = np.ones(len(sheet)), number, np.zeros(len(sheet))
        if self.weight in found:
            weight = _read(self[self.weight], sheet, found[self.weight])
            if not (weight[~np.isnan(label)] >= 0).all():
                raise UserError(
                    f"the weight {quote(self.weight)} is empty or negative in some rows."
                )
        if self.group in found:
            keys = text_keys(as_text(sheet.columns[found[self.group]]))
            group = np.where(keys == EMPTY, number, keys)
        if self.time in found:
            time = _read(self[self.time], sheet, found[self.time])
        return Rows(frame, number, label, weight, group, time)


def _read(column: Column, sheet: Sheet, name: str) -> Floats:
    with located(f"column {quote(name)}"):
        spelling = sheet.spelling(name).or_else(column.spelling)
        return as_numbers(sheet.columns[name], column.kind, spelling)


def _items(cells: pa.Array) -> Items:
    if not pa.types.is_list(cells.type):
        return Items(np.zeros(0, np.int64), np.zeros(0, np.uint64))
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    return Items(np.repeat(np.arange(len(cells)), lengths), text_keys(cells.flatten()))
