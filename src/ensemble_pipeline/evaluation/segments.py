"""Tally rows by the value of one column, or by its day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline import limits
from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.metrics import Tally, merge_tallies, tally
from ensemble_pipeline.schema.amounts import parse_number
from ensemble_pipeline.schema.cells import as_seconds, as_text, iso_moments
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import tidy

_EMPTY = "(empty)"


def _days(seconds: Floats) -> pa.Array:
    days = pa.array(np.nan_to_num(seconds // 86400).astype(np.int32), mask=np.isnan(seconds))
    return days.cast(pa.date32()).cast(pa.string())


def segment_names(schema: Schema, sheet: Sheet, name: str) -> pa.Array:
    """Each row's segment as text. Dates are those that training read as such, and ISO's."""
    cells = sheet.cells(name)
    if name in schema.names and schema[name].kind == "date":
        cells = _days(schema[name].read(cells, sheet.spelling(name)).numbers)
    elif (moments := iso_moments(cells)) is not None:
        cells = _days(as_seconds(moments))
    names = pc.utf8_trim_whitespace(as_text(cells)).fill_null("")
    return pc.if_else(pc.equal(names, ""), _EMPTY, names)


def check_count(column: str, count: int) -> None:
    if count > limits.SPLIT_VALUES:
        raise UserError(
            f"--by: {quote(column)} has over {limits.SPLIT_VALUES:,} values. Name a coarser column."
        )


def tally_segments(
    column: str, names: pa.Array, logits: Floats, rows: Rows
) -> dict[str, tuple[int, Tally]]:
    """For each segment, its number of rows and their tally."""
    coded = names.dictionary_encode()
    check_count(column, len(coded.dictionary))
    codes = coded.indices.to_numpy()
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {
        name: (len(own), tally(logits[own], rows.label[own], rows.weight[own]))
        for name, own in zip(coded.dictionary.to_pylist(), members, strict=True)
    }


def _in_order(name: str) -> tuple[int, float, str]:
    """Numbers by size, then text, then the empty value."""
    number = parse_number(tidy(name))
    if number is None or np.isnan(number):
        return 1 + (name == _EMPTY), 0, name
    return 0, number, name


def joined_and_sorted(
    schema: Schema, column: str, segments: dict[str, tuple[int, Tally]]
) -> dict[str, tuple[int, Tally]]:
    """Spellings of one value make one segment, under the most common of them."""
    names = sorted(segments, key=lambda name: (-segments[name][0], name))
    if column in schema.names and schema[column].kind == "category":
        keys = schema[column].category_keys(pa.array(names, pa.string())).tolist()
    else:
        keys = list(map(tidy, names))
    spellings: dict[object, list[str]] = {}
    for key, name in zip(keys, names, strict=True):
        spellings.setdefault(key, []).append(name)
    joined = {}
    for alike in sorted(spellings.values(), key=lambda alike: _in_order(alike[0])):
        rows, tallies = zip(*(segments[name] for name in alike), strict=True)
        joined[alike[0]] = sum(rows), merge_tallies(list(tallies))
    return joined
