"""The session of `kedro run`."""

from contextlib import nullcontext
from typing import Any

from kedro.framework.project import settings
from kedro.framework.session import KedroSession

from ensemble_pipeline.errors import secrets_hidden
from ensemble_pipeline.project.config import from_the_command_line
from ensemble_pipeline.project.exits import short_errors
from ensemble_pipeline.project.hooks import RunHooks
from ensemble_pipeline.project.quiet import quiet


class EnsembleSession(KedroSession):
    """Gives a mistake a short message, and ends the run on Ctrl-C, which Kedro's hooks miss."""

    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        hooks = next((own for own in settings.HOOKS if isinstance(own, RunHooks)), RunHooks())
        with (
            short_errors(hooks.halt) if from_the_command_line() else nullcontext(),
            secrets_hidden(),
            quiet,
            hooks.ending_on_error(),
        ):
            return super().run(*args, **kwargs)
