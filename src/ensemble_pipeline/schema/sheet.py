"""Rows as they were read: flat Arrow columns, and how the text in them is spelled."""

from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.schema.names import LIST_MARK
from ensemble_pipeline.schema.nested import check_width, flatten_column
from ensemble_pipeline.schema.spelling import Spelling, evidence

_EVIDENCE_ROWS = 2000


@dataclass(frozen=True)
class Sheet:
    """`sparse` marks records, in which an absent key is an empty cell and no mistake."""

    columns: dict[str, pa.Array]
    rows: int
    spellings: dict[str, Spelling] = field(default_factory=dict)
    sparse: bool = False
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.rows

    def slice(self, start: int, stop: int) -> "Sheet":
        columns = {name: cells[start:stop] for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=min(stop, self.rows) - start)

    def take(self, positions: Any) -> "Sheet":
        columns = {name: cells.take(positions) for name, cells in self.columns.items()}
        return replace(self, columns=columns, rows=len(positions))

    def cells(self, name: str) -> pa.Array:
        return self.columns[name] if name in self.columns else pa.nulls(self.rows, pa.string())

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(name, Spelling())


def check_names(names: list[str]) -> None:
    check_width(len(names))
    if len(set(names)) < len(names):
        twice = sorted({name for name in names if names.count(name) > 1})
        raise UserError(f"the column {listing(twice)} appears more than once. Rename one.")


def sheet_of_arrow(table: pa.Table) -> Sheet:
    check_names(table.column_names)
    columns = {}
    for name, chunked in zip(table.column_names, table.columns, strict=True):
        cells = chunked.chunk(0) if chunked.num_chunks == 1 else chunked.combine_chunks()
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_list(cells.type) and name.endswith(LIST_MARK):  # Flattened already.
            columns[name] = cells
        elif pa.types.is_nested(cells.type):
            columns.update(flatten_column(name, cells.to_pylist(maps_as_pydicts="lossy")))
        elif pa.types.is_duration(cells.type):
            columns[name] = cells.cast(pa.duration("ms"), safe=False).cast(pa.int64())
        elif pa.types.is_primitive(cells.type) and not pa.types.is_null(cells.type):
            columns[name] = cells
        else:
            columns[name] = cells.cast(pa.string())
    return Sheet(columns, table.num_rows)


def sheet_of_pandas(frame: Any) -> Sheet:
    names = [str(name) for name in frame.columns]
    check_names(names)
    columns = {}
    for name, (_, series) in zip(names, frame.items(), strict=True):
        try:
            cells = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Values of several types.
            cells = None
        if cells is None or pa.types.is_nested(cells.type):
            columns.update(flatten_column(name, series.tolist()))
        else:
            columns.update(sheet_of_arrow(pa.table({name: cells})).columns)
    return Sheet(columns, len(frame))


def learn_spellings(sheet: Sheet, chosen: Spelling, usual: Spelling) -> dict[str, Spelling]:
    """The user's choice wins, then a column's own evidence, then that of its neighbours."""
    proven = {
        name: evidence(cells[:_EVIDENCE_ROWS].drop_null().unique().to_pylist())
        for name, cells in sheet.columns.items()
        if pa.types.is_string(cells.type)
    }
    marks = {spelling.decimal for spelling in proven.values()} - {None}
    neighbours = Spelling(marks.pop() if len(marks) == 1 else None)
    return {
        name: chosen.or_else(own).or_else(usual).or_else(neighbours) for name, own in proven.items()
    }
