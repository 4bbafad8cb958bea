"""Rows as they were read: flat Arrow columns, and how the text in them is spelled."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled_in_place
from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.schema.cells import MIXED, text_of
from ensemble_pipeline.schema.names import LIST_MARK, lies_within, match_columns
from ensemble_pipeline.schema.nested import check_width, flatten_column, name_of
from ensemble_pipeline.schema.spelling import Spelling


@compiled_in_place
def _gather(values: Floats, codes: Integers, out: Floats) -> None:
    for row in range(len(out)):
        out[row] = values[np.uint32(codes[row])]


@dataclass(frozen=True)
class Sheet:
    """Some rows of a table, as flat columns.

    `sparse` marks records, in which an absent key is an empty cell and no mistake. `notes` tell
    the user what the reader left out. A sheet that comes from a table knows its `file`, and its
    `row_numbers` in that table. Its `columns` of text are dictionaries, which `cells` decodes.
    """

    columns: dict[str, pa.Array]
    rows: int
    spellings: dict[str, Spelling] = field(default_factory=dict)
    sparse: bool = False
    notes: tuple[str, ...] = ()
    file: str = ""
    row_numbers: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))

    def __len__(self) -> int:
        return self.rows

    def slice(self, start: int, stop: int) -> "Sheet":
        columns = {name: cells[start:stop] for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=min(stop, self.rows) - start)

    def take(self, positions: Any) -> "Sheet":
        columns = {name: cells.take(positions) for name, cells in self.columns.items()}
        numbers = self.row_numbers[positions] if len(self.row_numbers) else self.row_numbers
        return replace(self, columns=columns, rows=len(positions), row_numbers=numbers)

    def cells(self, name: str) -> pa.Array:
        if name not in self.columns:
            return pa.nulls(self.rows, pa.string())
        cells = self.columns[name]
        return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells

    def map_cells(self, name: str, function: Callable[[pa.Array], Floats], out: Floats) -> None:
        """Write what a function gives for each cell. Of a dictionary, it sees each value once."""
        cells = self.columns.get(name)
        if isinstance(cells, pa.DictionaryArray) and len(cells.dictionary) <= len(cells):
            _gather(function(cells.dictionary), cells.indices.to_numpy(), out)
        else:
            out[:] = function(self.cells(name))

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(name, Spelling())


def join_sheets(sheets: Sequence[Sheet]) -> Sheet:
    """Join sheets whose columns have the same types. A column that one lacks is empty there."""
    if len(sheets) == 1:
        return sheets[0]
    types = {name: cells.type for sheet in sheets for name, cells in sheet.columns.items()}
    columns = {
        name: pa.concat_arrays([
            sheet.columns[name] if name in sheet.columns else pa.nulls(len(sheet), kind)
            for sheet in sheets
        ])
        for name, kind in types.items()
    }  # fmt: skip
    notes = tuple(note for sheet in sheets for note in sheet.notes)
    return replace(sheets[0], columns=columns, rows=sum(map(len, sheets)), notes=notes)


def with_absent_fields(sheet: Sheet, wanted: Collection[str], outer: Collection[str]) -> Sheet:
    """Add empty columns for the fields that these rows lack, within the `outer` columns of records."""
    found = match_columns(wanted, sheet.columns)
    absent = {
        name: sheet.cells(name)
        for name in wanted
        if name not in found and any(lies_within(name, own) for own in outer)
    }
    return replace(sheet, columns=sheet.columns | absent)


def check_names(names: list[str]) -> None:
    check_width(len(names))
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise UserError(f"the column {listing(twice)} appears more than once. Rename one.")


def _flat_columns(name: str, cells: pa.Array) -> dict[str, pa.Array]:
    """One column of any Arrow type, as columns of the few types that a sheet holds."""
    if pa.types.is_dictionary(cells.type):
        values = _flat_columns(name, cells.dictionary)
        return {own: distinct.take(cells.indices) for own, distinct in values.items()}
    if isinstance(cells.type, pa.BaseExtensionType):  # Such as UUIDs, and pandas' intervals.
        filled = iter(cells.drop_null().to_pandas().tolist())
        valid = cells.is_valid().to_pylist()
        return flatten_column(name, [next(filled) if own else None for own in valid])
    if cells.type == MIXED or (pa.types.is_list(cells.type) and name.endswith(LIST_MARK)):
        return {name: cells}  # It comes from a sheet.
    if pa.types.is_nested(cells.type):
        return flatten_column(name, cells.to_pylist(maps_as_pydicts="lossy"))
    if pa.types.is_decimal(cells.type) or (
        pa.types.is_primitive(cells.type)
        and not (pa.types.is_null(cells.type) or pa.types.is_interval(cells.type))
    ):
        return {name: cells}
    if cells.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return {name: cells.cast(pa.string())}
    return {name: pa.array(map(text_of, cells.to_pylist()), pa.string())}


def sheet_of_arrow(table: pa.Table) -> Sheet:
    check_names(table.column_names)
    columns = {}
    for name, chunked in zip(table.column_names, table.columns, strict=True):
        cells = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
        columns.update(_flat_columns(name, cells))
    return Sheet(columns, table.num_rows)


def _array_of(series: Any) -> pa.Array | None:
    """None where Arrow has no one flat type for the values."""
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return None
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return None if pa.types.is_nested(cells.type) else cells


def sheet_of_pandas(frame: Any) -> Sheet:
    names = [name_of(name) for name in frame.columns]
    check_names(names)
    columns = {}
    for name, (_, series) in zip(names, frame.items(), strict=True):
        cells = _array_of(series)
        columns.update(
            flatten_column(name, series.tolist()) if cells is None else _flat_columns(name, cells)
        )
    return Sheet(columns, len(frame))
