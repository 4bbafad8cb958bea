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
from ensemble_pipeline.evaluation.scoring import (
    DRIFT_ROWS,
    FEWEST_ROWS,
    blocks_by_task,
    share_model,
)
from ensemble_pipeline.execution.cache import attempt, load_shared
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.metrics import sigmoid
from ensemble_pipeline.model.drift import Shift, count_bins, find_shifts
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.explain import Explainer, explained_columns
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.frame import Frame, evenly
from ensemble_pipeline.schema.names import require_column
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.table.ingestion import ingest_by_schema
from ensemble_pipeline.table.parts import Block, Table, read_parquet, write_parquet

_ROWS_TO_EXPLAIN = 16
REASONS = 3
NUMBERS = ("probability", *(f"effect_{n}" for n in range(1, REASONS + 1)), "other_effects", "base")


@dataclass(frozen=True)
class Predicted:
    """Predictions in Parquet `files`, in the order of the rows.

    `texts` are the columns that a spreadsheet must not take for formulas. Without a `source`, there were no
    rows to score.
    """

    source: Source = Source()
    schema: pa.Schema = None
    files: tuple[str, ...] = ()
    rows: int = 0
    texts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    shifts: tuple[Shift, ...] = ()

    def tables(self) -> Iterator[pa.Table]:
        return (
            read_parquet(file).select(self.schema.names).cast(self.schema) for file in self.files
        )

    def frame(self) -> Any:
        return pa.concat_tables([self.schema.empty_table(), *self.tables()]).to_pandas()


def _reasons(model: Ensemble, frame: Frame, sheet: Sheet) -> dict[str, pa.Array]:
    explainer, rows = Explainer(model.feature_set, model.logits), np.arange(len(frame))
    bases, effects = explainer.explain(frame)
    names = pa.array(explainer.columns, pa.string())
    cells = pa.concat_arrays([as_text(sheet.cells(name)) for name in explainer.columns])
    reasons = {"base": pa.array(bases)}
    for rank, top in enumerate(np.argsort(-np.abs(effects), kind="stable").T[:REASONS], 1):
        reasons[f"reason_{rank}"] = names.take(top)
        reasons[f"effect_{rank}"] = pa.array(effects[rows, top])
        reasons[f"value_{rank}"] = cells.take(top * len(rows) + rows)
        effects[rows, top] = 0
    return reasons | {"other_effects": pa.array(effects.sum(axis=1))}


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
        probabilities = sigmoid(model.logits(features))
        columns["probability"] = pa.array(probabilities)
        if model.decision:
            columns["decision"] = pa.array(model.decisions(probabilities), pa.string())
        columns |= {name: as_text(sheet.cells(name)) for name in job.after}
        columns |= _reasons(model, frame, sheet) if job.explain else {}
        files.append(attempt(job.folder, ".parquet"))
        write_parquet(files[-1], pa.table(columns))
    return files, np.sum(counts, axis=0)


def _columns(before: Sequence[str], after: Sequence[str], reasons: int, decides: bool) -> pa.Schema:
    ranks = range(1, reasons + 1)
    names = [*before, "probability", *(["decision"] if decides else []), *after]
    names += [f"{kind}_{rank}" for rank in ranks for kind in ("reason", "effect")]
    names += [*(f"value_{rank}" for rank in ranks), "other_effects", "base"] if reasons else []
    for name in (*before, *after):
        if names.count(name) > 1:
            raise UserError(
                f"the column {quote(name)} has the name of an output column. Rename it."
            )
    numbers = set(NUMBERS) - {*before, *after}
    return pa.schema((name, pa.float64() if name in numbers else pa.string()) for name in names)


def predict(
    engine: Engine,
    model: Ensemble,
    source: Source,
    reading: Reading,
    keep: Sequence[str] = (),
    explain: bool = False,
) -> Predicted:
    schema = model.schema
    as_typed = [*keep, *(schema.used_names if explain else ())]
    table = ingest_by_schema(engine, source, reading, schema, labelled=False, keep=as_typed)
    before = (schema.id,) if schema.id and schema.id in table.stats else ()
    kept = dict.fromkeys(require_column(name, table.stats, "--keep") for name in keep)
    after = tuple(column for column in kept if column not in before)
    ranks = min(REASONS, len(explained_columns(model.feature_set))) if explain else 0
    columns = _columns(before, after, ranks, model.decision is not None)
    texts = tuple(name for name in columns.names if name not in (*before, *after, *NUMBERS))
    predicted = Predicted(source, columns, texts=texts, notes=table.notes)
    if not len(table):
        return predicted
    job = _Job(share_model(engine, model), table, before, after, explain, engine.cache.scratch)
    tasks = blocks_by_task(engine, table, _ROWS_TO_EXPLAIN if explain else FEWEST_ROWS)
    answers = engine.runner.map(partial(_predict, job), tasks)
    shifts = find_shifts(model.feature_set, np.sum([counts for _, counts in answers], axis=0))
    files = tuple(file for own, _ in answers for file in own)
    return replace(predicted, files=files, rows=len(table), shifts=tuple(shifts))
