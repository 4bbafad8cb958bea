"""Kedro's project settings."""

import os

from ensemble_pipeline.catalog.current import ProjectCatalog
from ensemble_pipeline.project.config import ProjectConfigLoader, ProjectContext
from ensemble_pipeline.project.hooks import RunHooks
from ensemble_pipeline.project.session import EnsembleSession

os.environ.setdefault("KEDRO_DISABLE_TELEMETRY", "true")

HOOKS = (RunHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry",)
SESSION_CLASS = EnsembleSession
CONTEXT_CLASS = ProjectContext
DATA_CATALOG_CLASS = ProjectCatalog
CONFIG_LOADER_CLASS = ProjectConfigLoader
CONFIG_LOADER_ARGS = {"base_env": "base", "default_run_env": "local"}
