from ensemble_pipeline.project.run import active, working
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.stages import ingestion
from ensemble_pipeline.stages.ingestion import Understanding
from ensemble_pipeline.table.parts import Table


def read_training_rows(source: Source, recipe: str) -> Table:
    with working("Reading the training rows") as bench:
        return ingestion.ingest_training(bench, source, load_recipe(recipe).roles)


def decide_schema(table: Table, recipe: str) -> Understanding:
    with working("Deciding the columns' types") as bench:
        understanding = ingestion.understand(bench, table, load_recipe(recipe).roles)
    active().terminal.understood(understanding)
    return understanding


def read_validation_rows(source: Source, understanding: Understanding) -> Table:
    with working("Reading the validation rows") as bench:
        return ingestion.ingest_by_schema(bench, source, understanding.schema, labelled=True)


def read_test_rows(source: Source, understanding: Understanding) -> Table:
    with working("Reading the test rows") as bench:
        return ingestion.ingest_by_schema(bench, source, understanding.schema, labelled=True)
