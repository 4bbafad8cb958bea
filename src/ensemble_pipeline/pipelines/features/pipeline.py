"""From parts to features, folds and each fold's ranking of the features."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.features.space import TRANSFORMS
from ensemble_pipeline.pipelines.features import nodes
from ensemble_pipeline.pipelines.stages import FOLDS, as_name, stage


def _transforms() -> list[Node]:
    given = ["engine", "sample", "schema", "params:transforms"]
    built_in = [
        Node(nodes.count_cards, given, "card_counts", name="count_cards"),
        Node(nodes.take_differences, given, "differences", name="take_differences"),
        Node(nodes.cut_text, given, "text_tokens", name="cut_text"),
        Node(
            nodes.compute_expressions,
            ["schema", "params:derive"],
            "expressions",
            name="compute_expressions",
        ),
    ]
    return built_in + [
        Node(
            nodes.transform_node(name),
            given,
            f"derived_by_{as_name(name)}",
            name=f"derive_{as_name(name)}",
        )
        for name in TRANSFORMS
        if name not in ("counts", "differences", "text")
    ]


def create_pipeline() -> Pipeline:
    transforms = _transforms()
    derived = [node.outputs[0] for node in transforms]
    rows = ["train_parts", "validation_parts", "schema"]
    steps = [
        Node(nodes.sample_rows, ["engine", *rows], "sample", name="sample_rows"),
        *transforms,
        Node(
            nodes.join_features,
            ["engine", *rows, "sample", "params:transforms", "params:monotone", *derived],
            ["feature_set", "labelled_parts", "leaks"],
            name="join_features",
        ),
        Node(
            nodes.tabulate_features,
            ["engine", "train_parts", "feature_set", "sample"],
            "feature_table",
            name="tabulate_features",
        ),
        Node(
            nodes.split_rows,
            [
                "engine",
                "feature_set",
                "labelled_parts",
                "params:validation",
                "params:seed",
                "params:time_limit",
            ],
            "split",
            name="split_rows",
        ),
        Node(
            nodes.rank_by_kbest_and_rfe,
            ["engine", *FOLDS],
            "rankings",
            name="rank_by_kbest_and_rfe",
        ),
    ]
    return stage("features", steps)
