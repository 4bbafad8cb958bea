"""From the published model and new rows to a file of probabilities."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.prediction import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(nodes.predict, ["model", "scoring_table"], "predictions", name="predict"),
        ]
    )
