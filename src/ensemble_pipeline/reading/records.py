"""JSON Lines, and a JSON array of records. Both are read a record at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, Any

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.reading.opening import open_text, read_lines
from ensemble_pipeline.reading.pieces import WHOLE, Piece
from ensemble_pipeline.schema.nested import flatten

_SPACE = re.compile(r"\s*")
_TOO_DEEP = f"is nested more than {limits.JSON_DEPTH} deep or holds a vast number."
_AS_RECORDS = "In pandas, write it with to_json(orient='records')."
_PANDAS_KEYS = ({"columns", "index", "data"}, {"columns", "data"}, {"schema", "data"})


@dataclass(frozen=True)
class Record:
    """A flattened record. `place` is as in `line 7`, and `size` counts its characters."""

    cells: dict[str, Any]
    place: str
    size: int


def _record(value: Any, place: str, size: int) -> Record:
    if not isinstance(value, dict):
        raise UserError(f"{place}: a record must be a JSON object. {_AS_RECORDS}")
    try:
        return Record(flatten(value), place, size)
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _is_a_whole_table(value: Any) -> bool:
    """Whether an object has one of the layouts in which pandas writes a frame."""
    if not isinstance(value, dict) or not value:
        return False
    if set(value) in _PANDAS_KEYS:
        return isinstance(value["data"], list)
    if not all(isinstance(inner, dict) and inner for inner in value.values()):
        return False
    by_column = all(key.isdigit() for inner in value.values() for key in inner)
    return by_column or all(key.isdigit() for key in value)


def read_json_lines(url: str, encoding: str, piece: Piece = WHOLE) -> Iterator[Record]:
    lines = read_lines(url, encoding, piece)
    head = list(islice(lines, 2))
    is_alone = piece == WHOLE and not "".join(head[1:]).strip()
    for number, line in enumerate(chain(head, lines), 1):
        if not line.strip():
            continue
        place = f"line {number:,}"
        try:
            value = json.loads(line)
        except json.JSONDecodeError as error:
            remedy = "Write one whole record on each line."
            if line.strip() == "{":
                remedy += f" {_AS_RECORDS}"
            raise UserError(f"{place} is not valid JSON ({error.msg}). {remedy}") from None
        except (RecursionError, ValueError):
            raise UserError(f"{place} {_TOO_DEEP}") from None
        if number == 1 and is_alone and _is_a_whole_table(value):
            raise UserError(f"it holds a whole table as one JSON object. {_AS_RECORDS}")
        yield _record(value, place, len(line))


class _Window:
    """A position in a text, with at least the longest allowed record in view."""

    def __init__(self, file: IO[str]) -> None:
        self.file, self.text, self.position = file, "", 0
        self.lines_passed, self.ended = 0, False

    def next_mark(self) -> str:
        """Move to the next character that is not a space. It is empty at the end of the text."""
        while True:
            if not self.ended and len(self.text) - self.position <= limits.LINE_BYTES:
                more = self.file.read(2 * limits.LINE_BYTES)
                self.lines_passed += self.text.count("\n", 0, self.position)
                self.text, self.position = self.text[self.position :] + more, 0
                self.ended = not more
            start = self.position
            self.position = _SPACE.match(self.text, start).end()  # type: ignore[union-attr]
            if self.ended or len(self.text) - self.position > limits.LINE_BYTES:
                return self.text[self.position : self.position + 1]

    def invalid(self, position: int, reason: str) -> UserError:
        line = self.lines_passed + self.text[:position].rstrip().count("\n") + 1
        return UserError(f"line {line:,} is not valid JSON ({reason}). Mend it, or save it again.")

    def record(self, decoder: json.JSONDecoder, place: str) -> Record:
        self.next_mark()
        start = self.position
        too_long = f"{place} is longer than the limit of {limits.LINE_BYTES >> 20} MiB. Shorten it."
        try:
            value, self.position = decoder.raw_decode(self.text, start)
        except json.JSONDecodeError as error:
            unclosed = error.msg.startswith("Unterminated string") and not self.ended
            if unclosed or error.pos - start > limits.LINE_BYTES:
                raise UserError(too_long) from None
            raise self.invalid(error.pos, error.msg) from None
        except (RecursionError, ValueError):
            raise UserError(f"{place} {_TOO_DEEP}") from None
        if self.position - start > limits.LINE_BYTES:
            raise UserError(too_long)
        return _record(value, place, self.position - start)


def read_json_array(url: str, encoding: str) -> Iterator[Record]:
    with open_text(url, encoding) as file:
        window, decoder, count = _Window(file), json.JSONDecoder(), 0
        window.next_mark()
        window.position += len("[")
        while (mark := window.next_mark()) != "]":
            if count and mark != ",":
                raise window.invalid(window.position, "Expecting ',' or ']'")
            if count:
                window.position += len(",")
            count += 1
            yield window.record(decoder, f"record {count:,}")
        window.position += len("]")
        if window.next_mark():
            raise window.invalid(window.position + 1, "Extra data")
