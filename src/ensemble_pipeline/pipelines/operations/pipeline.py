"""One node each, under the name of its command."""

from collections.abc import Callable

from kedro.pipeline import Node, Pipeline

from ensemble_pipeline.pipelines.operations import nodes


def create_pipelines() -> dict[str, Pipeline]:
    tables: dict[Callable[..., None], list[str]] = {
        nodes.predict: ["scoring_table"],
        nodes.evaluate: ["test_table"],
        nodes.compare: ["test_table"],
        nodes.promote: [],
        nodes.rollback: [],
    }
    return {
        step.__name__: Pipeline([Node(step, ["params:invocation", *own], None, name=step.__name__)])
        for step, own in tables.items()
    }
