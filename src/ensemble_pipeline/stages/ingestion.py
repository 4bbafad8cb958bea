"""Files become tables of Parquet parts, and the training table gives the schema."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.options import Options
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.recipe import Roles
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.decide import reason_to_leave_out, type_column
from ensemble_pipeline.schema.labels import Label, decide_label
from ensemble_pipeline.stages.roles import Cast, cast_roles, peek
from ensemble_pipeline.stages.workbench import Workbench
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.examples import sample_size
from ensemble_pipeline.table.ingest import Ingestion, ingest_file, join_files
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.table.runner import run_one
from ensemble_pipeline.table.work import fingerprint


@stored_as("Understanding")
@dataclass(frozen=True)
class Understanding:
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
        threads = min(4, max(1, bench.runner.slots // len(source.files)))
        job = Ingestion(request, names, frozenset(as_typed), folder, threads)
        return join_files(
            bench.runner.map(partial(ingest_file, job), source.files), key, source.name
        )

    return replace(bench.work.once("table", key, compute), name=source.name)


def ingest_training(bench: Workbench, source: Source, defaults: Roles) -> Table:
    cast = peek(source, bench.options, defaults)
    as_typed = {
        *cast.categorical,
        *(cast.roles[role] for role in ("label", "id", "group") if role in cast.roles),
    }
    table = _ingest(
        bench, source, Request(bench.options.reading, cast.roles["label"]), cast.names, as_typed
    )
    if len(table) < limits.FEWEST_ROWS:
        raise UserError(
            f"{source.name} has {len(table)} rows. Training needs at least {limits.FEWEST_ROWS}."
        )
    return table


def request_by_schema(options: Options, schema: Schema, *, scoring: bool) -> Request:
    landmarks = tuple(column.name for column in schema.used)
    return Request(options.reading, schema.label.column, landmarks, schema.headerless, scoring)


def ingest_by_schema(
    bench: Workbench, source: Source, schema: Schema, *, labelled: bool, keep: tuple[str, ...] = ()
) -> Table:
    """Read validation, test or scoring rows, and check that they have what the model needs."""
    if not source.files:
        return Table()
    names = tuple(column.name for column in schema.columns)
    request = request_by_schema(bench.options, schema, scoring=not labelled)
    as_typed = {schema.label.column, *keep, *filter(None, (schema.id, schema.group))}
    as_typed |= {column.name for column in schema.columns if column.kind == "category"}
    table = _ingest(bench, source, request, names, as_typed)
    with located(source.name):
        schema.locate(table.census, sparse=table.nested)
        if labelled:
            schema.label.check(Counter(table.labels))
            if not sum(schema.label.tally(Counter(table.labels))):
                raise UserError(
                    f"the label {quote(schema.label.column)} is absent or empty in every row."
                )
    return table


def _decide_schema(table: Table, cast: Cast, label: Label) -> Schema:
    sample = [
        piece.sheet for piece in table.at(table.sample_numbers(sample_size(len(table.census))))
    ]
    role_of = {column: role for role, column in cast.roles.items()}
    columns = []
    for name, census in table.census.items():
        column = type_column(name, census, sample)
        role, declared = role_of.get(name), name in cast.categorical
        if role in ("time", "weight") and column.kind not in (
            "number",
            "date" if role == "time" else "flag",
        ):
            raise UserError(
                f"--{role}: {quote(name)} must hold numbers{' or dates' * (role == 'time')}, but holds text."
            )
        if role or name in cast.drop:
            columns.append(replace(column, left_out=f"the {role}" if role else "dropped, as asked"))
            continue
        column = replace(column, kind="category") if declared and column.kind != "list" else column
        columns.append(
            replace(
                column,
                left_out=reason_to_leave_out(column, census, sample, len(table), declared=declared),
            )
        )
    roles = {role: cast.roles.get(role) for role in ("id", "group", "time", "weight")}
    schema = Schema(tuple(columns), label, **roles, headerless=table.headerless)
    if not schema.used:
        reasons = "; ".join(f"{quote(column.name)} is {column.left_out}" for column in columns[:8])
        raise UserError(f"no column is left to learn from: {reasons}.")
    return schema


def understand(bench: Workbench, table: Table, defaults: Roles) -> Understanding:
    with located(table.name):
        cast = cast_roles(tuple(table.census), bench.options, defaults, complete=True)
        counts = Counter(table.labels)
        label = decide_label(cast.roles["label"], counts, bench.options.positive)
        schema = bench.work.once(
            "schema",
            (table.key, cast, label),
            lambda _: run_one(bench.runner, partial(_decide_schema, table, cast, label)),
        )
    negatives, positives = label.tally(counts)
    notes = [*table.notes, *cast.notes]
    if unlabelled := len(table) - negatives - positives:
        notes.append(f"{unlabelled:,} rows have an empty label and are left out of training.")
    return Understanding(
        schema, table.name, table.key, len(table), negatives, positives, tuple(notes)
    )
