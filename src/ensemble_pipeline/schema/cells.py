"""Turn a column of any Arrow type, or one Python value, into numbers, seconds or text."""

import math
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.spelling import (
    FLAG_WORDS,
    Spelling,
    parse_date,
    parse_number,
    seconds_of,
    tidy,
)

EXACT_INTEGERS = 2**53


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def text_of(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    # NaN and pandas' NaT differ from themselves, and its NA refuses to be compared.
    if type(value).__name__ == "NAType" or value != value:
        return None
    return str(value)


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < EXACT_INTEGERS) & (values == np.floor(values))
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, integers, pa.array(values, from_pandas=True).cast(pa.string()))
    return cells.cast(pa.string())


def number_of(value: Any, kind: str, spelling: Spelling) -> float:
    """One cell of a column of the kind `number`, `flag` or `date`."""
    if kind == "date" and isinstance(value, datetime) and value == value:
        return seconds_of(value)
    if isinstance(value, float | int) and kind != "date":
        return float(value) if abs(value) < 1e308 else math.nan
    if (text := text_of(value.isoformat() if isinstance(value, date) else value)) is None:
        return math.nan
    text = tidy(text)
    if kind == "date":
        number = parse_date(text, spelling.dates)
    else:
        number = FLAG_WORDS[text] if text in FLAG_WORDS else parse_number(text, spelling.decimal)
    if number is None and kind != "flag":
        remedy = "Mend or empty that cell, or train with --categorical for this column."
        raise UserError(f"{quote(value)} is not a {kind}. {remedy}")
    return number if number is not None and math.isfinite(number) else math.nan


def map_distinct(cells: pa.Array, function: Callable[[Any], float]) -> Floats:
    """Call a Python function once for each distinct cell."""
    coded = cells.dictionary_encode(null_encoding="encode")
    values = np.array([function(cell) for cell in coded.dictionary.to_pylist()], np.float64)
    return values[coded.indices.to_numpy()]


def try_cast(cells: pa.Array, *kinds: pa.DataType) -> pa.Array | None:
    for kind in kinds:
        try:
            # Arrow goes on after a bad cell, and slowly, so a few cells are tried first.
            cells[:32].cast(kind)
            return cells.cast(kind)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
    return None


def iso_moments(cells: pa.Array) -> pa.Array | None:
    if is_moment(cells.type):
        return cells.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_string(cells.type):
        return try_cast(cells, pa.timestamp("us"), pa.timestamp("us", "UTC"))
    return None


def as_numbers(cells: pa.Array, kind: str, spelling: Spelling) -> Floats:
    """`number_of` for a whole column, by Arrow's own casts wherever they apply."""
    plain = None
    if kind == "date":
        if (moments := iso_moments(cells)) is not None:
            plain = pc.divide(moments.cast(pa.int64()).cast(pa.float64(), safe=False), 1e6)
    elif is_number(cells.type):
        plain = cells.cast(pa.float64(), safe=False)
    elif spelling.decimal != ",":
        plain = try_cast(cells, pa.float64())
    if plain is None:
        return map_distinct(as_text(cells), lambda cell: number_of(cell, kind, spelling))
    values = plain.to_numpy(zero_copy_only=False)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values
