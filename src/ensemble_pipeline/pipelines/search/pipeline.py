"""Stands in for the design of the recipe, and searches for its structure and subsets."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.search import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(nodes.search_recipe, ["folds", "params:recipe"], "recipe", name="search_recipe"),
        ]
    )
