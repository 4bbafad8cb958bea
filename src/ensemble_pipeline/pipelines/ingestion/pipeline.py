"""From files to typed Parquet parts and a schema."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.ingestion import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            Node(
                nodes.read_training_rows,
                ["train_table", "params:recipe"],
                "train_parts",
                name="read_training_rows",
            ),
            Node(
                nodes.decide_schema,
                ["train_parts", "params:recipe"],
                "schema",
                name="decide_schema",
            ),
            Node(
                nodes.read_validation_rows,
                ["validation_table", "schema"],
                "validation_parts",
                name="read_validation_rows",
            ),
            Node(
                nodes.read_test_rows, ["test_table", "schema"], "test_parts", name="read_test_rows"
            ),
        ]
    )
