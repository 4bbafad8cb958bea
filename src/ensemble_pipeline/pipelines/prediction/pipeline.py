"""From the published model and new rows to a file of probabilities."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.prediction import nodes
from ensemble_pipeline.pipelines.stages import stage


def create_pipeline() -> Pipeline:
    settings = ["params:reading", "params:keep", "params:explain"]
    predict = Node(
        nodes.predict,
        ["engine", "model", "scoring_table", *settings],
        "predictions",
        name="predict",
    )
    return stage("prediction", [predict])
