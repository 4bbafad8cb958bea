"""Inside MLflow's scoring server: take requests as they were sent, and answer mistakes with 400.

The server passes every request through NumPy or pandas before a model sees it. That moves the cells
of sparse `instances` into other rows, rounds long whole numbers, reads `042` in a CSV as 42, and
hides whether records or a table were sent. So a server that was started for this very model gets
the two parsers below in place of its own.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd

from ensemble_pipeline.errors import UserError

# The server finds its model through this variable.
_MODEL_VARIABLE = "__pyfunc_model_path__"
_SERVER_MODULE = "mlflow.pyfunc.scoring_server"


@contextmanager
def mistakes_as_bad_requests() -> Iterator[None]:
    """The server then answers 400 with the message, where other errors give a traceback."""
    try:
        yield
    except UserError as error:
        if _MODEL_VARIABLE not in os.environ:
            raise
        from mlflow.exceptions import MlflowException

        raise MlflowException.invalid_parameter_value(str(error)) from None


def _table(split: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(split["data"], columns=split.get("columns"), dtype=object)
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"`dataframe_split` needs `columns` and rows in `data` ({error})."
        ) from None


def _parse_json(mlflows_own: Callable[..., Any], body: dict[str, Any], schema: Any = None) -> Any:
    match list(body.items()):
        case [("inputs" | "instances" | "dataframe_records", rows)]:
            return rows
        case [("dataframe_split", split)]:
            with mistakes_as_bad_requests():
                return _table(split)
    return mlflows_own(body, schema)


def _parse_csv(csv_input: IO[str], schema: Any = None) -> pd.DataFrame:
    with mistakes_as_bad_requests():
        try:
            return pd.read_csv(csv_input, dtype=str, keep_default_na=False, index_col=False)
        except ValueError as error:
            raise UserError(f"the request is not valid CSV ({error}).") from None


def keep_requests_as_sent(data_path: str) -> None:
    """A server whose model merely holds this one is left as it is."""
    served, server = os.environ.get(_MODEL_VARIABLE), sys.modules.get(_SERVER_MODULE)
    if not served or server is None:
        return
    if (
        Path(unquote(served.removeprefix("file://"))).resolve()
        == Path(data_path).resolve().parents[1]
    ):
        vars(server).update(
            infer_and_parse_data=partial(_parse_json, server.infer_and_parse_data),
            parse_csv_input=_parse_csv,
        )
