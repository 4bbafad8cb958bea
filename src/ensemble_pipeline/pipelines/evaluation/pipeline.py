"""From the ensemble to the leaderboard, the report and the published model."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.evaluation import nodes
from ensemble_pipeline.pipelines.stages import FOLDS, stage

# Saved in this order. The folder comes last, and moves the drafts of the documents into place.
PUBLISHED = (
    "results",
    "leaderboard",
    "trained_recipe",
    "out_of_fold",
    "report",
    "model",
    "output_folder",
)


def describing(ensemble: str, parts: str, importance: str, effects: str) -> list[Node]:
    """The nodes that find what the columns do, between the datasets of these names."""
    given = ["engine", ensemble, parts]
    return [
        Node(nodes.rank_columns, given, importance, name="rank_columns"),
        Node(nodes.trace_effects, [*given, importance], effects, name="trace_effects"),
    ]


def publishing(inputs: list[str]) -> Node:
    return Node(nodes.publish, inputs, {name: name for name in PUBLISHED}, name="publish")


def create_pipeline() -> Pipeline:
    fitted = ["ensemble", *FOLDS, "encodings", "plan", "fits"]
    measured = ["held_out_logits", "stacking_weights", "test_scores"]
    steps = [
        Node(
            nodes.score_test_rows,
            ["engine", "ensemble", "test_parts"],
            "test_scores",
            name="score_test_rows",
        ),
        *describing("ensemble", "train_parts", "importance", "effects"),
        Node(
            nodes.evaluate,
            [
                *fitted,
                *measured,
                "leaks",
                "params:metric",
                "validation_parts",
                "rankings",
                "recipe",
            ],
            "figures",
            name="evaluate",
        ),
        publishing(
            ["ensemble", "figures", "table_summary", "recipe", *measured, "importance", "effects"]
        ),
    ]
    return stage("evaluation", steps)
