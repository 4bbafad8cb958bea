"""Keep libraries' logs and warnings off the terminal during a run, unless ENSEMBLE_VERBOSE is set."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ensemble_pipeline.errors import redact
from ensemble_pipeline.execution.session import is_not_py4js
from ensemble_pipeline.process import SharedChange

_LIBRARIES = ("kedro", "kedro_viz", "py4j", "matplotlib", "mlflow", "alembic", "sqlalchemy")


def _set_level(name: str, level: int, undo: ExitStack) -> None:
    logger = logging.getLogger(name)
    undo.callback(logger.setLevel, logger.level)
    logger.setLevel(level)


def _hide_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), None
    return True


def _show_kedros_log(undo: ExitStack) -> None:
    _set_level("kedro", logging.INFO, undo)
    logger = logging.getLogger("kedro")
    if not logger.hasHandlers():
        logger.addHandler(to_terminal := logging.StreamHandler())
        undo.callback(logger.removeHandler, to_terminal)
    for handler in (*logger.handlers, *logging.root.handlers):
        handler.addFilter(_hide_secrets)
        undo.callback(handler.removeFilter, _hide_secrets)


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings(), ExitStack() as undo:
        if os.environ.get("ENSEMBLE_VERBOSE"):
            _show_kedros_log(undo)
        else:
            warnings.simplefilter("ignore")
            for name in _LIBRARIES:
                _set_level(name, logging.CRITICAL, undo)
            logging.root.addFilter(is_not_py4js)
            undo.callback(logging.root.removeFilter, is_not_py4js)
        yield


quiet = SharedChange(_quiet)
