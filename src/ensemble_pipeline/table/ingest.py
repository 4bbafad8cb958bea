"""Turn files into Parquet parts, in a single pass that also takes each column's stats."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa

from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.reading.reader import Opened, open_file, rows_per_part
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import File
from ensemble_pipeline.schema.labels import count_labels
from ensemble_pipeline.schema.names import match_columns
from ensemble_pipeline.schema.nested import check_width
from ensemble_pipeline.schema.sheet import Sheet, join_sheets
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.schema.stats import ColumnStats, column_stats, find_spellings, narrow
from ensemble_pipeline.table.parts import Part, Table, write_part

_TASK_BYTES = 8 * 2**20
_TASK_FILES = 1000
_NOTES_KEPT = 5
_LABELS_KEPT = 200


@dataclass(frozen=True)
class Ingestion:
    """What a task needs to read files.

    Columns take the spelling of `names`. Those in `as_typed` are never stored as numbers.
    """

    request: Request
    names: tuple[str, ...]
    as_typed: frozenset[str]
    folder: str
    threads: int


@dataclass(frozen=True)
class Ingested:
    """The table of one file, or of a run of small ones, and what is known of its spelling beforehand."""

    table: Table
    asked: Spelling


def group_files(files: Sequence[File]) -> list[list[File]]:
    """The files of each task. Small neighbours share one, since a task costs more than they do."""
    groups: list[list[File]] = []
    size = 0
    for file in files:
        own = _TASK_BYTES if file.size is None else file.size
        if not groups or size + own > _TASK_BYTES or len(groups[-1]) == _TASK_FILES:
            groups.append([])
            size = 0
        groups[-1].append(file)
        size += own
    return groups


def _filled_up(sheets: Iterable[Sheet]) -> Iterator[Sheet]:
    """Join short sheets up to the size of a part, as long as their columns agree in type."""
    waiting: list[Sheet] = []
    types: dict[str, pa.DataType] = {}
    rows = 0
    for sheet in sheets:
        own = {name: cells.type for name, cells in sheet.columns.items()}
        fits = rows + len(sheet) <= rows_per_part(len(types | own))
        if waiting and not (
            fits and all(types.get(name, kind) == kind for name, kind in own.items())
        ):
            yield join_sheets(waiting)
            waiting, types, rows = [], {}, 0
        waiting.append(sheet)
        types |= own
        rows += len(sheet)
    if waiting:
        yield join_sheets(waiting)


def _store(sheet: Sheet, name: str, job: Ingestion, asked: Spelling) -> Table:
    if not len(sheet):
        return Table(notes=sheet.notes)
    known = {found: own for own, found in match_columns(job.names, sheet.columns).items()}
    columns, stats = {}, {}
    for found, cells in sheet.columns.items():
        column = known.get(found, found)
        if column in job.as_typed:
            stats[column], columns[column] = column_stats(cells), cells
        else:
            stats[column], columns[column] = narrow(cells, asked)
    sheet = replace(sheet, columns=columns)
    with located(f"{name}: the label {quote(job.request.label)}"):
        labels = count_labels(sheet.cells(job.request.label))
    part = write_part(job.folder, sheet, name)
    return Table(parts=(part,), stats=stats, labels=labels, notes=sheet.notes)


def _concatenate(tables: Iterable[Table]) -> Table:
    parts: list[Part] = []
    notes: list[str] = []
    labels: Counter[str] = Counter()
    stats: dict[str, ColumnStats] = {}
    for table in tables:
        parts += table.parts
        notes += table.notes
        labels = Counter(dict((labels + Counter(table.labels)).most_common(_LABELS_KEPT)))
        for name, own in table.stats.items():
            stats[name] = stats[name] + own if name in stats else own
        check_width(len(stats))
    return Table(parts=tuple(parts), stats=stats, labels=dict(labels), notes=tuple(notes))


def _ingest_alike(job: Ingestion, files: Sequence[tuple[File, Opened]]) -> Ingested:
    file, opened = files[0]
    reading = job.request.reading
    name = file.name if len(files) == 1 else f"{file.name} or one of the {len(files) - 1} after it"
    asked = Spelling(
        asked_decimal=reading.decimal, asked_dates=reading.dates, usual_decimal=opened.usual_decimal
    )
    sheets = (sheet for _, own in files for sheet in own.sheets())

    def stored_sheets() -> Iterator[Table]:
        """This thread parses while others type and write; only a few sheets are in flight."""
        with ThreadPoolExecutor(job.threads) as pool:
            waiting: deque[Future[Table]] = deque()
            for sheet in sheets if len(files) == 1 else _filled_up(sheets):
                waiting.append(pool.submit(_store, sheet, name, job, asked))
                if len(waiting) > job.threads + 1:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    table = _concatenate(stored_sheets())
    if not table.parts:
        known = {found: own for own, found in match_columns(job.names, opened.names).items()}
        table = replace(table, stats={known.get(own, own): ColumnStats() for own in opened.names})
    headerless = len(opened.names) - len(file.partitions) if opened.headerless else None
    shown = file.name if len(files) == 1 else f"{file.name} and {len(files) - 1} more"
    return Ingested(replace(table, name=shown, headerless=headerless, nested=opened.nested), asked)


def _layout(entry: tuple[File, Opened]) -> object:
    _, opened = entry
    return opened.nested or opened.names, opened.headerless, opened.usual_decimal


def ingest_files(job: Ingestion, files: Sequence[File]) -> list[Ingested]:
    """Neighbours of one layout are read as one file, unless they write their cells differently."""
    ingested = []
    for _, entries in groupby(((file, open_file(file, job.request)) for file in files), _layout):
        alike = list(entries)
        together = _ingest_alike(job, alike)
        if len(alike) > 1 and any(stats.disagrees for stats in together.table.stats.values()):
            ingested += [_ingest_alike(job, [entry]) for entry in alike]
        else:
            ingested.append(together)
    return ingested


def _notes(tables: Sequence[Table], whole: Table) -> tuple[str, ...]:
    lacking: dict[tuple[str, ...], list[str]] = {}
    for table in tables:
        if not table.nested and (absent := tuple(c for c in whole.stats if c not in table.stats)):
            lacking.setdefault(absent, []).append(table.name)
    notes = list(dict.fromkeys(whole.notes))
    if len(notes) > _NOTES_KEPT:
        notes[_NOTES_KEPT:] = [f"{len(notes) - _NOTES_KEPT:,} more such rows were left out."]
    for absent, files in lacking.items():
        notes.append(f"{listing(absent)}: absent from {listing(files, 2)}, and empty there.")
    return tuple(notes)


def join_files(files: Sequence[Ingested], key: str, name: str) -> Table:
    """Columns are matched by name. One that a file lacks is empty there, which a note says."""
    tables = [file.table for file in files]
    whole = _concatenate(tables)
    parts: list[Part] = []
    for file in files:
        if file.table.headerless != tables[0].headerless:
            raise UserError(
                f"{file.table.name} and {tables[0].name} differ in their header or number of columns."
            )
        spellings = find_spellings(file.table.stats, whole.stats, file.asked)
        parts += [replace(part, spellings=spellings) for part in file.table.parts]
    return replace(
        whole,
        key=key,
        name=name,
        parts=tuple(parts),
        notes=_notes(tables, whole),
        headerless=tables[0].headerless,
        nested=any(table.nested for table in tables),
    )
