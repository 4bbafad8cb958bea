"""Bring the contents of an older model up to the present format, before any object is built.

Each step takes the list of objects in `contents.json` from one format to the next. An old way of
reading cells is written into the model as its rules, so that it scores as it did.
"""

from collections.abc import Callable
from typing import Any

Entry = dict[str, Any]


def _new(tag: str, **fields: object) -> Entry:
    return {"class": tag, "fields": fields}


def _from_format_1(objects: list[Entry]) -> None:
    """A column held only the order of its dates. All other rules were fixed, and are these."""
    for entry in objects:
        if entry.get("class") == "Ensemble":
            entry["fields"]["feature_set"] = entry["fields"].pop("space")
        if entry.get("class") != "Column":
            continue
        fields = entry["fields"]
        spelling = objects[fields.pop("spelling")["object"]]["fields"]
        fields["numbers"] = _new("NumberRules", decimal=None, duration_unit="ms")
        fields["dates"] = _new("DateRules", order=spelling["dates"], first_year=None, years=None)
        fields["keys"] = _new("KeyRules", fold_case=False, short_dates=False)


_STEPS: dict[int, Callable[[list[Entry]], None]] = {1: _from_format_1}


def migrate(objects: list[Entry], old_format: int, new_format: int) -> None:
    for number in range(old_format, new_format):
        _STEPS[number](objects)
