"""Turn one file into Parquet parts, in a single pass that also takes each column's census."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import File
from ensemble_pipeline.schema.census import Census, survey
from ensemble_pipeline.schema.labels import count_labels
from ensemble_pipeline.schema.names import match_columns
from ensemble_pipeline.schema.nested import check_width
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.table.parts import Part, Table, write_part


@dataclass(frozen=True)
class Ingestion:
    """Columns take the spelling of `names`. Those in `as_typed` are never turned into numbers."""

    request: Request
    names: tuple[str, ...]
    as_typed: frozenset[str]
    folder: str
    threads: int


def _store(sheet: Sheet, file: File, job: Ingestion, plain_text: set[str]) -> Table:
    """`plain_text` gathers the columns whose census is settled, whatever later rows hold."""
    known = {found: name for name, found in match_columns(job.names, sheet.columns).items()}
    columns, census = {}, {}
    for found, cells in sheet.columns.items():
        name = known.get(found, found)
        if name in plain_text:
            census[name], columns[name] = Census(is_text=True), cells
            continue
        census[name], typed = survey(cells, sheet.spelling(found))
        if census[name].is_text:
            plain_text.add(name)
        columns[name] = cells if name in job.as_typed else typed
    spellings = {
        known.get(found, found): s for found, s in sheet.spellings.items() if s != Spelling()
    }
    sheet = replace(sheet, columns=columns, spellings=spellings)
    with located(f"{file.name}: the label {quote(job.request.label)}"):
        labels = count_labels(sheet.cells(job.request.label))
    return Table(parts=(write_part(job.folder, sheet, file.name),), census=census, labels=labels)


def _concatenate(tables: Iterator[Table]) -> Table:
    parts, labels, census = list[Part](), Counter[str](), dict[str, Census]()
    for table in tables:
        parts += table.parts
        labels = Counter(dict((labels + Counter(table.labels)).most_common(200)))
        for name, own in table.census.items():
            census[name] = census[name] + own if name in census else own
        check_width(len(census))
    return Table(parts=tuple(parts), census=census, labels=dict(labels))


def ingest_file(job: Ingestion, file: File) -> Table:
    opened, plain_text = open_file(file, job.request), set[str]()

    def stored_sheets() -> Iterator[Table]:
        """This thread parses while others type and write; only a few sheets are in flight."""
        with ThreadPoolExecutor(job.threads) as pool:
            waiting: deque[Future[Table]] = deque()
            for sheet in opened.sheets():
                waiting.append(pool.submit(_store, sheet, file, job, plain_text))
                if len(waiting) > job.threads + 1:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    table = _concatenate(stored_sheets())
    if not table.parts:
        known = {found: name for name, found in match_columns(job.names, opened.names).items()}
        table = Table(census={known.get(name, name): Census() for name in opened.names})
    headerless = len(opened.names) - len(file.partitions) if opened.headerless else None
    return replace(table, name=file.name, headerless=headerless, nested=opened.nested)


def join_files(tables: Sequence[Table], key: str, name: str) -> Table:
    """Columns are matched by name. One that a file lacks is empty there, which a note says."""
    whole = _concatenate(iter(tables))
    lacking: dict[tuple[str, ...], list[str]] = {}
    for table in tables:
        if table.headerless != tables[0].headerless:
            raise UserError(
                f"{table.name} and {tables[0].name} differ in their header or number of columns."
            )
        if not table.nested and (absent := tuple(c for c in whole.census if c not in table.census)):
            lacking.setdefault(absent, []).append(table.name)
    notes = tuple(
        f"{listing(absent)}: absent from {listing(files, 2)}, and empty there."
        for absent, files in lacking.items()
    )
    nested = any(table.nested for table in tables)
    return replace(
        whole, key=key, name=name, notes=notes, headerless=tables[0].headerless, nested=nested
    )
