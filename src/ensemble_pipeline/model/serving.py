"""What MLflow calls to load and score the model."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ensemble_pipeline.errors import UserError, listing
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.schema.names import fold, is_derived

# MLflow's scoring server finds its model through this variable.
_SERVER_VARIABLE = "__pyfunc_model_path__"


def _plain(value: Any) -> Any:
    """The server wraps the values of a JSON request in NumPy arrays, even single ones."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


class Served:
    def __init__(self, model: Ensemble) -> None:
        self.model = model

    def _as_sent(self, rows: Any) -> Any:
        if isinstance(rows, Mapping):
            columns = {key: _plain(value) for key, value in rows.items()}
            if not all(isinstance(cells, list) for cells in columns.values()):
                return [columns]
            if len({len(cells) for cells in columns.values()}) > 1:
                raise UserError("the columns differ in length. Send rows as `inputs`: [{...}].")
            return [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
        if isinstance(rows, list | np.ndarray):
            return [
                {k: _plain(v) for k, v in row.items()} if isinstance(row, Mapping) else row
                for row in rows
            ]
        if isinstance(rows, pd.DataFrame) and _SERVER_VARIABLE in os.environ:
            # The server has made a frame of JSON records, in which a key may be absent.
            present = {fold(str(name)).partition(".")[0] for name in rows.columns}
            used = (column.name for column in self.model.schema.used if not is_derived(column.name))
            if absent := [name for name in used if fold(name).partition(".")[0] not in present]:
                logging.getLogger(__name__).warning("Scored as empty: %s", listing(absent))
            cells = rows.astype(object).where(rows.notna(), None).to_dict("records")
            return [
                {key: value for key, value in row.items() if value is not None} or row
                for row in cells
            ]
        return rows

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        try:
            probabilities = self.model.predict_proba(self._as_sent(model_input))[:, 1]
        except UserError as error:
            if _SERVER_VARIABLE not in os.environ:
                raise
            from mlflow.exceptions import MlflowException

            # The server then answers 400 with this message, where other errors give a traceback.
            raise MlflowException.invalid_parameter_value(str(error)) from None
        index = model_input.index if isinstance(model_input, pd.DataFrame) else None
        return pd.DataFrame({"probability": probabilities}, index=index)


def load_served(path: str) -> Served:
    return Served(load_model(path))
