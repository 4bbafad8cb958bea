"""Kedro's project settings."""

import os

from ensemble_pipeline.project.hooks import RunHooks
from ensemble_pipeline.project.session import EnsembleSession
from ensemble_pipeline.simulate.samples import sample_setting

os.environ.setdefault("KEDRO_DISABLE_TELEMETRY", "true")

HOOKS = (RunHooks(),)
DISABLE_HOOKS_FOR_PLUGINS = ("kedro-telemetry", "kedro-viz")
SESSION_CLASS = EnsembleSession
CONFIG_LOADER_ARGS = {
    "base_env": "base",
    "default_run_env": "local",
    "custom_resolvers": {"sample": sample_setting},
}
