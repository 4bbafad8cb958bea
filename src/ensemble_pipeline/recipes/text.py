"""YAML as people write it in recipes."""

from typing import Any

import yaml

from ensemble_pipeline.errors import UserError, quote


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


def parse_yaml(text: str | bytes) -> Any:
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"it is not valid YAML: {error}") from None
