"""Keys that a record holds in place of one that the model knows, which must not pass for extras."""

import re
from collections.abc import Callable, Collection, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.cells import plain
from ensemble_pipeline.schema.names import (
    LIST_MARK,
    fold_name,
    lies_within,
    match_columns,
    squash,
    words,
)

_ALIKE = 0.8
_SHORTEST_STEM = 3


def _resembles(first: str, second: str) -> bool:
    """A slip in spelling, or the same words with more beside them. `x1` is not like `x2`."""
    first_path, second_path = first.split("."), second.split(".")
    while (
        len(first_path) > 1
        and len(second_path) > 1
        and fold_name(first_path[0]) == fold_name(second_path[0])
    ):
        del first_path[0], second_path[0]
    if len(first_path) > 1 and len(second_path) > 1 and first_path[-1] == second_path[-1]:
        del first_path[-1], second_path[-1]
    short, long = sorted((".".join(first_path), ".".join(second_path)), key=len)
    letters = [re.sub(r"\d", "", squash(name)) for name in (short, long)]
    numbered = all(re.search(r"\d", name) for name in (short, long))
    if letters[0] == letters[1] and numbered:
        return False
    if len(short) >= _SHORTEST_STEM and words(short) and set(words(short)) <= set(words(long)):
        return True
    swapped = len(short) > _SHORTEST_STEM and sorted(squash(short)) == sorted(squash(long))
    return swapped or SequenceMatcher(None, squash(short), squash(long)).ratio() >= _ALIKE


@lru_cache(256)
def _suspects(
    used: tuple[str, ...], known: tuple[str, ...], present: tuple[str, ...]
) -> list[tuple[str, str]]:
    """Each key that is present and may be meant for a column that is absent, with the complaint."""
    found = match_columns(known, present)
    absent = [name for name in used if name not in found]
    unknown = [key for key in present if key not in found.values()] if absent else []
    suspects = []
    for key in unknown:
        for name in absent:
            if key == name + LIST_MARK and LIST_MARK in name and not name.endswith(LIST_MARK):
                complaint = f"{quote(name)} holds a word or a list, where a number is expected."
            elif lies_within(key, name) and not name.endswith(LIST_MARK):
                complaint = f"{quote(name)} holds a list or an object, where one value is expected."
            elif lies_within(name, key):
                complaint = f"{quote(key)} holds one value, where a list or an object is expected."
            elif _resembles(key, name):
                complaint = (
                    f"there is no {quote(name)}, but there is {quote(key)}, which the model does not "
                    f"know. Rename it, or give {quote(name)} as empty."
                )
            else:
                continue
            suspects.append((key, complaint))
    return suspects


def refuse_lookalikes(
    used: tuple[str, ...],
    known: tuple[str, ...],
    present: Collection[str],
    is_filled: Callable[[str], bool],
) -> None:
    """`used` are the model's features' columns, and `known` all those of its training rows."""
    for key, complaint in _suspects(used, known, tuple(present)):
        if is_filled(key):
            raise UserError(complaint)


def check_record(used: tuple[str, ...], known: tuple[str, ...], record: Mapping[str, Any]) -> None:
    """`refuse_lookalikes` for one flat record."""
    refuse_lookalikes(used, known, record, lambda key: plain(record[key]) is not None)
