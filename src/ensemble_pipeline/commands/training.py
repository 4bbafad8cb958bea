"""`ensemble train` and `ensemble search`."""

from typing import Any

import psutil

from ensemble_pipeline.options import parse_options
from ensemble_pipeline.project.launch import launch
from ensemble_pipeline.project.run import Order


def run_training(pipeline: str, given: dict[str, Any]) -> None:
    tables = {
        "train_table": given.pop("data"),
        "validation_table": given.pop("validation"),
        "test_table": given.pop("test"),
    }
    launch(Order(parse_options(given), tables, started=psutil.Process().create_time()), pipeline)
