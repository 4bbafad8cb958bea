"""Score new rows."""

from ensemble_pipeline.catalog.tables import GivenTable, open_table
from ensemble_pipeline.evaluation import prediction
from ensemble_pipeline.evaluation.prediction import Predicted
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.reading.request import Reading


def predict(
    engine: Engine,
    model: Ensemble,
    table: GivenTable,
    reading: Reading,
    keep: list[str],
    explain: bool,
) -> Predicted:
    """Give each row of the scoring table its probability, by the published model."""
    source = open_table(engine, table, "scoring_table")
    if not source.files:
        return Predicted()
    return prediction.predict(engine, model, source, reading, keep, explain)
