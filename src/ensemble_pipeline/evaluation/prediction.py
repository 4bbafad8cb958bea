"""Write a probability for each row of a table, in its order."""

import csv
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.evaluation.scoring import DRIFT_ROWS, blocks_by_task, share_model
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import attempt, load_shared
from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.model.drift import Shift, count_bins, find_shifts
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.explain import effects
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.frame import Frame, evenly
from ensemble_pipeline.schema.names import find_column, require_column
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.ingestion import ingest_by_schema, request_by_schema
from ensemble_pipeline.table.parts import Block, Table

REASONS = 3
_PARQUET = (".parquet", ".pq")


@stored_as("Predicted")
@dataclass(frozen=True)
class Predicted:
    path: str = ""
    rows: int = 0
    notes: tuple[str, ...] = ()
    shifts: tuple[Shift, ...] = ()


def inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    return "'" + text if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _reasons(model: Ensemble, frame: Frame, for_csv: bool) -> dict[str, pa.Array]:
    columns = list(model.feature_set.features_by_column)
    moved = effects(model, frame, columns)
    names = pa.array([inert(name) if for_csv else name for name in columns])
    reasons = {}
    for rank, top in enumerate(np.argsort(-np.abs(moved), axis=0, kind="stable")[:REASONS], 1):
        reasons[f"reason_{rank}"] = names.take(top)
        reasons[f"effect_{rank}"] = pa.array(moved[top, np.arange(len(frame))])
    return reasons


@dataclass(frozen=True)
class _Job:
    model_file: str
    table: Table
    before: tuple[str, ...]
    after: tuple[str, ...]
    explain: bool
    for_csv: bool
    folder: str


def _predict(job: _Job, blocks: Sequence[Block]) -> tuple[list[str], Floats]:
    model: Ensemble = load_shared(job.model_file)
    files, counts = [], []
    for sheet in (sheet for block in blocks for sheet in job.table.sheets(block)):
        with located(sheet.file):
            frame = model.schema.frame(sheet)
        features = model.feature_set.derive(frame)
        sample = features.take(evenly(len(frame), 1 + DRIFT_ROWS * len(frame) // len(job.table)))
        counts.append(count_bins(model.feature_set, sample))
        columns = {name: pc.utf8_trim_whitespace(as_text(sheet.cells(name))) for name in job.before}
        columns["probability"] = pa.array(model.probabilities(features))
        columns |= {name: as_text(sheet.cells(name)) for name in job.after}
        columns |= _reasons(model, frame, job.for_csv) if job.explain else {}
        buffer = pa.BufferOutputStream()
        pq.write_table(pa.table(columns), buffer)
        files.append(attempt(job.folder, ".parquet"))
        storage.write_bytes(files[-1], memoryview(buffer.getvalue()))
    return files, np.sum(counts, axis=0)


def _write_csv(file: IO[bytes], schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(schema.names)
    for table in tables:
        writer.writerows(zip(*(column.to_pylist() for column in table.columns), strict=True))
    text.detach()


def _write(url: str, files: list[str], empty: pa.Schema) -> None:
    """The parts are joined one at a time, under another name until the file is whole."""
    tables = (pq.ParquetFile(pa.BufferReader(storage.read_bytes(file))).read() for file in files)
    schema = pq.read_schema(pa.BufferReader(storage.read_bytes(files[0]))) if files else empty
    with storage.writing(url) as file:
        if not url.lower().endswith(_PARQUET):
            _write_csv(file, schema, tables)
            return
        with pq.ParquetWriter(file, schema) as writer:
            for table in tables:
                writer.write_table(table)


def check_destination(url: str, source: Source) -> None:
    if not url.lower().endswith((".csv", *_PARQUET)) or Path(url).is_dir():
        raise UserError(f"--out {url}: name a file that ends in .csv or .parquet.")
    for file in source.files:
        local = storage.is_local(url) and storage.is_local(file.url) and os.path.exists(url)
        if file.url == url or (local and os.path.samefile(url, file.url)):
            raise UserError(f"--out {url} is one of the input files. Name another file.")


def predict(bench: Workbench, model: Ensemble, source: Source, url: str) -> Predicted:
    check_destination(url, source)
    options, schema = bench.options, model.schema
    head = open_file(source.files[0], request_by_schema(options, schema, scoring=True)).names
    known = [column.name for column in schema.columns]
    named = [find_column(name, names) for name in options.keep for names in (head, known)]
    table = ingest_by_schema(bench, source, schema, labelled=False, keep=tuple(filter(None, named)))
    before = (schema.id,) if schema.id in table.stats and schema.id else ()
    after = tuple(
        c
        for c in dict.fromkeys(require_column(n, table.stats, "--keep") for n in options.keep)
        if c not in before
    )
    for name in (*before, *after):
        if name == "probability" or (
            options.explain and name.rstrip("123") in ("reason_", "effect_")
        ):
            raise UserError(
                f"the column {quote(name)} has the name of an output column. Rename it."
            )
    answers = []
    if len(table):
        for_csv = not url.lower().endswith(_PARQUET)
        job = _Job(
            share_model(bench, model),
            table,
            before,
            after,
            options.explain,
            for_csv,
            f"{bench.work.root}/scratch",
        )
        answers = bench.runner.map(partial(_predict, job), blocks_by_task(bench, table))
    empty = pa.schema(
        [
            (n, pa.float64() if n == "probability" else pa.string())
            for n in (*before, "probability", *after)
        ]
    )
    _write(url, [file for files, _ in answers for file in files], empty)
    shifts = (
        find_shifts(model.feature_set, np.sum([counts for _, counts in answers], axis=0))
        if answers
        else []
    )
    return Predicted(url, len(table), table.notes, tuple(shifts))
