"""From parts to folds, the final recipe and each fold's own features."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.features import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                nodes.derive_features,
                ["train_parts", "validation_parts", "schema", "params:recipe"],
                "feature_space",
                name="derive_features",
            ),
            Node(nodes.split_rows, ["feature_space", "params:recipe"], "folds", name="split_rows"),
            Node(nodes.design_recipe, ["folds", "params:recipe"], "recipe", name="design_recipe"),
            Node(
                nodes.select_and_encode,
                ["folds", "recipe"],
                "fold_features",
                name="select_and_encode",
            ),
        ]
    )
