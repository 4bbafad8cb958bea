"""JSON Lines, and a JSON array of records."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading.opening import read_lines
from ensemble_pipeline.schema.nested import flatten

_LONGEST_ARRAY = 64 * limits.LINE_BYTES


def _decode(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = line + text[: error.pos].rstrip().count("\n")
        raise UserError(
            f"line {place:,} is not valid JSON ({error.msg}). Write one whole record on each line."
        ) from None
    except (RecursionError, ValueError):
        raise UserError(
            f"line {line:,} is nested more than {limits.JSON_DEPTH} deep or holds a vast number."
        ) from None


def read_records(url: str, encoding: str, is_array: bool) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each flattened record with its line or, in an array, its position."""
    values: Iterator[tuple[int, Any]]
    if is_array:
        lines = read_lines(url, encoding, _LONGEST_ARRAY)
        size = itertools.accumulate(map(len, read_lines(url, encoding, _LONGEST_ARRAY)))
        if any(total > _LONGEST_ARRAY for total in size):
            raise UserError(f"a JSON array may have {_LONGEST_ARRAY >> 20} MiB. Use JSON Lines.")
        values = enumerate(_decode("".join(lines), 1), 1)
    else:
        numbered = enumerate(read_lines(url, encoding), 1)
        values = ((line, _decode(text, line)) for line, text in numbered if text.strip())
    for line, value in values:
        try:
            if not isinstance(value, dict):
                raise UserError("a record must be a JSON object.")
            yield line, flatten(value)
        except UserError as error:
            raise UserError(f"{'record' if is_array else 'line'} {line:,}: {error}") from None
