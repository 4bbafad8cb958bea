"""The session of `kedro run`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import click
import psutil
from kedro.framework.session import KedroSession
from kedro.io import DatasetError

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.project.exits import short_errors
from ensemble_pipeline.project.quiet import quiet
from ensemble_pipeline.project.run import Run


@contextmanager
def _without_wrapping() -> Iterator[None]:
    """Kedro wraps whatever a dataset raises, which would hide a mistake or a full disk."""
    try:
        yield
    except DatasetError as error:
        if isinstance(error.__cause__, UserError | OSError):
            raise error.__cause__ from None
        raise UserError(str(error)) from error


class EnsembleSession(KedroSession):
    """Kedro's error hook misses Ctrl-C, so the whole run is wrapped here instead."""

    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        from_kedro_run = click.get_current_context(silent=True) is not None
        started = psutil.Process().create_time() if from_kedro_run else time.time()
        with (
            short_errors() if from_kedro_run else nullcontext(),
            quiet,
            Run(None, started).entered(),
            _without_wrapping(),
        ):
            return super().run(*args, **kwargs)
