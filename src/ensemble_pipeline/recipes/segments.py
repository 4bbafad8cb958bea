"""`roles.segments`: a recipe writes `$player` for a column, so that a user can name another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ensemble_pipeline.errors import UserError, located, quote, suggestion
from ensemble_pipeline.structures.language import Structure, parse


def segments_of(recipe: Mapping[str, Any]) -> dict[str, str]:
    """Each column, under the name by which the recipe calls it."""
    roles = recipe.get("roles")
    segments = (roles.get("segments") if isinstance(roles, dict) else None) or {}
    if not isinstance(segments, dict) or None in segments.values():
        raise UserError("roles.segments: give each name a column, as in {player: region}.")
    return {f"${name}": str(column) for name, column in segments.items()}


def _renamed(structure: Structure, columns: Mapping[str, str]) -> Structure:
    inner = tuple(_renamed(own, columns) for own in structure.inner)
    return replace(
        structure, column=columns.get(str(structure.column), structure.column), inner=inner
    )


def with_segments(recipe: dict[str, Any], written: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe with real columns alone. `written` is its file, before any changes by key."""
    if not (columns := segments_of(recipe)):
        return recipe
    if unknown := sorted(columns.keys() - (known := segments_of(written))):
        advice = suggestion(unknown[0], known) if known else "Name columns in its structures."
        raise UserError(f"roles.segments: the recipe has no {quote(unknown[0])}. {advice}")
    roles = {key: own for key, own in recipe["roles"].items() if key != "segments"}
    if isinstance(categorical := roles.get("categorical"), list):
        roles["categorical"] = [columns.get(str(name), name) for name in categorical]
    models = recipe.get("models")
    for name, model in models.items() if isinstance(models, dict) else ():
        if isinstance(model, dict) and isinstance(model.get("structure"), str):
            with located(f"models.{name}.structure"):
                model["structure"] = str(_renamed(parse(model["structure"]), columns))
    return recipe | {"roles": roles}
