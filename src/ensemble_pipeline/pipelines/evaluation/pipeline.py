"""From the ensemble to the leaderboard, the report and the published model."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.evaluation import nodes
from ensemble_pipeline.pipelines.stages import FOLDS, stage

# Saved in this order. The folder comes last, and moves the drafts of the documents into place.
_PUBLISHED = (
    "results",
    "leaderboard",
    "trained_recipe",
    "out_of_fold",
    "report",
    "model",
    "output_folder",
)


def create_pipeline() -> Pipeline:
    measured = ["held_out_logits", "stacking_weights", "test_scores"]
    steps = [
        Node(
            nodes.score_test_rows,
            ["engine", "ensemble", "test_parts"],
            "test_scores",
            name="score_test_rows",
        ),
        Node(
            nodes.rank_columns,
            ["engine", "ensemble", "train_parts"],
            "importance",
            name="rank_columns",
        ),
        Node(
            nodes.evaluate,
            [*FOLDS, "encodings", "plan", "fits", *measured, "leaks", "params:metric"],
            "figures",
            name="evaluate",
        ),
        Node(
            nodes.publish,
            ["ensemble", "figures", "table_summary", "recipe", *measured, "importance"],
            {name: name for name in _PUBLISHED},
            name="publish",
        ),
    ]
    return stage("evaluation", steps)
