"""Decide each column's type from its census, and from a sample whether it is fit to learn from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.schema.cells import as_numbers, as_text
from ensemble_pipeline.schema.census import Census
from ensemble_pipeline.schema.columns import Column, Kind
from ensemble_pipeline.schema.hashing import EMPTY, text_keys
from ensemble_pipeline.schema.names import is_derived, names_an_id
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import Spelling, parse_number, tidy

_ID_LIKE = "id-like: its values do not repeat"


def _kind(census: Census) -> Kind:
    if census.lists:
        return "list"
    if census.is_text or census.words or census.has_long_integers:
        return "category"
    if census.dates:
        return "category" if census.numbers or census.flags else "date"
    if census.flags:
        return "flag" if census.low >= 0 and census.high <= 1 else "category"
    return "number"


def type_column(name: str, census: Census, sample: Sequence[Sheet]) -> Column:
    spellings = [sheet.spelling(name) for sheet in sample]
    orders = {spelling.dates for spelling in spellings if spelling.dates} or set(census.date_orders)
    # The decimal mark is not kept: it belongs to one file, and would misread `1.234` in the next.
    spelling = Spelling(dates=orders.pop() if len(orders) == 1 else None)
    return Column(name, _kind(census), spelling)


def _refuse_stray_text(name: str, census: Census, texts: pa.Array) -> None:
    """A few words among many measurements are typing errors, which would silently make codes."""
    strays = sum(census.words.values())
    if not 0 < strays <= 0.05 * (census.numbers + census.dates) or len(census.words) > 3:
        return
    distinct = texts.drop_null().unique()[:200].to_pylist()
    if census.dates > census.numbers or sum(
        parse_number(tidy(text), ".") is not None for text in distinct
    ) > min(20, len(texts) // 3):
        word = min(census.words)
        raise UserError(
            f"column {quote(name)} holds {'dates' if census.dates else 'numbers'}, but also "
            f"{quote(word)} ({census.words[word]:,} times). Mend or empty those cells, or pass "
            f"--categorical {quote(name)} if its values are codes."
        )


def _numbers_are_ids(name: str, values: Floats) -> bool:
    if len(values) < 10 or (values != np.floor(values)).any():
        return False
    ordered = np.sort(values)
    if (np.diff(ordered) == 0).mean() > 0.001:
        return False
    span = ordered[-1] - ordered[0]
    in_row_order = abs(np.sign(np.diff(values)).mean()) > 0.98
    # Ids are spread evenly, where measurements that happen not to repeat crowd around a centre.
    unevenness = np.abs((ordered - ordered[0]) / span - np.linspace(0, 1, len(values))).max()
    even = len(values) >= 200 and unevenness < 1.7 / len(values) ** 0.5 + 0.02
    return bool(
        names_an_id(name) or span < 2 * len(values) or even or (in_row_order and unevenness < 0.3)
    )


def reason_to_leave_out(
    column: Column, census: Census, sample: Sequence[Sheet], rows: int, *, declared: bool
) -> str | None:
    name = column.name
    if column.kind == "list":
        return None
    sampled = sum(map(len, sample))
    if column.kind != "category":
        present = census.numbers + census.dates + census.flags
        if not present:
            return "empty"
        with located(f"column {quote(name)}"):
            values = np.concatenate([
                as_numbers(s.cells(name), column.kind, s.spelling(name).or_else(column.spelling))
                for s in sample
            ])  # fmt: skip
        if present == rows and (
            census.low == census.high
            if census.numbers == rows
            else np.ptp(values) == 0 and sampled == rows
        ):
            return "constant"
        is_id = column.kind == "number" and not is_derived(name) and present >= 0.9 * rows
        return _ID_LIKE if is_id and _numbers_are_ids(name, values[~np.isnan(values)]) else None
    texts = pa.concat_arrays([as_text(sheet.cells(name)) for sheet in sample])
    keys = text_keys(texts)
    if sampled == rows and (keys == keys[0]).all():
        return "constant"
    if declared:
        return None
    _refuse_stray_text(name, census, texts)
    keys = np.sort(keys[keys != EMPTY])
    # Repeats are rarer in a sample than in the whole, in proportion to its size.
    if len(keys) >= 10 and (keys[1:] == keys[:-1]).mean() <= 0.05 * sampled / rows:
        spaces = pc.mean(pc.count_substring(pc.utf8_trim_whitespace(texts), " ")).as_py()
        return "free text" if spaces >= 2 else _ID_LIKE
    return None
