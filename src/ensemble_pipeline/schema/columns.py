"""The schema: each column's type and role, fixed in training and enforced ever after."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.column import DROPPED, Cells, Column
from ensemble_pipeline.schema.frame import Frame, Items, Rows
from ensemble_pipeline.schema.hashing import EMPTY, text_keys
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.lookalikes import check_record
from ensemble_pipeline.schema.names import fold_name, is_derived, match_columns, require_column
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.stored import stored_as

DATE_PARTS = ("days since 1970", "month", "day of month", "weekday", "hour")


@stored_as("Feature")
@dataclass(frozen=True)
class Feature:
    """One value of each row, and the columns that it comes from."""

    name: str
    columns: tuple[str, ...]
    kind: Literal["number", "category", "tokens"] = "number"


def date_parts(seconds: Floats) -> Floats:
    empty = np.isnan(seconds)
    known = np.where(empty, 0, seconds)
    day = (known // 86400).astype("datetime64[D]")
    month = day.astype("datetime64[M]")
    parts = [
        known / 86400,
        month.astype(np.int64) % 12 + 1,
        (day - month).astype(np.int64) + 1,
        (day.astype(np.int64) + 3) % 7,
        known % 86400 // 3600,
    ]
    return np.where(empty, np.nan, parts)


@stored_as("Schema")
@dataclass(frozen=True)
class Schema:
    """The columns of the training rows, and their roles.

    `headerless` is the width of the training files if they had no header. `texts` are the
    columns whose text a transform reads.
    """

    columns: tuple[Column, ...]
    label: Label
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    headerless: int | None = None
    texts: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def with_texts(self, wanted: Iterable[str]) -> "Schema":
        """The schema that also reads these columns as text, even if it had left them out."""
        names = {require_column(name, self.names, "text") for name in wanted}
        roles = (self.label.column, self.id, self.group, self.time, self.weight)
        columns = []
        for column in self.columns:
            if column.name in names:
                if column.name in roles or column.left_out == DROPPED:
                    raise UserError(f"{quote(column.name)} is {column.left_out}. Name another.")
                if column.kind not in ("category", "presence", "text"):
                    raise UserError(
                        f"{quote(column.name)} is a {column.kind}, and not text. "
                        "Name another, or pass it to --categorical."
                    )
                if column.left_out or (column.kind == "presence" and column.is_text):
                    column = Column(column.name, "text", is_text=column.is_text)
            columns.append(column)
        return replace(self, columns=tuple(columns), texts=tuple(sorted({*self.texts, *names})))

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """Sorted, so that neither the order nor the letter case of a header changes a model."""
        used = (column for column in self.columns if not column.left_out)
        return tuple(sorted(used, key=lambda column: (fold_name(column.name), column.name)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def used_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.used)

    @cached_property
    def _plain(self) -> list[Column]:
        """The columns that give one number each."""
        return [c for c in self.used if c.kind in ("number", "flag", "time", "presence")]

    @cached_property
    def _dates(self) -> list[Column]:
        return [column for column in self.used if column.kind == "date"]

    @cached_property
    def _keyed(self) -> list[Column]:
        return [column for column in self.used if column.kind == "category" or column.also_category]

    @cached_property
    def _lists(self) -> list[Column]:
        return [column for column in self.used if column.kind == "list"]

    @cached_property
    def numbers(self) -> tuple[Feature, ...]:
        return (
            *(Feature(c.name, (c.name,)) for c in self._plain),
            *(Feature(f"{c.name} ({part})", (c.name,)) for c in self._dates for part in DATE_PARTS),
        )

    @cached_property
    def categories(self) -> tuple[Feature, ...]:
        return tuple(
            Feature(
                f"{c.name} ({c.also_category})" if c.also_category else c.name,
                (c.name,),
                "category",
            )
            for c in self._keyed
        )

    @cached_property
    def lists(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._lists)

    @cached_property
    def _sums(self) -> list[int]:
        return [j for j, column in enumerate(self._plain) if is_derived(column.name)]

    def locate(self, present: Collection[str], sparse: bool) -> dict[str, str]:
        """Find the model's columns among those of some rows."""
        found = match_columns(self.names, present)
        absent = [name for name in self.used_names if name not in found]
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

    def _assemble(
        self, numbers: Floats, keys: Keys, lists: Sequence[Items], texts: dict[str, list[str]]
    ) -> Frame:
        plain_count = len(self._plain)
        if self._sums:  # An absent list is an empty one.
            numbers[self._sums] = np.nan_to_num(numbers[self._sums])
        if self._dates:
            numbers = np.vstack([numbers[:plain_count], *map(date_parts, numbers[plain_count:])])
        return Frame(numbers, keys, tuple(lists), texts)

    def frame(self, sheet: Sheet) -> Frame:
        found = self.locate(sheet.columns, sheet.sparse)
        numbers = np.empty((len(self._plain) + len(self._dates), len(sheet)))
        keys = np.zeros((len(self._keyed), len(sheet)), np.uint64)
        words = {}
        for j, column in enumerate(self._plain + self._dates):
            cells = _read(column, sheet, found.get(column.name, column.name))
            numbers[j], words[column.name] = cells.numbers, cells.words
        for j, column in enumerate(self._keyed):
            if column.also_category != "words":
                sheet.map_cells(found.get(column.name, column.name), column.category_keys, keys[j])
            elif words[column.name] is not None:
                keys[j] = column.category_keys(words[column.name])
        items = [_items(c, sheet.cells(found.get(c.name, c.name))) for c in self._lists]
        texts = {
            name: _stripped(self[name].texts(sheet.cells(found.get(name, name))).to_pylist())
            for name in self.texts
        }
        return self._assemble(numbers, keys, items, texts)

    def by_column(self, records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        """The values of each used column, with None where a record lacks its key."""
        located_by_keys: dict[tuple[str, ...], dict[str, str]] = {}
        values: dict[str, list[Any]] = {name: [] for name in self.used_names}
        for record in records:
            keys = tuple(record)
            check_record(self.used_names, self.names, record)
            if keys not in located_by_keys:
                located_by_keys[keys] = self.locate(record, sparse=True)
            found = located_by_keys[keys]
            for name, cells in values.items():
                cells.append(record[found[name]] if name in found else None)
        return values

    def _keys_of_texts(self, texts: list[str | None], rows: int) -> Keys:
        """All columns are hashed in one call. Every column of a model treats letter case alike."""
        cells = pa.array(texts, pa.string())
        fold_case = all(column.keys.fold_case for column in self._keyed)
        keys = text_keys(cells, fold_case=fold_case).reshape(-1, rows)
        for j, column in enumerate(self._keyed):
            column.keys.refine(keys[j], cells.slice(j * rows, rows))
        return keys

    def frame_of_records(self, records: Sequence[Mapping[str, Any]]) -> Frame:
        """The same frame from flat dicts, without the fixed cost of an Arrow call per column."""
        values = self.by_column(records)
        numbers = np.empty((len(self._plain) + len(self._dates), len(records)))
        for j, column in enumerate(self._plain + self._dates):
            try:
                numbers[j], words = zip(*map(column.read_one, values[column.name]), strict=True)
            except UserError as error:
                raise UserError(f"column {quote(column.name)}: {error}") from None
            if column.also_category == "words":
                values[column.name] = list(words)
        keyed = [column.text_of(value) for column in self._keyed for value in values[column.name]]
        items = [_items(c, pa.array(values[c.name], pa.list_(pa.string()))) for c in self._lists]
        texts = {name: _stripped(map(self[name].text_of, values[name])) for name in self.texts}
        return self._assemble(numbers, self._keys_of_texts(keyed, len(records)), items, texts)

    def groups(self, sheet: Sheet, number: Keys) -> Keys:
        """A row without a group is one by itself, under its number."""
        found = match_columns(self.names, sheet.columns)
        if self.group not in found:
            return number
        keys = text_keys(as_text(sheet.cells(found[self.group])))
        return np.where(keys == EMPTY, number, keys)

    def weights(self, sheet: Sheet) -> Floats:
        found = match_columns(self.names, sheet.columns)
        if self.weight not in found:
            return np.ones(len(sheet))
        weight = _read(self[self.weight], sheet, found[self.weight]).numbers
        if not (weight >= 0).all():
            raise UserError(f"the weight {quote(self.weight)} is empty or negative in some rows.")
        return weight

    def rows(self, sheet: Sheet, number: Keys, frame: Frame, label: Floats) -> Rows:
        """Add the roles to a frame. A role that the sheet lacks takes its neutral value."""
        found = match_columns(self.names, sheet.columns)
        weight, time = self.weights(sheet), np.zeros(len(sheet))
        if self.time in found:
            time = _read(self[self.time], sheet, found[self.time]).numbers
        return Rows(frame, number, label, weight, self.groups(sheet, number), time)


def _read(column: Column, sheet: Sheet, name: str) -> Cells:
    with located(f"column {quote(name)}"):
        return column.read(sheet.cells(name), sheet.spelling(name))


def _stripped(cells: Iterable[str | None]) -> list[str]:
    return [cell.strip() if cell else "" for cell in cells]


def _items(column: Column, cells: pa.Array) -> Items:
    if not pa.types.is_list(cells.type):
        return Items(np.zeros(0, np.int64), np.zeros(0, np.uint64))
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    return Items(np.repeat(np.arange(len(cells)), lengths), column.category_keys(cells.flatten()))
