"""What the product's pipelines have in common."""

import re
from collections.abc import Iterable

from kedro.pipeline import Node, Pipeline

# The product's pipelines in the order in which they run, and the namespace of each. Kedro-Viz opens
# with the namespaces folded, and more than a few in a row would make its labels too small to read.
STAGES = {
    "ingestion": "prepare.ingestion",
    "features": "prepare.features",
    "training": "learn.training",
    "ensembling": "learn.ensembling",
    "evaluation": "learn.evaluation",
    "prediction": "prediction",
}
# The datasets from which a node reads the rows of each fold.
FOLDS = ["feature_set", "labelled_parts", "split"]


def stage(name: str, nodes: Iterable[Node]) -> Pipeline:
    """Nodes under one namespace and tag. Their datasets keep their names."""
    return Pipeline(nodes, namespace=STAGES[name], prefix_datasets_with_namespace=False).tag(name)


def is_products(node: Node) -> bool:
    """False for a node that a user has added."""
    module = getattr(node.func, "__module__", "")
    names = (*STAGES, "search", "sweep", "update")
    return any(module == f"{__package__}.{name}.nodes" for name in names)


def short_name(node: Node) -> str:
    return node.name.removeprefix(f"{node.namespace}.")


def as_name(text: str) -> str:
    """A plugin's name in a form that Kedro takes for a node or a dataset."""
    return re.sub(r"\W", "_", text, flags=re.ASCII)
