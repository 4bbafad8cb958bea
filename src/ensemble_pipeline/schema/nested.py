"""Flatten nested records.

An object's fields get dotted names. A list `hand` gives its length, `hand[]`; the sum of each
number field and the count of each true flag, `hand[].cost`; and the values of each id or text
field, `hand[].type[]`, which the `counts` transform counts.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.schema.amounts import parse_number
from ensemble_pipeline.schema.cells import column_of, text_of
from ensemble_pipeline.schema.names import LIST_MARK, names_an_id
from ensemble_pipeline.schema.spelling import tidy

_SCALARS = frozenset((int, float, str, bool, type(None)))
_is_id = lru_cache(4096)(names_an_id)


@lru_cache(4096, typed=True)
def name_of(key: Any) -> str:
    """The name of a column, from a key of any type."""
    return text_of(str(key)) or ""


@lru_cache(4096)
def _amount(text: str) -> float | None:
    text = tidy(text)
    return {"true": 1, "false": 0}.get(text, parse_number(text))


def _check_depth(depth: int) -> None:
    if depth > limits.JSON_DEPTH:
        raise UserError(f"a record is nested more than {limits.JSON_DEPTH} deep. Flatten it.")


def _add_items(flat: dict[str, Any], name: str, items: Sequence[Any], depth: int) -> None:
    _check_depth(depth)
    name += LIST_MARK
    flat[name] = flat.get(name, 0) + len(items)
    for item in items:
        if isinstance(item, dict):
            _add_fields(flat, name + ".", item, depth + 1)
        elif isinstance(item, list | tuple | np.ndarray):
            _add_items(flat, name, item, depth + 1)  # type: ignore[arg-type]
        elif (text := text_of(item)) is not None:
            flat.setdefault(f"{name}.value{LIST_MARK}", []).append(text)


def _add_fields(flat: dict[str, Any], prefix: str, item: Mapping[str, Any], depth: int) -> None:
    _check_depth(depth)
    for key, value in item.items():
        name = prefix + name_of(key)
        if type(value) not in _SCALARS:
            if isinstance(value, dict):
                _add_fields(flat, name + ".", value, depth + 1)
                continue
            if isinstance(value, list | tuple | np.ndarray):
                _add_items(flat, name, value, depth + 1)  # type: ignore[arg-type]
                continue
            value = text_of(value)
        if value is None:
            continue
        amount = None if _is_id(name_of(key)) else _amount(value) if type(value) is str else value
        if amount is None:
            flat.setdefault(name + LIST_MARK, []).append(text_of(value))
        elif math.isfinite(amount):
            flat[name] = flat.get(name, 0) + amount


def flatten(record: Mapping[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    _check_depth(depth)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + name_of(key).strip()
        if isinstance(value, np.ndarray):
            value = value.tolist()
        if type(value) in _SCALARS:
            flat[name] = value
        elif isinstance(value, Mapping):
            flat.update(flatten(value, name + ".", depth + 1))
        elif isinstance(value, list | tuple):
            _add_items(flat, name, value, depth + 1)
        else:
            flat[name] = value
    return flat


def check_width(count: int) -> None:
    if count > limits.COLUMNS:
        raise UserError(
            f"there are {count:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Remove columns, or put keys that vary from row to row into a list."
        )


def columns_of(records: Sequence[Mapping[str, Any]]) -> dict[str, pa.Array]:
    """Columns from records that are flat already."""
    names: dict[str, Any] = {}
    for record in records:
        names.update(record)
    check_width(len(names))
    return {name: column_of([record.get(name) for record in records]) for name in names}


def flatten_column(name: str, values: Iterable[Any]) -> dict[str, pa.Array]:
    return columns_of([flatten({name: value}) for value in values])
