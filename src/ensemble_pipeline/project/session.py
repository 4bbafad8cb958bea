"""The session of `kedro run`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from kedro.framework.project import settings
from kedro.framework.session import KedroSession

from ensemble_pipeline.errors import redact, secrets_hidden
from ensemble_pipeline.project.config import from_the_command_line
from ensemble_pipeline.project.exits import short_errors
from ensemble_pipeline.project.hooks import RunHooks
from ensemble_pipeline.project.quiet import quiet


@contextmanager
def _workflow_without_secrets(project: Path) -> Iterator[None]:
    """Kedro-Viz writes a failed run's traceback down for its Workflow page."""
    try:
        yield
    except BaseException:
        with suppress(OSError, ValueError):
            file = project / ".viz" / "kedro_pipeline_events.json"
            events = json.loads(file.read_bytes())
            for event in events:
                event |= {key: redact(event[key]) for key in event.keys() & {"error", "traceback"}}
            file.write_text(json.dumps(events))
        raise


class EnsembleSession(KedroSession):
    """Gives a mistake a short message, and ends the run on Ctrl-C, which Kedro's hooks miss."""

    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        hooks = next((own for own in settings.HOOKS if isinstance(own, RunHooks)), RunHooks())
        with (
            short_errors(hooks.halt) if from_the_command_line() else nullcontext(),
            secrets_hidden(),
            quiet,
            _workflow_without_secrets(self.store["project_path"]),
            hooks.ending_on_error(),
        ):
            return super().run(*args, **kwargs)
