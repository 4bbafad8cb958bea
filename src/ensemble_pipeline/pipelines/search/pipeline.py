"""The node that stands in for the design of the recipe in a search."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.search import nodes
from ensemble_pipeline.pipelines.stages import FOLDS, stage


def create_pipeline() -> Pipeline:
    settings = ["params:recipe_settings", "params:only", "params:time_limit", "params:metric"]
    search = Node(
        nodes.search_recipe,
        ["engine", *FOLDS, *settings],
        ["recipe", "search_trials"],
        name="search_recipe",
    )
    return stage("training", [search])
