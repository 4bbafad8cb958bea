"""Read and write recipe files."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ensemble_pipeline.errors import UserError, located, quote, suggestion
from ensemble_pipeline.recipes.recipe import Recipe, explain

_PACKAGE = Path(__file__).parents[1]
# The wheel carries a copy of the project's conf/.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


class _Loader(yaml.SafeLoader):
    """Leaves `no` and `007` as text for pydantic to convert, and refuses a repeated key."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key in keys:
            if keys.count(key) > 1:
                raise UserError(f"the key {quote(key)} is given twice. Rename or remove one.")
        return super().construct_mapping(node, deep)


def _merge(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("learner", base.get("learner")) != base.get("learner"):
        base = {key: value for key, value in base.items() if key != "settings"}
    return base | {key: _merge(base.get(key), value) for key, value in changes.items()}


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    built_in = {path.stem: path for path in sorted((CONF / "recipes").glob("*.yml"))}
    path = built_in.get(name) or (folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        raise UserError(f"it is neither a file nor a built-in recipe. {suggestion(name, built_in)}")
    if path in chain:
        raise UserError("it extends itself.")
    try:
        given = yaml.load(path.read_bytes(), _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"it is not valid YAML: {error}") from None
    if not isinstance(given, dict):
        raise UserError("it must be a map with the key `models` or `extends`.")
    if parent := given.pop("extends", None):
        with located(f"extends {parent}"):
            given = _merge(_read(str(parent), path.parent, (*chain, path)), given)
    if isinstance(given.get("models"), dict):
        given["models"] = {
            key: model for key, model in given["models"].items() if model is not None
        }
    return dict(given)


def load_recipe(name: str) -> Recipe:
    with located(f"recipe {name}"):
        try:
            return Recipe.model_validate(_read(name, Path.cwd(), ()))
        except ValidationError as error:
            raise UserError(explain(error)) from None


def dump_recipe(recipe: Recipe) -> str:
    contents = recipe.model_dump(mode="json")
    return yaml.safe_dump(
        contents, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
