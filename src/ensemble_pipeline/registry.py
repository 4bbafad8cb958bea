"""Learners and transforms by name."""

from typing import Protocol, TypeVar

from ensemble_pipeline.errors import UserError, quote, suggestion


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Entry = TypeVar("_Entry", bound=_Named)


class Registry(dict[str, _Entry]):
    def __init__(self, sort: str, *entries: _Entry) -> None:
        super().__init__((entry.name, entry) for entry in entries)
        self.sort = sort

    def register(self, entry: _Entry) -> None:
        self[entry.name] = entry

    def __missing__(self, name: str) -> _Entry:
        raise UserError(f"there is no {self.sort} {quote(name)}. {suggestion(name, self)}")
