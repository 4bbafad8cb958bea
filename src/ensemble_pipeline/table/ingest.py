"""Turn files into parts, in a single pass that also takes each column's stats."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice

import pyarrow as pa

from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.reading.pieces import WHOLE, CutInsideRow, Piece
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
from ensemble_pipeline.table.sharing import cut_groups, group_files

_MOST_THREADS = 4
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
    threads: int = 1


@dataclass(frozen=True)
class Ingested:
    """The table of one file, or of a run of small ones, and what is known of its spelling beforehand."""

    table: Table
    asked: Spelling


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
    contents: dict[str, None] = {}
    labels: Counter[str] = Counter()
    stats: dict[str, ColumnStats] = {}
    for table in tables:
        parts += table.parts
        notes += table.notes
        contents |= dict.fromkeys(table.contents)
        labels = Counter(dict((labels + Counter(table.labels)).most_common(_LABELS_KEPT)))
        for name, own in table.stats.items():
            stats[name] = stats[name] + own if name in stats else own
        check_width(len(stats))
    whole = Table(parts=tuple(parts), stats=stats, labels=dict(labels), notes=tuple(notes))
    return replace(whole, contents=tuple(contents))


def _overlapped(
    store: Callable[[Sheet], Table], sheets: Iterator[Sheet], threads: int
) -> Iterator[Table]:
    """With cores to spare, this thread parses while others store. Few sheets are in flight."""
    if threads == 1:
        yield from map(store, sheets)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Table]] = deque()
        for sheet in sheets:
            waiting.append(pool.submit(store, sheet))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _ingest_alike(job: Ingestion, files: Sequence[tuple[File, Opened]]) -> Ingested:
    file, opened = files[0]
    reading = job.request.reading
    name = file.name if len(files) == 1 else f"{file.name} or one of the {len(files) - 1} after it"
    asked = Spelling(
        asked_decimal=reading.decimal, asked_dates=reading.dates, usual_decimal=opened.usual_decimal
    )
    with_rows: dict[str, File] = {}

    def all_sheets() -> Iterator[Sheet]:
        for own_file, own in files:
            for sheet in own.sheets():
                if len(sheet):
                    with_rows[own_file.url] = own_file
                yield sheet

    store = partial(_store, name=name, job=job, asked=asked)
    sheets = all_sheets() if len(files) == 1 else _filled_up(all_sheets())
    table = _concatenate(_overlapped(store, sheets, job.threads))
    table = replace(table, contents=tuple(own.content for own in with_rows.values()))
    if not table.parts:
        known = {found: own for own, found in match_columns(job.names, opened.names).items()}
        table = replace(table, stats={known.get(own, own): ColumnStats() for own in opened.names})
    headerless = len(opened.names) - len(file.partitions) if opened.headerless else None
    shown = file.name if len(files) == 1 else f"{file.name} and {len(files) - 1} more"
    return Ingested(replace(table, name=shown, headerless=headerless, nested=opened.nested), asked)


def _layout(entry: tuple[File, Opened]) -> object:
    _, opened = entry
    return opened.nested or opened.names, opened.headerless, opened.usual_decimal


def _ingest_whole(job: Ingestion, files: Sequence[File]) -> list[Ingested]:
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


def _ingest_share(job: Ingestion, share: tuple[list[File], Piece]) -> list[Ingested]:
    """A piece that meets a fault gives nothing, since only the whole file tells what is at fault."""
    files, piece = share
    if piece == WHOLE:
        return _ingest_whole(job, files)
    try:
        return [_ingest_alike(job, [(files[0], open_file(files[0], job.request, piece))])]
    except (CutInsideRow, UserError):
        return []


def _join_pieces(pieces: list[list[Ingested]]) -> list[Ingested]:
    """Each piece that ends with a whole row proves that the next one began with one."""
    if len(pieces) == 1:
        return pieces[0]
    if not all(pieces):
        return []
    first, whole = pieces[0][0], _concatenate(own.table for (own,) in pieces)
    found = {name: getattr(first.table, name) for name in ("name", "headerless", "nested")}
    return [Ingested(replace(whole, **found), first.asked)]


def ingest_files(runner: Runner, job: Ingestion, files: Sequence[File]) -> list[Ingested]:
    """Read the files in tasks. One whose pieces do not fit together is read again, whole."""

    def read(shares: list[tuple[list[File], Piece]]) -> Iterator[list[Ingested]]:
        if shares:
            threads = min(_MOST_THREADS, max(1, runner.workers // len(shares)))
            yield from runner.map(partial(_ingest_share, replace(job, threads=threads)), shares)

    groups = group_files(files)
    pieces = cut_groups(runner, groups, job.request)
    answers = read([(group, p) for group, own in zip(groups, pieces, strict=True) for p in own])
    joined = [_join_pieces(list(islice(answers, len(own)))) for own in pieces]
    again = read([(group, WHOLE) for group, own in zip(groups, joined, strict=True) if not own])
    return [file for own in joined for file in own or next(again)]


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
