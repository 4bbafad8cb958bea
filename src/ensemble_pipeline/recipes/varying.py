"""The settings of a sweep: every combination of the values that are given for each key."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.recipes.changes import dotted
from ensemble_pipeline.recipes.text import parse_yaml

# The options of a run that may vary, beside the keys of its recipe.
VARIED_OPTIONS = ("sample", "only")
_EXAMPLE = "--vary models.trees.settings.depth=4 --vary models.trees.settings.depth=6"


def values_by_key(given: Any) -> dict[str, list[Any]]:
    """From a map of lists, or from texts of the form KEY=VALUE, in which the value is YAML."""
    if isinstance(given, Mapping):
        return {key: own if isinstance(own, list) else [own] for key, own in dotted(given).items()}
    values: dict[str, list[Any]] = {}
    for text in given if isinstance(given, list | tuple) else filter(None, [given]):
        key, sign, value = str(text).partition("=")
        with located(f"--vary {text}"):
            if not (sign and value.strip()):
                raise UserError(f"write KEY=VALUE, as in {_EXAMPLE}.")
            values.setdefault(key.strip(), []).append(parse_yaml(value))
    return values


def as_written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(as_written, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def combinations(values: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """The changes that each setting makes, by dotted key. The last key changes fastest."""
    for key, own in values.items():
        if repeated := [value for place, value in enumerate(own) if value in own[:place]]:
            raise UserError(f"--vary {key} has {quote(as_written(repeated[0]))} twice. Remove one.")
    count = math.prod(map(len, values.values()))
    if count < 2:
        raise UserError(f"a sweep needs two settings. Give --vary once for each value: {_EXAMPLE}.")
    if count > limits.SETTINGS:
        raise UserError(
            f"--vary makes {count:,} settings, and the limit is {limits.SETTINGS}. Vary fewer keys."
        )
    each = itertools.product(*values.values())
    settings = [dotted(dict(zip(values, own, strict=True))) for own in each]
    for key in itertools.chain.from_iterable(settings):
        if key.partition(".")[0] in ("validation", "roles"):
            raise UserError(
                f"--vary {key}: all settings have the same columns and folds. Pass it to --set."
            )
    return settings
