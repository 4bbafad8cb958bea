"""Files become tables of Parquet parts, and the training table gives the schema."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.execution.cache import fingerprint
from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.options import Options
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.recipe import Roles
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.labels import decide_label
from ensemble_pipeline.schema.lookalikes import refuse_lookalikes
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.deciding import decide_schema
from ensemble_pipeline.table.ingest import Ingestion, group_files, ingest_files, join_files
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.table.roles import find_roles, peek


@stored_as("Understanding")
@dataclass(frozen=True)
class TableSummary:
    """The schema, and what a user should be told about the table."""

    schema: Schema
    name: str
    fingerprint: str
    rows: int
    negatives: int
    positives: int
    notes: tuple[str, ...]

    @property
    def simulated(self) -> bool:
        return "simulated" in self.name


def _ingest(
    bench: Workbench, source: Source, request: Request, names: tuple[str, ...], as_typed: set[str]
) -> Table:
    key = fingerprint(source.fingerprint, request, names, sorted(as_typed))

    def compute(folder: str) -> Table:
        groups = group_files(source.files)
        threads = min(4, max(1, bench.runner.workers // len(groups)))
        job = Ingestion(request, names, frozenset(as_typed), folder, threads)
        ingested = bench.runner.map(partial(ingest_files, job), groups)
        return join_files([file for group in ingested for file in group], key, source.name)

    return replace(bench.work.once("table", key, compute), name=source.name)


def ingest_training(bench: Workbench, source: Source, defaults: Roles) -> Table:
    roles = peek(source, bench.options, defaults)
    as_typed = {
        *roles.categorical,
        *(roles.columns[role] for role in ("label", "id", "group") if role in roles.columns),
    }
    table = _ingest(
        bench, source, Request(bench.options.reading, roles.columns["label"]), roles.names, as_typed
    )
    if len(table) < limits.FEWEST_ROWS:
        raise UserError(
            f"{source.name} has {len(table)} rows. Training needs at least {limits.FEWEST_ROWS}."
        )
    return table


def request_by_schema(options: Options, schema: Schema, *, scoring: bool) -> Request:
    label, used = schema.label.column, schema.used_names
    unused = tuple(column.name for column in schema.columns if column.left_out)
    return Request(options.reading, label, used, schema.headerless, scoring, unused)


def ingest_by_schema(
    bench: Workbench, source: Source, schema: Schema, *, labelled: bool, keep: tuple[str, ...] = ()
) -> Table:
    """Read validation, test or scoring rows, and check that they have what the model needs."""
    if not source.files:
        return Table()
    request = request_by_schema(bench.options, schema, scoring=not labelled)
    as_typed = {schema.label.column, *keep, *filter(None, (schema.id, schema.group))}
    as_typed |= {column.name for column in schema.columns if column.kind == "category"}
    as_typed |= {column.name for column in schema.used if column.also_category}
    table = _ingest(bench, source, request, schema.names, as_typed)
    with located(source.name):
        filled = {name for name, stats in table.stats.items() if stats.filled}
        refuse_lookalikes(schema.used_names, schema.names, table.stats, filled.__contains__)
        schema.locate(table.stats, sparse=table.nested)
        if labelled:
            schema.label.check(Counter(table.labels))
            if not sum(schema.label.tally(Counter(table.labels))):
                raise UserError(
                    f"the label {quote(schema.label.column)} is absent or empty in every row."
                )
    return table


def understand(bench: Workbench, table: Table, defaults: Roles) -> TableSummary:
    with located(table.name):
        roles = find_roles(tuple(table.stats), bench.options, defaults, complete=True)
        counts = Counter(table.labels)
        label = decide_label(roles.columns["label"], counts, bench.options.positive)
        negatives, positives = label.tally(counts)
        schema, column_notes = bench.work.once(
            "schema",
            (table.key, roles, label),
            lambda _: decide_schema(bench.runner, table, roles, label, negatives + positives),
        )
    notes = [*table.notes, *roles.notes, *column_notes]
    if unlabelled := len(table) - negatives - positives:
        notes.append(f"{unlabelled:,} rows have an empty label and are left out of training.")
    return TableSummary(
        schema, table.name, table.key, len(table), negatives, positives, tuple(notes)
    )
