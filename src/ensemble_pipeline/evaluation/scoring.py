"""Score a table in tasks: against its labels, for drift, or for importance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.execution.cache import load_shared, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import share_out
from ensemble_pipeline.metrics import Tally, merge_tallies, tally
from ensemble_pipeline.model.drift import Shift, count_bins, find_shifts
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.explain import effects
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.schema.frame import evenly, join_frames
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.labelled import labelled_rows, labelled_sheets, needed_columns
from ensemble_pipeline.table.parts import Block, Table

DRIFT_ROWS = 50_000
_LEAST_BLOCK_ROWS = 2048
_BLOCKS_PER_TASK = 16
_IMPORTANCE_CELLS = 5000
_IMPORTANCE_BLOCKS = 12
_IMPORTANCE_ROWS = (24, 300)


@stored_as("Assessment")
@dataclass(frozen=True)
class Assessment:
    """A tally for each sub-model and for the ensemble. `weight` is the column that weighs them."""

    name: str = ""
    rows: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    shifts: tuple[Shift, ...] = ()
    weight: str | None = None


def blocks_by_task(engine: Engine, table: Table) -> list[Sequence[Block]]:
    """Whole parts where the table is long, so that none is read twice."""
    per_worker = max(_LEAST_BLOCK_ROWS, math.ceil(len(table) / engine.runner.workers))
    blocks = table.blocks(rows=min(per_worker, max(part.rows for part in table.parts)))
    return share_out(blocks, max(engine.runner.workers, len(blocks) // _BLOCKS_PER_TASK))


def share_model(engine: Engine, model: Ensemble) -> str:
    return save(engine.cache.scratch, model)


def _add(first: dict[str, Tally], second: dict[str, Tally]) -> dict[str, Tally]:
    return first | {
        name: merge_tallies([first[name], own]) if name in first else own
        for name, own in second.items()
    }


def _assess(file: str, table: Table, blocks: Sequence[Block]) -> tuple[dict[str, Tally], Floats]:
    model: Ensemble = load_shared(file)
    names = [*(member.name for member in model.members), ENSEMBLE]
    tallies: dict[str, Tally] = {}
    counts = []
    for block in blocks:
        rows = labelled_rows(model.feature_set, table.sheets(block, needed_columns(model.schema)))
        sample = rows.frame.take(evenly(len(rows), 1 + DRIFT_ROWS * len(rows) // len(table)))
        counts.append(count_bins(model.feature_set, sample))
        if len(rows):
            logits = model.member_logits(rows.frame)
            each = (tally(own, rows.label, rows.weight) for own in (*logits, model.combine(logits)))
            tallies = _add(tallies, dict(zip(names, each, strict=True)))
    return tallies, np.sum(counts, axis=0)


def assess(engine: Engine, model: Ensemble, table: Table) -> Assessment:
    if not len(table):
        return Assessment()
    task = partial(_assess, share_model(engine, model), table)
    tallies, counts = zip(*engine.runner.map(task, blocks_by_task(engine, table)), strict=True)
    shifts = find_shifts(model.feature_set, np.sum(counts, axis=0))
    weight = model.schema.weight if model.schema.weight in table.stats else None
    return Assessment(table.name, len(table), reduce(_add, tallies), tuple(shifts), weight)


def _importance(file: str, table: Table, rows: int, columns: Sequence[str]) -> Floats:
    model: Ensemble = load_shared(file)
    sheets = table.at(
        table.sample_numbers(rows, blocks=_IMPORTANCE_BLOCKS), needed_columns(model.schema)
    )
    labelled = labelled_sheets(model.schema.label, sheets)
    frames = [model.schema.frame(sheet) for sheet in labelled]
    if not frames:
        return np.zeros(len(columns))
    frame = join_frames(frames)
    return np.abs(effects(model, frame, columns)).mean(axis=1)


def importance(engine: Engine, model: Ensemble, table: Table) -> dict[str, float]:
    """The mean size of each column's effect on the probability, over a sample of rows."""
    columns = list(model.feature_set.features_by_column)
    rows = int(np.clip(_IMPORTANCE_CELLS // max(len(columns), 1), *_IMPORTANCE_ROWS))
    task = partial(_importance, share_model(engine, model.pruned()), table, rows)
    sizes = np.concatenate(
        [[], *engine.runner.map(task, share_out(columns, engine.runner.workers))]
    )
    return {columns[j]: float(sizes[j]) for j in np.argsort(-sizes, kind="stable")}
