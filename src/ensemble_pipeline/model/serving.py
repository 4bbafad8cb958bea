"""What MLflow calls to load and score the model."""

import sys
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.model import server
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.given import cells_of
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.schema.names import match_columns
from ensemble_pipeline.schema.spelling import tidy
from ensemble_pipeline.schema.zones import parse_zone

_MACHINES_ZONE = "tzlocal()"


def _unwrapped(value: Any) -> Any:
    """MLflow wraps the values of a JSON request in NumPy arrays, even single ones."""
    return (
        value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind not in "mM" else value
    )


def _records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A dict is one record, or a list of cells for each column."""
    cells = {key: _unwrapped(value) for key, value in columns.items()}
    if not all(isinstance(own, list | np.ndarray) for own in cells.values()):
        return [cells]
    if len({len(own) for own in cells.values()}) > 1:
        raise UserError("the columns differ in length. Send rows as `inputs`: [{...}].")
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def _spark_zone() -> tzinfo | str | None:
    """Inside a Spark task, the zone by whose clock Spark hands timestamps to pandas."""
    spark = sys.modules.get("pyspark")
    task = spark.TaskContext.get() if spark else None
    if task is None:
        return None
    name = task.getLocalProperty("spark.sql.session.timeZone")
    return parse_zone(tidy(name)) or str(name) if name else _MACHINES_ZONE


class Served:
    """The model as MLflow's `pyfunc` flavour wants it."""

    def __init__(self, model: Ensemble) -> None:
        self.model = model

    def _with_zones(self, rows: pd.DataFrame, zone: tzinfo | str) -> pd.DataFrame:
        """Spark drops the zone of a timestamp. It matters where training's dates had one."""
        schema, zoned = self.model.schema, {}
        found = match_columns(schema.names, [name for name in rows if isinstance(name, str)])
        for column in schema.used:
            name = found.get(column.name)
            if name and column.dates.zoned and pd.api.types.is_datetime64_dtype(rows[name]):
                # An hour that the clocks repeat is taken as the first of the two.
                earlier = np.ones(len(rows), bool)
                zoned[name] = rows[name].dt.tz_localize(zone, earlier, "shift_forward")
        return rows.assign(**zoned)

    def _as_sent(self, rows: Any) -> Any:
        if isinstance(rows, Mapping):
            return _records(rows)
        if isinstance(rows, list | np.ndarray):
            return [
                {key: _unwrapped(value) for key, value in row.items()}
                if isinstance(row, Mapping)
                else row
                for row in rows
            ]
        if isinstance(rows, pd.DataFrame) and (zone := _spark_zone()):
            return self._with_zones(rows, zone)
        return rows

    def _explanations(self, rows: Any) -> dict[str, Any]:
        columns = self.model.explainer.columns
        bases, effects = self.model.explainer.explain(self.model.frame(rows))
        return {
            "base": bases,
            "effects": [dict(zip(columns, own, strict=True)) for own in effects.tolist()],
            "values": cells_of(self.model.schema, rows, columns),
        }

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        with server.mistakes_as_bad_requests():
            rows = self._as_sent(model_input)
            answer = self.model.predict(rows)
            if params and params.get("explain") and len(answer):
                return answer.assign(**self._explanations(rows))
        return answer


def load_served(path: str) -> Served:
    server.keep_requests_as_sent(path)
    return Served(load_model(path))
