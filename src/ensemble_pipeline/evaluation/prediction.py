"""Give a probability to each row of a table, in its order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, located, quote
from ensemble_pipeline.evaluation.scoring import DRIFT_ROWS, blocks_by_task, share_model
from ensemble_pipeline.execution.cache import attempt, load_shared
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.model.drift import Shift, count_bins, find_shifts
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.explain import effects
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.frame import Frame, evenly
from ensemble_pipeline.schema.names import find_column, require_column
from ensemble_pipeline.table.ingestion import ingest_by_schema, request_by_schema
from ensemble_pipeline.table.parts import Block, Table, read_parquet, write_parquet

REASONS = 3


@dataclass(frozen=True)
class Predicted:
    """Predictions in Parquet `files`, in the order of the rows.

    `reasons` are the columns that hold the names of other columns. Without a `source`, there were no
    rows to score.
    """

    source: Source = Source()
    schema: pa.Schema = None
    files: tuple[str, ...] = ()
    rows: int = 0
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    shifts: tuple[Shift, ...] = ()

    def tables(self) -> Iterator[pa.Table]:
        return (read_parquet(file).cast(self.schema) for file in self.files)

    def frame(self) -> Any:
        return pa.concat_tables([self.schema.empty_table(), *self.tables()]).to_pandas()


def _reasons(model: Ensemble, frame: Frame) -> dict[str, pa.Array]:
    columns = list(model.feature_set.features_by_column)
    moved = effects(model, frame, columns)
    names = pa.array(columns, pa.string())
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
        columns |= _reasons(model, frame) if job.explain else {}
        files.append(attempt(job.folder, ".parquet"))
        write_parquet(files[-1], pa.table(columns))
    return files, np.sum(counts, axis=0)


def _columns(before: Sequence[str], after: Sequence[str], reasons: int) -> pa.Schema:
    columns = [(name, pa.string()) for name in before]
    columns += [("probability", pa.float64()), *((name, pa.string()) for name in after)]
    for rank in range(1, reasons + 1):
        columns += [(f"reason_{rank}", pa.string()), (f"effect_{rank}", pa.float64())]
    names = [name for name, _ in columns]
    for name in (*before, *after):
        if names.count(name) > 1:
            raise UserError(
                f"the column {quote(name)} has the name of an output column. Rename it."
            )
    return pa.schema(columns)


def predict(
    engine: Engine,
    model: Ensemble,
    source: Source,
    reading: Reading,
    keep: Sequence[str] = (),
    explain: bool = False,
) -> Predicted:
    schema = model.schema
    head = open_file(source.files[0], request_by_schema(reading, schema, scoring=True)).names
    named = (find_column(name, names) for name in keep for names in (head, schema.names))
    table = ingest_by_schema(
        engine, source, reading, schema, labelled=False, keep=tuple(filter(None, named))
    )
    before = (schema.id,) if schema.id and schema.id in table.stats else ()
    kept = dict.fromkeys(require_column(name, table.stats, "--keep") for name in keep)
    after = tuple(column for column in kept if column not in before)
    ranks = min(REASONS, len(model.feature_set.features_by_column)) if explain else 0
    reasons = tuple(f"reason_{rank}" for rank in range(1, ranks + 1))
    predicted = Predicted(
        source, _columns(before, after, ranks), reasons=reasons, notes=table.notes
    )
    if not len(table):
        return predicted
    job = _Job(share_model(engine, model), table, before, after, explain, engine.cache.scratch)
    answers = engine.runner.map(partial(_predict, job), blocks_by_task(engine, table))
    shifts = find_shifts(model.feature_set, np.sum([counts for _, counts in answers], axis=0))
    files = tuple(file for own, _ in answers for file in own)
    return replace(predicted, files=files, rows=len(table), shifts=tuple(shifts))
