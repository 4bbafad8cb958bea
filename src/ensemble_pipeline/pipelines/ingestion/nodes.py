from ensemble_pipeline.project.run import active, working
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.table import ingestion
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.table.parts import Table


def read_training_rows(source: Source, recipe: str) -> Table:
    with working("Reading the training rows") as bench:
        return ingestion.ingest_training(bench, source, load_recipe(recipe).roles)


def decide_schema(table: Table, recipe: str) -> TableSummary:
    with working("Deciding the columns' types") as bench:
        summary = ingestion.understand(bench, table, load_recipe(recipe).roles)
    active().terminal.understood(summary)
    return summary


def read_validation_rows(source: Source, summary: TableSummary) -> Table:
    with working("Reading the validation rows") as bench:
        return ingestion.ingest_by_schema(bench, source, summary.schema, labelled=True)


def read_test_rows(source: Source, summary: TableSummary) -> Table:
    with working("Reading the test rows") as bench:
        return ingestion.ingest_by_schema(bench, source, summary.schema, labelled=True)
