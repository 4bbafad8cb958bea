"""Decide the schema of the training table: a draft from a sample, finished by all the rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.schema.column import DROPPED, Column, Kind
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.contents import Contents, read_contents
from ensemble_pipeline.schema.drafting import Draft, declared_text, draft_column
from ensemble_pipeline.schema.finishing import finish_column, finish_role
from ensemble_pipeline.schema.forms import runs_of
from ensemble_pipeline.schema.labels import decide_label
from ensemble_pipeline.table.parts import Block, Table
from ensemble_pipeline.table.roles import ColumnRoles
from ensemble_pipeline.table.usable import (
    MOST_SAMPLERS,
    count_labelled,
    sample_size,
    tally_weighted,
    usable_in,
    usable_sample,
)

_READ_ROLES = ("time", "weight")
_ROWS_AT_ONCE = 2**16


@dataclass(frozen=True)
class _Job:
    """Only the `rows` decide that are usable by what is `known`: the label, and then any weight."""

    table: Table
    roles: ColumnRoles
    known: Schema
    rows: int

    def role_of(self, name: str) -> str | None:
        own = [role for role, column in self.roles.columns.items() if column == name]
        return next((role for role in own if role in _READ_ROLES), own[0] if own else None)

    def unread(self, name: str) -> str | None:
        """Why a column's cells need not be looked at."""
        role = self.role_of(name)
        if role:
            return None if role in _READ_ROLES else f"the {role}"
        return DROPPED if name in self.roles.drop else None

    def declared(self, name: str) -> Kind | None:
        if self.role_of(name) or name in self.roles.number:
            return "number"
        if name in self.roles.categorical:
            return "category"
        return "text" if name in self.roles.text else None


def _draft(job: _Job, names: Sequence[str]) -> tuple[dict[str, Draft], int]:
    """The drafts of these columns, and the number of rows that were sampled."""
    table = job.table
    width = table.width([name for name in table.stats if not job.unread(name)])
    sample = usable_sample(table, job.known, sample_size(width), columns=names)
    drafts = {}
    for name in names:
        if reason := job.unread(name):
            drafts[name] = Draft(Column(name, "category", left_out=reason))
            continue
        with located(f"column {quote(name)}"):
            drafts[name] = draft_column(name, sample, job.rows, job.declared(name))
        if name in job.roles.text:
            drafts[name] = declared_text(drafts[name])
    return drafts, sum(map(len, sample))


def _read(job: _Job, columns: Sequence[Column], blocks: Sequence[Block]) -> list[Contents]:
    names = [column.name for column in columns]
    totals = [Contents() for _ in columns]
    for block in blocks:
        sheets = list(usable_in(job.table, job.known, [block], names))
        for j, column in enumerate(columns):
            with located(f"column {quote(column.name)}"):
                totals[j] += read_contents(column, runs_of(column.name, sheets))[0]
    return totals


def _contents_of_all_rows(
    runner: Runner, job: _Job, drafts: dict[str, Draft]
) -> dict[str, Contents]:
    """Cells that are all typed hold no word, so for them a sample that varies has told enough."""
    columns = [
        draft.column
        for name, draft in drafts.items()
        if draft.is_read and (job.table.stats[name].has_text or not draft.varies)
    ]
    if not columns:
        return {}
    blocks = job.table.blocks(rows=min(_ROWS_AT_ONCE, sample_size(len(columns))))
    found = runner.map(partial(_read, job, columns), share_out(blocks, 2 * runner.workers))
    return {
        column.name: sum(by_task, Contents())
        for column, by_task in zip(columns, zip(*found, strict=True), strict=True)
    }


def _decide(runner: Runner, job: _Job, names: Sequence[str]) -> dict[str, tuple[Column, list[str]]]:
    """Each of these columns, with what the user should be told of it."""
    tasks = min(runner.workers, MOST_SAMPLERS, len(names))
    drafted = runner.map(partial(_draft, job), [names[i::tasks] for i in range(tasks)])
    drafts = {name: drafted[j % tasks][0][name] for j, name in enumerate(names)}
    sampled = drafted[0][1]
    all_contents = _contents_of_all_rows(runner, job, drafts) if sampled < job.rows else {}
    decided = {}
    for name, draft in drafts.items():
        contents, role = all_contents.get(name, draft.contents), job.role_of(name)
        if role in _READ_ROLES:
            decided[name] = finish_role(draft, contents, role)
        elif job.declared(name) == "number" and draft.is_read and not contents.numbers:
            raise UserError(f"--number: {quote(name)} holds no number. Name another column.")
        else:
            decided[name] = finish_column(draft, contents, job.rows)
    return decided


def _usable_classes(runner: Runner, folder: str, table: Table, known: Schema) -> Counter[str]:
    label = known.label
    counts = tally_weighted(runner, folder, table, known)
    classes = Counter(dict(zip((label.negative, label.positive), counts, strict=True)))
    for value, count in classes.items():
        if not count:
            raise UserError(
                f"--weight: {quote(known.weight)} is 0 wherever {quote(label.column)} is "
                f"{quote(value)}. Training needs both classes."
            )
    return classes


def decide_schema(
    runner: Runner, folder: str, table: Table, roles: ColumnRoles, positive: str | None
) -> tuple[Schema, tuple[str, ...]]:
    """The schema, and what the user should be told of its columns.

    The weight is decided first, since it says which rows decide the rarer class and the other columns.
    """
    label = decide_label(roles.columns["label"], Counter(table.labels), positive)
    job = _Job(replace(table, labels={}), roles, Schema((), label), count_labelled(table, label))
    decided = {}
    if weight := roles.columns.get("weight"):
        decided = _decide(runner, job, [weight])
        known = Schema((decided[weight][0],), label, weight=weight)
        classes = _usable_classes(runner, folder, table, known)
        label = decide_label(label.column, classes, positive)
        job = replace(job, known=known, rows=classes.total())
    decided |= _decide(runner, job, [name for name in table.stats if name not in decided])
    columns = tuple(decided[name][0] for name in table.stats)
    notes = tuple(note for name in table.stats for note in decided[name][1])
    named = {role: roles.columns.get(role) for role in ("id", "group", "time", "weight")}
    return Schema(columns, label, **named, headerless=table.headerless, texts=()), notes
