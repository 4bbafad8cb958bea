"""From a model and new rows to a new model, published as a trained one is."""

from collections.abc import Callable
from typing import Any

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.evaluation.pipeline import describing, publishing
from ensemble_pipeline.pipelines.update import nodes


def create_pipeline() -> Pipeline:
    rows = ["engine", "parent", "new_rows", "new_split"]
    stacked = ["new_held_out_logits", "new_stacking_weights"]
    described = ["new_importance", "new_effects"]
    wiring: list[tuple[Callable[..., Any], list[str], list[str] | str]] = [
        (nodes.adopt_parent, ["engine", "parent_model"], ["parent", "parent_recipe"]),
        (
            nodes.read_new_rows,
            ["engine", "parent", "train_table", "params:reading"],
            ["new_parts", "new_summary"],
        ),
        (
            nodes.describe_new_rows,
            ["engine", "parent", "new_parts", "params:half_life"],
            "new_rows",
        ),
        (nodes.hold_out, ["engine", "parent", "new_rows"], "new_split"),
        (nodes.add_counts, rows, "new_counts"),
        (nodes.continue_sub_models, [*rows, "new_counts"], "new_fits"),
        (nodes.restack, [*rows, "new_fits"], stacked),
        (
            nodes.reassemble,
            [*rows, "new_counts", "new_fits", *stacked, "params:decision_rule"],
            "new_ensemble",
        ),
        (
            nodes.score_later_rows,
            ["engine", "new_ensemble", "test_table", "params:reading"],
            "new_test_scores",
        ),
        (
            nodes.evaluate_update,
            [*rows, "new_fits", "new_ensemble", *stacked, "new_test_scores"],
            "new_figures",
        ),
    ]
    steps = [Node(step, inputs, outputs, name=step.__name__) for step, inputs, outputs in wiring]
    steps += describing("new_ensemble", "new_parts", *described)
    told = ["new_ensemble", "new_figures", "new_summary", "parent_recipe"]
    steps.append(publishing([*told, *stacked, "new_test_scores", *described]))
    return Pipeline(steps, namespace="update", prefix_datasets_with_namespace=False).tag("update")
