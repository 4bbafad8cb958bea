"""Find a column by the name that a person typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache

from ensemble_pipeline.errors import UserError, listing, quote, suggestion

LIST_MARK = "[]"
_SEPARATORS = re.compile(r"[\s_.-]")
_STEP = re.compile(r"\.|\[\]")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")


def whole_column(name: str) -> str:
    """The list that a field of its items comes from. Any other column is its own."""
    return name.partition(LIST_MARK)[0]


@lru_cache(2**15)
def fold_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


@lru_cache(2**15)
def squash(name: str) -> str:
    """What `Monthly Fee`, `monthly_fee` and `monthlyFee` have in common."""
    return _SEPARATORS.sub("", fold_name(name))


def words(name: str) -> list[str]:
    """Split a name at dots, underscores, spaces and the humps of camel case."""
    return [word.casefold() for word in _WORDS.findall(name)]


def names_an_id(name: str) -> bool:
    return words(name)[-1:] in (["id"], ["ids"], ["uuid"], ["guid"])


def is_derived(name: str) -> bool:
    """Whether the column was computed from a list in a nested record."""
    return LIST_MARK in name


def match_columns(wanted: Collection[str], present: Collection[str]) -> dict[str, str]:
    """Pair the columns of two files: by exact name, then in any letter case, then in any spacing."""
    exact = set(present)
    pairs = {name: name for name in wanted if name in exact}
    if len(pairs) in (len(wanted), len(present)):
        return pairs
    spare = {fold_name(name): name for name in present if name not in pairs}
    for name in wanted:
        if name not in pairs and fold_name(name) in spare:
            pairs[name] = spare.pop(fold_name(name))
    unpaired = [name for name in wanted if name not in pairs]
    # `a1_1` and `a11` come to the same letters, so spacing is ignored only where that is safe.
    uses = Counter(map(squash, [*wanted, *spare.values()]))
    respelt = {squash(name): name for name in spare.values() if uses[squash(name)] == 2}
    return pairs | {name: respelt[squash(name)] for name in unpaired if squash(name) in respelt}


def lies_within(inner: str, outer: str) -> bool:
    """Whether one name is that of a field or a list under the other."""
    return fold_name(inner).startswith((fold_name(outer) + ".", fold_name(outer) + LIST_MARK))


@lru_cache(256)
def needed_by(
    used: tuple[str, ...], known: tuple[str, ...], present: tuple[str, ...]
) -> tuple[bool, ...]:
    """For each name that is present, whether it is a used column or holds one.

    `known` are all the columns of the training rows.
    """
    found = match_columns(known, present)
    needed = {found[name] for name in used if name in found}
    outer = {fold_name(name[: step.start()]) for name in used for step in _STEP.finditer(name)}
    return tuple(name in needed or fold_name(name) in outer for name in present)


def _abbreviates(short: str, full: str) -> bool:
    wanted, parts = (fold_name(name).replace(LIST_MARK, "").split(".") for name in (short, full))
    remaining = iter(parts[:-1])
    return wanted[-1] == parts[-1] and all(part in remaining for part in wanted[:-1])


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """An exact name wins, then another letter case, then a stored field, then a derived one."""
    columns = list(columns)
    if name in columns:
        return name
    partial = [column for column in columns if _abbreviates(name, column)]
    for matches in (
        [column for column in partial if fold_name(column) == fold_name(name)],
        [
            column
            for column in partial
            if fold_name(column).replace(LIST_MARK, "") == fold_name(name)
        ],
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
