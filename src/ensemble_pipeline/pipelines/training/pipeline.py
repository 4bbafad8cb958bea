"""Plan, then fit. Each learner's node adds its fits, and hands on the time that it did not use."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.pipelines.training import nodes


def create_pipeline() -> Pipeline:
    outputs = [f"fits_up_to_{learner}" for learner in list(LEARNERS)[:-1]] + ["fits"]
    return Pipeline(
        [
            Node(
                nodes.plan_fits,
                ["folds", "fold_features", "recipe", "test_parts"],
                "plan",
                name="plan_fits",
            ),
            *(
                Node(
                    nodes.fit_node(learner),
                    ["plan", *outputs[:i][-1:]],
                    outputs[i],
                    name=f"fit_{learner}",
                )
                for i, learner in enumerate(LEARNERS)
            ),
        ]
    )
