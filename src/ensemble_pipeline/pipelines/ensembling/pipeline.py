"""From fits to held-out logits, their combination and the ensemble."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.ensembling import nodes
from ensemble_pipeline.pipelines.stages import FOLDS, stage


def create_pipeline() -> Pipeline:
    judged = ["labelled_parts", "split", "held_out_logits", "stacking_weights", "validation_parts"]
    steps = [
        Node(
            nodes.gather_logits,
            ["engine", *FOLDS, "plan", "fits"],
            "held_out_logits",
            name="gather_logits",
        ),
        Node(
            nodes.average_or_stack,
            ["held_out_logits", "split", "recipe", "params:metric"],
            "stacking_weights",
            name="average_or_stack",
        ),
        Node(
            nodes.assemble,
            ["feature_set", "split", "encodings", "plan", "fits", "stacking_weights"],
            "assembled",
            name="assemble",
        ),
        Node(
            nodes.decide_and_record,
            ["engine", "assembled", *judged, "recipe", "params:metric", "params:decision_rule"],
            "ensemble",
            name="decide_and_record",
        ),
    ]
    return stage("ensembling", steps)
