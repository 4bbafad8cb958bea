"""The Kedro session of both fronts."""

import logging
import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import click
import psutil
from kedro.framework.session import KedroSession
from kedro.io import DatasetError

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.project.exits import short_errors
from ensemble_pipeline.project.run import Order, Run


@contextmanager
def _without_wrapping() -> Iterator[None]:
    """Kedro wraps whatever a dataset raises, which would hide a mistake or a full disk."""
    try:
        yield
    except DatasetError as error:
        if isinstance(error.__cause__, UserError | OSError):
            raise error.__cause__ from None
        raise UserError(str(error)) from error


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("kedro", "py4j", "matplotlib", "alembic")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        if not os.environ.get("ENSEMBLE_VERBOSE"):
            warnings.simplefilter("ignore")
            for logger in loggers:
                logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


class EnsembleSession(KedroSession):
    """Kedro's error hook misses Ctrl-C, so the whole run is wrapped here instead."""

    order: Order | None = None

    def run(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        from_kedro_run = self.order is None and click.get_current_context(silent=True) is not None
        started = (
            self.order.started
            if self.order
            else psutil.Process().create_time()
            if from_kedro_run
            else time.time()
        )
        with (
            short_errors() if from_kedro_run else nullcontext(),
            _quiet(),
            Run(self.order, started).entered(),
            _without_wrapping(),
        ):
            return super().run(*args, **kwargs)
