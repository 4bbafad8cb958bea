"""Read and write recipe files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ensemble_pipeline.errors import UserError, located, suggestion
from ensemble_pipeline.recipes.changes import changed, merge
from ensemble_pipeline.recipes.recipe import Recipe, explain
from ensemble_pipeline.recipes.segments import with_segments
from ensemble_pipeline.recipes.text import parse_yaml

_PACKAGE = Path(__file__).parents[1]
# The wheel carries a copy of the project's conf/.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    built_in = {path.stem: path for path in sorted((CONF / "recipes").rglob("*.yml"))}
    path = built_in.get(name) or (folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        raise UserError(f"it is neither a file nor a built-in recipe. {suggestion(name, built_in)}")
    if path in chain:
        raise UserError("it extends itself.")
    given = parse_yaml(path.read_bytes())
    if not isinstance(given, dict):
        raise UserError("it must be a map with the key `models` or `extends`.")
    if parent := given.pop("extends", None):
        with located(f"extends {parent}"):
            inherited = _read(str(parent), path.parent, (*chain, path))
        given = merge(inherited, given) | {key: given[key] for key in given.keys() & {"vary"}}
    return _without_removed(given)


def _without_removed(given: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(given.get("models"), dict):
        return given
    return given | {"models": {key: own for key, own in given["models"].items() if own is not None}}


def load_recipe(
    name: str, changes: Mapping[str, Any] | None = None, folder: Path | None = None
) -> Recipe:
    """A built-in recipe, or a file found from `folder`, with any `changes` by dotted key."""
    with located(f"recipe {name}"):
        written = _read(name, folder or Path.cwd(), ())
        written.pop("vary", None)
        given = with_segments(changed(written, changes or {}), written)
        try:
            return Recipe.model_validate(_without_removed(given))
        except ValidationError as error:
            raise UserError(explain(error)) from None


def varied_in(name: str, folder: Path) -> Any:
    """What a recipe gives a sweep to vary."""
    return _read(name, folder, ()).get("vary")


def dump_recipe(recipe: Recipe) -> str:
    contents = recipe.model_dump(mode="json")
    return yaml.safe_dump(
        contents, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
