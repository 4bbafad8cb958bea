"""From fits to out-of-fold predictions and their combination."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.ensembling import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                nodes.gather_out_of_fold, ["plan", "fits"], "out_of_fold", name="gather_out_of_fold"
            ),
            Node(nodes.combine, ["plan", "out_of_fold"], "combination", name="combine"),
            Node(
                nodes.assemble,
                ["plan", "fits", "out_of_fold", "combination"],
                "ensemble",
                name="assemble",
            ),
        ]
    )
