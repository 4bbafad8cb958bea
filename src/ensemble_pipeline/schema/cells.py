"""Cells of any Arrow or Python type, as text or as typed numbers."""

import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.schema.packing import widened

EXACT_INTEGERS = 2**53
# A column of typed numbers and of text, as a spreadsheet has them. Each cell fills one field.
MIXED = pa.struct([("typed number", pa.float64()), ("text", pa.string())])
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\N{REPLACEMENT CHARACTER}]")
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_duration(kind) or pa.types.is_time(kind))


def unmixed(cells: pa.Array) -> list[pa.Array]:
    """The numbers and the text of a mixed column, or else the column itself."""
    return cells.flatten() if cells.type == MIXED else [cells]


def plain(value: Any) -> Any:
    """A Python value for one of NumPy's, and None for any of the ways to write an empty cell."""
    if value is None or type(value) in (str, int):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, np.float32):  # Its digits, and not those of the nearest double.
        value = float(str(value))
    value = value.item() if isinstance(value, np.generic) else value
    # NaN and pandas' NaT differ from themselves, and its NA refuses to be compared.
    return None if type(value).__name__ == "NAType" or value != value else value


def is_typed_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def text_of(value: Any) -> str | None:
    value = plain(value)
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes | bytearray):
        decoded = value.decode("utf-8", "replace")
        return "0x" + value.hex() if _NOT_TEXT.search(decoded) else decoded
    text = str(value)
    # JSON can hold half of a surrogate pair, which is no character.
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def as_text(cells: pa.Array) -> pa.Array:
    if cells.type == MIXED:
        return pc.coalesce(*map(as_text, unmixed(cells)))
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        whole = (np.abs(values) < EXACT_INTEGERS) & (values == np.floor(values))
        integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, integers, pa.array(values, from_pandas=True).cast(pa.string()))
    if pa.types.is_duration(cells.type):
        cells = cells.cast(pa.duration("ms"), safe=False)
    return cells.cast(pa.string())


def as_floats(cells: pa.Array) -> Floats:
    """Typed numbers as doubles, with NaN for an empty or infinite one."""
    if pa.types.is_signed_integer(cells.type) and cells.type.bit_width <= 32:
        return widened(cells)
    values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def as_seconds(cells: pa.Array) -> Floats:
    """Typed dates, times of day or durations, as seconds."""
    if is_moment(cells.type):
        cells = cells.cast(pa.timestamp("us"), safe=False)
    ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    return as_floats(ticks) / _PER_SECOND[cells.type.unit]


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
    """The cells as typed dates, if they are typed so or all written in ISO's way."""
    if is_moment(cells.type):
        return cells
    if pa.types.is_string(cells.type):
        return try_cast(cells, pa.timestamp("us"), pa.timestamp("us", "UTC"))
    return None


def column_of(values: Sequence[Any]) -> pa.Array:
    """Make an Arrow column of Python values. A typed fraction never becomes text."""
    types = set(map(type, values)) - {type(None)}
    if types == {list}:
        return pa.array(values, pa.list_(pa.string()))
    if not types <= {int, float, str}:
        values = [plain(value) for value in values]
        types = set(map(type, values)) - {type(None)}
    if types in ({date}, {time}) or (types and all(issubclass(own, timedelta) for own in types)):
        return pa.array(values)
    if types <= {int, float} and all(abs(v) < EXACT_INTEGERS for v in values if v is not None):
        return pa.array(values, pa.float64() if float in types else pa.int64(), from_pandas=True)
    if not types & {float, Decimal}:
        return pa.array([text_of(value) for value in values], pa.string())
    numbers = [float(value) if _is_a_double(value) else None for value in values]
    texts = [None if _is_a_double(value) else text_of(value) for value in values]
    fields = [pa.array(numbers, pa.float64(), from_pandas=True), pa.array(texts, pa.string())]
    empty = pc.and_(*(cells.is_null() for cells in fields))
    return pa.StructArray.from_arrays(fields, fields=list(MIXED), mask=empty)


def _is_a_double(value: Any) -> bool:
    """A long whole number stays text, where it keeps all its digits."""
    if isinstance(value, Decimal):
        return abs(value) < EXACT_INTEGERS
    return isinstance(value, float)
