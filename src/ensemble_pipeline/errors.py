"""The error for a user's mistake, and how values are shown in messages."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@|(?<=://)[^/\s:@]+:(?!\d+/)\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*")


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def redact(text: str) -> str:
    """Take the user, password and query, where tokens travel, out of every URL in the text."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))


def quote(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listing(values: Iterable[object], most: int = 8) -> str:
    shown = [quote(value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """Name the nearest known name or, if none is near, the first few."""
    by_folded = {name.casefold(): name for name in known}
    if near := difflib.get_close_matches(wanted.casefold(), by_folded, n=1):
        return f"Did you mean {quote(by_folded[near[0]])}?"
    return f"Choose from {listing(by_folded.values())}."


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put the name of a file or setting before any mistake found inside the block."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
