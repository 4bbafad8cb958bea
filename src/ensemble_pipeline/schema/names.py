"""Find a column by the name that a person typed."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from ensemble_pipeline.errors import UserError, listing, quote, suggestion

LIST_MARK = "[]"
_SEPARATORS = re.compile(r"[\s_.-]")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def squash(name: str) -> str:
    """What `Monthly Fee`, `monthly_fee` and `monthlyFee` have in common."""
    return _SEPARATORS.sub("", fold(name))


def words(name: str) -> list[str]:
    """Split a name at dots, underscores, spaces and the humps of camel case."""
    return [word.casefold() for word in _WORDS.findall(name)]


def names_an_id(name: str) -> bool:
    return words(name)[-1:] in (["id"], ["ids"], ["uuid"], ["guid"])


def is_derived(name: str) -> bool:
    """Whether the column was computed from a list in a nested record."""
    return LIST_MARK in name


def match_columns(wanted: Collection[str], present: Collection[str]) -> dict[str, str]:
    """Pair the columns of two files: by exact name, and what is left by any letter case."""
    exact = set(wanted) & set(present)
    spare = {fold(name): name for name in present if name not in exact}
    return {
        name: name if name in exact else spare.pop(fold(name))
        for name in wanted
        if name in exact or fold(name) in spare
    }


def _abbreviates(short: str, full: str) -> bool:
    wanted, parts = (fold(name).replace(LIST_MARK, "").split(".") for name in (short, full))
    remaining = iter(parts[:-1])
    return wanted[-1] == parts[-1] and all(part in remaining for part in wanted[:-1])


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """An exact name wins, then another letter case, then a stored field, then a derived one."""
    columns = list(columns)
    if name in columns:
        return name
    partial = [column for column in columns if _abbreviates(name, column)]
    for matches in (
        [column for column in partial if fold(column) == fold(name)],
        [column for column in partial if fold(column).replace(LIST_MARK, "") == fold(name)],
        [column for column in partial if not is_derived(column)],
        partial,
    ):
        if len(matches) > 1:
            raise UserError(f"{quote(name)} could be any of {listing(matches)}. Name it in full.")
        if matches:
            return matches[0]
    return None


def require_column(name: str, columns: Collection[str], setting: str) -> str:
    if (column := find_column(name, columns)) is None:
        raise UserError(f"{setting}: there is no column {quote(name)}. {suggestion(name, columns)}")
    return column
