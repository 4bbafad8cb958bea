"""Read the tables, and decide what each column holds."""

from dataclasses import replace
from typing import Any

from ensemble_pipeline.catalog.tables import GivenTable, open_table
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.table.ingestion import (
    TableSummary,
    decide_types,
    ingest_by_schema,
    ingest_training,
    summarise,
)
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.table.roles import Roles
from ensemble_pipeline.table.sampling import Sampling, draw


def read_training_rows(engine: Engine, table: GivenTable, reading: Reading, roles: Roles) -> Table:
    """Turn the training table into parts that tasks can read, and note what each column's cells look like."""
    return ingest_training(engine, open_table(engine, table, "train_table"), reading, roles)


def type_columns(
    engine: Engine, parts: Table, roles: Roles, transforms: dict[str, dict[str, Any] | None]
) -> tuple[Schema, tuple[str, ...]]:
    """Fix each column's type and role, and the positive class, by the training rows."""
    return decide_types(engine, parts, roles, transforms)


def draw_rows(
    engine: Engine, parts: Table, schema: Schema, notes: tuple[str, ...], sampling: Sampling | None
) -> tuple[Table, TableSummary]:
    """Keep the share of the rows that `sample` asks for, in whole groups, or else all of them."""
    if sampling:
        parts = replace(engine.cached(draw, parts, schema, sampling), name=parts.name)
    return parts, summarise(engine, parts, schema, notes)


def read_validation_rows(
    engine: Engine, table: GivenTable, schema: Schema, reading: Reading
) -> Table:
    """Read the rows that the user gave to judge on in place of folds, if there are any."""
    source = open_table(engine, table, "validation_table")
    return ingest_by_schema(engine, source, reading, schema, labelled=True)


def read_test_rows(engine: Engine, table: GivenTable, schema: Schema, reading: Reading) -> Table:
    """Read the rows for the leaderboard's test columns, if there are any."""
    source = open_table(engine, table, "test_table")
    return ingest_by_schema(engine, source, reading, schema, labelled=True)
