"""From the ensemble to the leaderboard, the report and the published model."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.evaluation import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                nodes.score_test_rows,
                ["ensemble", "test_parts"],
                "test_scores",
                name="score_test_rows",
            ),
            Node(
                nodes.rank_columns, ["ensemble", "train_parts"], "importance", name="rank_columns"
            ),
            Node(
                nodes.rank_models,
                [
                    "schema",
                    "feature_space",
                    "plan",
                    "fits",
                    "out_of_fold",
                    "combination",
                    "test_scores",
                    "importance",
                ],
                "leaderboard",
                name="rank_models",
            ),
            Node(
                nodes.publish, ["ensemble", "leaderboard", "out_of_fold"], "model", name="publish"
            ),
        ]
    )
