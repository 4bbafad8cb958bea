"""The error for a user's mistake, and how values are shown in messages."""

import difflib
import errno
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LONGEST_URL = 4096
FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A secret may hold any sign, so all from `user:` to the last `@` goes. A Path leaves one slash of two.
_USER_INFO = re.compile(r"(?:(?<=://)|(?<=\w:/))[^/\s:]*:\S*@|(?<=://)[^/\s]*@")
# Here the `@` may end a secret or lie in a query, so what is on either side of it may be a token.
_IN_DOUBT = re.compile(r"(https?://)[^/\s:]*:[^\s?]*\?[^\s=]*=\S*@\S*")
_QUERY = re.compile(r"(://[^\s?#]*)[?#][^\s'\"]*=[^\s'\"]*")


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class Refused(Exception):
    """A gate said no. The command then exits with status 3, which a scheduler can tell from a crash."""


def redact(text: str) -> str:
    """Take the user, password and query, where tokens travel, out of every URL in the text."""
    text = _IN_DOUBT.sub(r"\1...", text)
    return _QUERY.sub(r"\1", _USER_INFO.sub("", text))


def quote(value: object) -> str:
    # Before the cut, which could take the `@` that marks a secret.
    text = redact(str(value)[:_LONGEST_URL])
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


@contextmanager
def secrets_hidden() -> Iterator[None]:
    """Replace an error whose traceback, or that of its causes, would show a URL's secret."""
    try:
        yield
    except Exception as error:
        shown = "".join(traceback.format_exception(error))
        if redact(shown) == shown:
            raise
        if isinstance(error, UserError):
            raise UserError(str(error)) from None
        if isinstance(error, OSError):
            hidden = OSError(redact(str(error)))
            hidden.errno = error.errno
            raise hidden from None
        raise RuntimeError(redact(shown)) from None


@contextmanager
def full_disk_unwrapped() -> Iterator[None]:
    """Raise a full disk as the OSError that it is. `shutil` and MLflow keep only its text."""
    try:
        yield
    except Exception as error:
        shown = "".join(traceback.format_exception(error))
        for code in FULL_DISK:
            if os.strerror(code) in shown and getattr(error, "errno", None) != code:
                raise OSError(code, os.strerror(code)) from error
        raise


@contextmanager
def interrupt_kept() -> Iterator[None]:
    """Raise Ctrl-C as itself, and not as the error of a clean-up that then failed."""
    handled = sys.exc_info()[1]  # The caller may be dealing with an earlier one.
    try:
        yield
    except Exception as error:
        earlier = error.__context__
        while isinstance(earlier, Exception):
            earlier = earlier.__context__
        if isinstance(earlier, KeyboardInterrupt) and earlier is not handled:
            raise earlier from None
        raise
