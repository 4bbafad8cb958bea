"""Settings of the whole process, which may be a user's: changed for a block, and then put back."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedChange:
    """A change that blocks in several threads share. The first in makes it, and the last undoes it.

    If each block saved and restored for itself, one could restore what another had set.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change = change
        self._lock = threading.Lock()
        self._undo = ExitStack()
        self._blocks = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._blocks:
                self._undo.enter_context(self._change())
            self._blocks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._blocks -= 1
            if not self._blocks:
                self._undo.close()


@contextmanager
def variables_restored(*names: str) -> Iterator[None]:
    """Put these environment variables back as they were, whatever the block does to them."""
    found = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in found.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def variable_defaults(defaults: Mapping[str, str]) -> Iterator[None]:
    """Set, for the block, those of the environment variables that the user has not."""
    unset = {name: value for name, value in defaults.items() if name not in os.environ}
    with variables_restored(*unset):
        os.environ.update(unset)
        yield
