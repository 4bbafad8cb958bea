import shutil

import pytest
from kedro.framework.project import configure_project

from tests.support import ROOT


@pytest.fixture
def project(workplace):
    """A copy of the project, as a clone has it."""
    shutil.copytree(
        ROOT / "conf", workplace.folder / "conf", ignore=shutil.ignore_patterns("local")
    )
    shutil.copytree(ROOT / "data/01_raw", workplace.folder / "data/01_raw")
    (workplace.folder / "conf/local").mkdir()
    for name in ("pyproject.toml", ".telemetry"):
        shutil.copy(ROOT / name, workplace.folder)
    (workplace.folder / "src").mkdir()
    configure_project("ensemble_pipeline")
    return workplace
