"""The rows that a program hands to a model: dicts, a pandas frame or an Arrow table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.schema.cells import as_text, text_of
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.lookalikes import refuse_lookalikes
from ensemble_pipeline.schema.names import match_columns, needed_by
from ensemble_pipeline.schema.nested import flatten, name_of
from ensemble_pipeline.schema.sheet import (
    Sheet,
    sheet_of_arrow,
    sheet_of_pandas,
    with_absent_fields,
)
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.schema.stats import column_stats, find_spellings


def _lacks(cells: pa.Array, rows: pa.Array) -> bool:
    """Whether a column is empty in all these rows, though not in others."""
    own = cells.filter(rows)
    return bool(own.null_count == len(own) and cells.null_count < len(cells))


def _check_keys(schema: Schema, sheet: Sheet) -> None:
    """Inside a column of records, refuse a key that stands for one that is absent."""
    found = match_columns(schema.names, sheet.columns)
    filled = {name for name, cells in sheet.columns.items() if cells.null_count < len(cells)}
    refuse_lookalikes(schema.used_names, schema.names, sheet.columns, filled.__contains__)
    # A column may be there, and yet be absent from the rows that hold an unknown key in its place.
    for key in filled - set(found.values()):
        rows = sheet.columns[key].is_valid()
        held = [name for name, cells in sheet.columns.items() if not _lacks(cells, rows)]
        refuse_lookalikes(schema.used_names, schema.names, held, {key}.__contains__)


def _with_spellings(schema: Schema, sheet: Sheet) -> Sheet:
    found = match_columns(schema.names, sheet.columns)
    stats = {
        found[column.name]: column_stats(sheet.columns[found[column.name]])
        for column in schema.used
        if column.kind in ("number", "time", "date") and column.name in found
    }
    return replace(sheet, spellings=find_spellings(stats, stats, Spelling()))


def _flat_records(schema: Schema, records: Sequence[Mapping[Any, Any]]) -> list[dict[str, Any]]:
    flat = []
    for record in records:
        needed = needed_by(schema.used_names, schema.names, tuple(map(name_of, record)))
        # Of a key that the model does not use, only the name matters, and that it is filled.
        flat.append(
            flatten({
                key: value if is_needed or value is None else ""
                for (key, value), is_needed in zip(record.items(), needed, strict=True)
            })
        )  # fmt: skip
    return flat


def _are_records(rows: Any) -> bool:
    return isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows)


def _sheet_of(schema: Schema, rows: Any) -> Sheet:
    is_arrow = isinstance(rows, pa.Table | pa.RecordBatch)
    if not is_arrow and not (hasattr(rows, "iloc") and hasattr(rows, "columns")):
        raise UserError("rows must be a pandas DataFrame, an Arrow table or a list of dicts.")
    names = tuple(map(name_of, rows.column_names if is_arrow else rows.columns))
    needed = [j for j, own in enumerate(needed_by(schema.used_names, schema.names, names)) if own]
    if is_arrow:
        sheet = sheet_of_arrow(pa.table(rows).select(needed))
    else:
        sheet = sheet_of_pandas(rows.iloc[:, needed])
    _check_keys(schema, sheet)
    return with_absent_fields(sheet, schema.used_names, [names[j] for j in needed])


def frame_of(schema: Schema, rows: Any) -> Frame:
    """Read rows by the schema. A column that the model does not use is never looked at."""
    if _are_records(rows):
        return schema.frame_of_records(_flat_records(schema, rows))
    return schema.frame(_with_spellings(schema, _sheet_of(schema, rows)))


def cells_of(schema: Schema, rows: Any, columns: Sequence[str]) -> list[dict[str, str | None]]:
    """For each row, these columns' cells as text. A list has none."""
    if _are_records(rows):
        by_column = schema.by_column(_flat_records(schema, rows))
        cells = [map(text_of, by_column.get(name, [None] * len(rows))) for name in columns]
    else:
        sheet = _sheet_of(schema, rows)
        found = match_columns(schema.names, sheet.columns)
        cells = [as_text(sheet.cells(found.get(name, name))).to_pylist() for name in columns]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def is_empty(rows: Any) -> bool:
    return hasattr(rows, "__len__") and not len(rows)


def as_pandas(columns: Mapping[str, Any], rows: Any) -> Any:
    """An answer for each of the rows, under their index if they have one."""
    import pandas as pd  # Scoring dicts does without it.

    return pd.DataFrame(columns, index=rows.index if isinstance(rows, pd.DataFrame) else None)
