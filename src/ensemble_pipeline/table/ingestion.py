"""Files become tables of parts, and the training table gives the schema."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.features.space import with_wanted_texts
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.lookalikes import refuse_lookalikes
from ensemble_pipeline.schema.names import find_column
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.deciding import decide_schema
from ensemble_pipeline.table.ingest import Ingestion, ingest_files, join_files
from ensemble_pipeline.table.parts import Identity, Table
from ensemble_pipeline.table.roles import Roles, find_roles, peek
from ensemble_pipeline.table.usable import NONE_USABLE, count_labelled, tally_usable


@stored_as("TableSummary")
@dataclass(frozen=True)
class TableSummary:
    """What a user should be told about the training table. The classes count only usable rows."""

    name: str
    fingerprint: str
    rows: int
    negatives: int
    positives: int
    notes: tuple[str, ...]
    identity: Identity
    drawn_from: int

    @property
    def simulated(self) -> bool:
        return "simulated" in self.name


def _table(
    runner: Runner,
    folder: str,
    source: Source,
    request: Request,
    names: tuple[str, ...],
    as_typed: set[str],
) -> Table:
    job = Ingestion(request, names, frozenset(as_typed), folder)
    key = fingerprint(source.fingerprint, request, names, sorted(as_typed))
    return join_files(ingest_files(runner, job, source.files), key, source.name)


def _ingest(
    engine: Engine, source: Source, request: Request, names: tuple[str, ...], as_typed: set[str]
) -> Table:
    """The same rows may have been read before under another name."""
    return replace(engine.cached(_table, source, request, names, as_typed), name=source.name)


def ingest_training(engine: Engine, source: Source, reading: Reading, given: Roles) -> Table:
    roles = peek(source, reading, given)
    as_typed = {
        *roles.categorical,
        *roles.text,
        *(roles.columns[role] for role in ("label", "id", "group") if role in roles.columns),
    }
    table = _ingest(engine, source, Request(reading, roles.columns["label"]), roles.names, as_typed)
    if len(table) < limits.FEWEST_ROWS:
        raise UserError(
            f"{source.name} has {len(table)} rows. Training needs at least {limits.FEWEST_ROWS}."
        )
    return table


def _request_by_schema(reading: Reading, schema: Schema, *, scoring: bool) -> Request:
    label, used = schema.label.column, schema.used_names
    unused = tuple(column.name for column in schema.columns if column.left_out)
    return Request(reading, label, used, schema.headerless, scoring, unused)


def ingest_by_schema(
    engine: Engine,
    source: Source,
    reading: Reading,
    schema: Schema,
    *,
    labelled: bool,
    keep: Sequence[str] = (),
) -> Table:
    """Read rows for a model, and check that they have what it needs. `keep` stays as it was typed."""
    if not source.files:
        return Table()
    request = _request_by_schema(reading, schema, scoring=not labelled)
    head = open_file(source.files[0], request).names if keep else ()
    kept = [find_column(name, names) for name in keep for names in (head, schema.names)]
    as_typed = {schema.label.column, *schema.texts, *filter(None, (schema.id, schema.group, *kept))}
    as_typed |= {column.name for column in schema.columns if column.kind == "category"}
    as_typed |= {column.name for column in schema.used if column.also_category}
    table = _ingest(engine, source, request, schema.names, as_typed)
    with located(source.name):
        filled = {name for name, stats in table.stats.items() if stats.filled}
        refuse_lookalikes(schema.used_names, schema.names, table.stats, filled.__contains__)
        schema.locate(table.stats, sparse=table.nested)
        if labelled:
            schema.label.check(Counter(table.labels))
            if not count_labelled(table, schema.label):
                raise UserError(
                    f"the label {quote(schema.label.column)} is absent or empty in every row."
                )
    return table


def _left_out(rows: int, having: str) -> list[str]:
    if rows == 1:
        return [f"One row has {having} and is left out of training."]
    return [f"{rows:,} rows have {having} and are left out of training."] if rows else []


def summarise(
    engine: Engine, table: Table, schema: Schema, notes: Iterable[str] = ()
) -> TableSummary:
    negatives, positives = tally_usable(engine, table, schema)
    if not negatives + positives:
        raise UserError(f"{table.name}: {NONE_USABLE}")
    labelled = count_labelled(table, schema.label)
    notes = [
        *table.notes,
        *notes,
        *_left_out(len(table) - labelled, "an empty label"),
        *_left_out(labelled - negatives - positives, "the weight 0"),
    ]
    return TableSummary(
        table.name, table.key, len(table), negatives, positives, tuple(notes), table.identity,
        table.drawn_from,
    )  # fmt: skip


def decide_types(
    engine: Engine, table: Table, given: Roles, transforms: dict[str, dict[str, Any] | None]
) -> tuple[Schema, tuple[str, ...]]:
    """The schema, and what the user should be told of its columns."""
    with located(table.name):
        roles = find_roles(tuple(table.stats), given, complete=True)
        schema, on_columns = engine.cached(decide_schema, table, roles, given.positive)
        if roles.text and transforms.get("text") is None:
            raise UserError("--text needs the transform `text`, which the recipe turns off.")
        schema = with_wanted_texts(schema, transforms)
        if not schema.used:
            reasons = "; ".join(f"{quote(own.name)}: {own.left_out}" for own in schema.columns[:8])
            raise UserError(f"no column is left to learn from ({reasons}).")
    return schema, (*roles.notes, *on_columns)
