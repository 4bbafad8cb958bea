"""From the rows and some settings to the figures of each, and the best one's model."""

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.evaluation.pipeline import PUBLISHED, describing
from ensemble_pipeline.pipelines.sweep import nodes


def create_pipeline(train: Pipeline) -> Pipeline:
    given = ["engine", "read_parts", "validation_table", "test_table", "params:invocation"]
    given += ["params:recipe_changes", "params:vary", "params:recipe_settings"]
    best = {name: f"best_{name}" for name in nodes.KEPT}
    told = [dataset for name, dataset in best.items() if name != "train_parts"]
    steps = [
        Node(
            nodes.preparing_node(train),
            ["table_summary", *given],
            "shared_folds",
            name="prepare_settings",
        ),
        Node(
            nodes.training_node(train),
            ["shared_folds", *given],
            best | {"sweep": "sweep_figures"},
            name="train_settings",
            tags="fit",
        ),
        *describing("best_ensemble", "best_train_parts", "best_importance", "best_effects"),
        Node(
            nodes.publish_sweep,
            ["sweep_figures", *told, "best_importance", "best_effects"],
            {name: name for name in ("sweep_table", "sweep_plot", *PUBLISHED)},
            name="publish_sweep",
        ),
    ]
    sweep = Pipeline(steps, namespace="sweep", prefix_datasets_with_namespace=False).tag("sweep")
    return train.to_outputs("table_summary") + sweep
