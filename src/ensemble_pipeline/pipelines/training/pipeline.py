"""From the recipe to a plan, and from the plan to each learner's fits."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.pipelines.stages import FOLDS, as_name, stage
from ensemble_pipeline.pipelines.training import nodes


def create_pipeline() -> Pipeline:
    to_fit = ["engine", *FOLDS, "encodings", "plan", "params:metric"]
    learners = [
        Node(
            nodes.fit_node(name),
            to_fit,
            f"fits_by_{as_name(name)}",
            name=f"fit_{as_name(name)}",
            tags="fit",
        )
        for name in LEARNERS
    ]
    learners_fits = [node.outputs[0] for node in learners]
    to_learn = ["engine", *FOLDS, "rankings", "recipe"]
    learned = ["arithmetic", "combinations", "text_scores"]
    steps = [
        Node(
            nodes.design_recipe,
            ["engine", *FOLDS, "params:recipe_settings", "params:only", "params:time_limit"],
            "recipe",
            name="design_recipe",
        ),
        Node(
            nodes.select_subsets,
            ["feature_set", "rankings", "recipe", "params:recipe_settings"],
            ["subsets", "selected_features"],
            name="select_subsets",
        ),
        Node(nodes.find_arithmetic, to_learn, "arithmetic", name="find_arithmetic"),
        Node(nodes.combine_categories, to_learn, "combinations", name="combine_categories"),
        Node(nodes.score_text, to_learn, "text_scores", name="score_text"),
        Node(
            nodes.encode,
            ["engine", *FOLDS, "rankings", "subsets", "recipe", *learned],
            "encodings",
            name="encode",
        ),
        Node(
            nodes.plan_fits,
            ["engine", *FOLDS, "recipe", "test_parts", "encodings"],
            "plan",
            name="plan_fits",
        ),
        *learners,
        Node(nodes.fit_spares, [*to_fit, *learners_fits], "fits", name="fit_spares", tags="fit"),
    ]
    return stage("training", steps)
