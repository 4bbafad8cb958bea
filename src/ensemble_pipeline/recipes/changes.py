"""Changes to a recipe: by a recipe that extends it, or by dotted keys such as `validation.folds`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ensemble_pipeline.errors import UserError, located, quote, suggestion
from ensemble_pipeline.features.expressions import parse_expression
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.recipes.text import parse_yaml

# The groups whose keys are names of columns, each with an example.
BY_COLUMN = {"derive": "ratio=debt/income", "monotone": "age=up"}


def merge(base: Any, changes: Any) -> Any:
    """Maps are merged key by key. A sub-model that changes its learner loses its settings."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("learner", base.get("learner")) != base.get("learner"):
        base = {key: value for key, value in base.items() if key != "settings"}
    return base | {key: merge(base.get(key), value) for key, value in changes.items()}


def dotted(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, Mapping) and value:
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def parse_assignments(given: Mapping[str, Any] | Sequence[str] | str | None) -> dict[str, Any]:
    """From a map, or from texts of the form KEY=VALUE, in which the value is YAML."""
    if isinstance(given, Mapping):
        return dotted(given)
    changes: dict[str, Any] = {}
    for text in [given] if isinstance(given, str) else given or ():
        key, sign, value = str(text).partition("=")
        with located(f"--set {text}"):
            if not sign:
                raise UserError("write KEY=VALUE, as in models.trees.settings.depth=4.")
            changes |= dotted({key.strip(): parse_yaml(value)})
    return changes


def by_column(group: str, given: Any) -> dict[str, Any]:
    """The dotted keys of `--derive` or `--monotone`, from a map or from texts of the form NAME=VALUE."""
    if isinstance(given, Mapping):
        return dotted(given, f"{group}.")
    changes: dict[str, Any] = {}
    for text in given if isinstance(given, list | tuple) else filter(None, [given]):
        # An expression may hold the sign, and so may the name of a table's column.
        name, _, value = (
            str(text).partition("=") if group == "derive" else str(text).rpartition("=")
        )
        name, value = name.strip().strip("`"), value.strip()
        if not name or not value or value.startswith("="):
            raise UserError(f"--{group} {text}: write it as in {BY_COLUMN[group]}.")
        if group == "derive":
            with located(f"--derive {name}"):
                parse_expression(value)
        if changes.setdefault(f"{group}.{name}", value) != value:
            raise UserError(f"--{group} names {quote(name)} twice. Remove one.")
    return changes


def _path(key: str, recipe: Mapping[str, Any]) -> list[str]:
    """The steps of a dotted key. The name of a sub-model or a subset may itself hold dots."""
    group, _, rest = key.partition(".")
    if group not in Recipe.model_fields:
        raise UserError(f"a recipe has no {quote(group)}. {suggestion(group, Recipe.model_fields)}")
    if group in BY_COLUMN and rest:
        return [group, rest]
    names = recipe.get(group) if isinstance(recipe.get(group), dict) else {}
    for name in sorted(names or (), key=len, reverse=True):
        if f"{rest}.".startswith(f"{name}."):
            return [group, name, *rest[len(name) :].split(".")[1:]]
    return key.split(".")


def changed(recipe: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The contents of a recipe file, with a new value at each dotted key."""
    nested: dict[str, Any] = {}
    for key, value in changes.items():
        *steps, last = _path(key, recipe)
        place = nested
        for step in steps:
            if not isinstance(place.get(step), dict):
                place[step] = {}
            place = place[step]
        place[last] = value
    known, models = recipe.get("models") or {}, nested.get("models")
    for name, model in models.items() if isinstance(models, dict) else ():
        if name not in known and not (isinstance(model, dict) and "learner" in model):
            raise UserError(
                f"models: there is no {quote(name)}, and a new sub-model needs a learner. "
                + suggestion(name, known)
            )
    return dict(merge(recipe, nested))
