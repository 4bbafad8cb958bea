"""Run the project's pipelines from any folder, on the configuration that ships with the package."""

import os
from pathlib import Path

from ensemble_pipeline.project.run import Order
from ensemble_pipeline.recipes.files import CONF


def launch(order: Order, pipeline: str) -> None:
    # Kedro would otherwise take over logging, or follow a conf/ that happens to be in this folder.
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))
    from kedro.framework.project import configure_project

    from ensemble_pipeline.project.session import EnsembleSession

    configure_project("ensemble_pipeline")
    with EnsembleSession.create(
        Path.cwd(), save_on_close=False, env="base", conf_source=str(CONF)
    ) as session:
        assert isinstance(session, EnsembleSession)
        session.order = order
        session.run(pipeline_names=[pipeline])
