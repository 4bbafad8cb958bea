"""From files or frames to parts and a schema."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.ingestion import nodes
from ensemble_pipeline.pipelines.stages import stage


def create_pipeline() -> Pipeline:
    steps = [
        Node(
            nodes.read_training_rows,
            ["engine", "train_table", "params:reading", "params:roles"],
            "read_parts",
            name="read_training_rows",
        ),
        Node(
            nodes.type_columns,
            ["engine", "read_parts", "params:roles", "params:transforms"],
            ["schema", "column_notes"],
            name="type_columns",
        ),
        Node(
            nodes.draw_rows,
            ["engine", "read_parts", "schema", "column_notes", "params:sampling"],
            ["train_parts", "table_summary"],
            name="draw_rows",
        ),
        Node(
            nodes.read_validation_rows,
            ["engine", "validation_table", "schema", "params:reading"],
            "validation_parts",
            name="read_validation_rows",
        ),
        Node(
            nodes.read_test_rows,
            ["engine", "test_table", "schema", "params:reading"],
            "test_parts",
            name="read_test_rows",
        ),
    ]
    return stage("ingestion", steps)
