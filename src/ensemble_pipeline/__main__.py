"""`python -m ensemble_pipeline`: `kedro run` for an installed package."""

import sys
from pathlib import Path

from ensemble_pipeline.process import variable_defaults
from ensemble_pipeline.recipes.files import CONF


def main() -> None:
    """In a folder without `conf`, the package's own configuration serves."""
    with variable_defaults({"KEDRO_LOGGING_CONFIG": str(CONF / "logging.yml")}):
        from kedro.framework.cli.project import run
        from kedro.framework.project import configure_project

    configure_project("ensemble_pipeline")
    arguments = sys.argv[1:]
    if not (Path("conf").is_dir() or any(own.startswith("--conf-source") for own in arguments)):
        arguments = ["--conf-source", str(CONF), "--env", "base", *arguments]
    run(arguments, prog_name="python -m ensemble_pipeline")


if __name__ == "__main__":
    main()
