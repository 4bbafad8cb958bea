"""`predict`: write a probability for each row."""

from ensemble_pipeline.catalog.entries import from_folder
from ensemble_pipeline.catalog.tables import GivenTable
from ensemble_pipeline.evaluation import prediction
from ensemble_pipeline.operations.surroundings import scoring, the_model
from ensemble_pipeline.parameters import Invocation
from ensemble_pipeline.report.predictions import check_destination, write_predictions
from ensemble_pipeline.report.terminal import Terminal


def predict(invocation: Invocation, table: GivenTable, terminal: Terminal) -> None:
    options, model = invocation.options, the_model(invocation).model
    url = from_folder(invocation.folder, options.predictions)
    with scoring(invocation, table, terminal) as (engine, source):
        check_destination(url, source)
        predicted = prediction.predict(
            engine, model, source, options.reading, options.keep, options.explain
        )
        write_predictions(predicted, url)
    terminal.predicted(predicted, model, options.predictions)
