"""Score a table in tasks: against its labels, for drift, or for importance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.evaluation.scored import Scored, join_scored
from ensemble_pipeline.evaluation.segments import (
    check_count,
    joined_and_sorted,
    segment_names,
    tally_segments,
)
from ensemble_pipeline.execution.cache import load_shared, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import share_out
from ensemble_pipeline.metrics import Tally, coarse, merge_tallies, tally
from ensemble_pipeline.model.drift import Shift, count_bins, find_shifts
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.explain import Explainer, explained_columns
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.schema.frame import evenly, join_frames
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.labelled import labelled_rows
from ensemble_pipeline.table.parts import Block, Identity, Table
from ensemble_pipeline.table.usable import MOST_SAMPLERS, NONE_USABLE, needed_columns, usable_sample
from ensemble_pipeline.training.learned import has_learned

DRIFT_ROWS = 50_000
# The fewest rows that are worth a task.
FEWEST_ROWS = 2048
_BLOCKS_PER_TASK = 16
_SCORED_ROWS = 300_000
_IMPORTANCE_CELLS = 2500
_IMPORTANCE_BLOCKS = 12
_IMPORTANCE_ROWS = (10, 200)


@stored_as("Assessment")
@dataclass(frozen=True)
class Assessment:
    """A tally for each sub-model and for the ensemble, on the `rows` that have a label and a weight.

    `weight` is the column that weighs them. `segments` has, for each value of the column `by`, its
    number of rows and the ensemble's tally. `learned` says that the model was trained on these rows.
    `scored` has the ensemble's logits: of all rows, or of a share of the groups if they are many.
    """

    name: str = ""
    rows: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    shifts: tuple[Shift, ...] = ()
    weight: str | None = None
    by: str | None = None
    segments: dict[str, tuple[int, Tally]] = field(default_factory=dict)
    learned: bool = False
    identity: Identity = Identity()
    scored: Scored = field(default_factory=Scored)

    def __add__(self, other: "Assessment") -> "Assessment":
        tallies, segments = other.tallies | self.tallies, other.segments | self.segments
        for name in self.tallies.keys() & other.tallies.keys():
            tallies[name] = merge_tallies([self.tallies[name], other.tallies[name]])
        for name in self.segments.keys() & other.segments.keys():
            (rows, own), (more_rows, others) = self.segments[name], other.segments[name]
            segments[name] = rows + more_rows, merge_tallies([own, others])
        check_count(str(self.by), len(segments))
        rows, scored = self.rows + other.rows, join_scored([self.scored, other.scored])
        return replace(self, rows=rows, tallies=tallies, segments=segments, scored=scored)


def blocks_by_task(
    engine: Engine, table: Table, fewest: int = FEWEST_ROWS
) -> list[Sequence[Block]]:
    """Whole parts where the table is long, so that none is read twice."""
    per_worker = max(fewest, math.ceil(len(table) / engine.runner.workers))
    blocks = table.blocks(rows=min(per_worker, max(part.rows for part in table.parts)))
    return share_out(blocks, max(engine.runner.workers, len(blocks) // _BLOCKS_PER_TASK))


def share_model(engine: Engine, model: Ensemble) -> str:
    return save(engine.cache.scratch, model)


def _assess(
    file: str, table: Table, by: str | None, blocks: Sequence[Block]
) -> tuple[Assessment, Floats]:
    model: Ensemble = load_shared(file)
    names = [*(member.name for member in model.members), ENSEMBLE]
    whole, counts = Assessment(by=by), []
    for block in blocks:
        sheets = list(table.sheets(block, needed_columns(model.schema) | {by or ""}))
        rows = labelled_rows(model.feature_set, sheets)
        sample = rows.frame.take(evenly(len(rows), 1 + DRIFT_ROWS * len(rows) // len(table)))
        counts.append(count_bins(model.feature_set, sample))
        if not len(rows):
            continue
        logits = [*(members := model.member_logits(rows.frame)), model.combine(members)]
        each = (tally(own, rows.label, rows.weight) for own in logits)
        segments = {}
        if by:
            values = pa.concat_arrays([segment_names(model.schema, sheet, by) for sheet in sheets])
            values = values.take(rows.number.astype(np.int64) - block[0])
            segments = tally_segments(by, values, coarse(logits[-1], len(table)), rows)
        drawn = np.flatnonzero(uniform(rows.group, "scored") * len(table) < _SCORED_ROWS)
        scored = Scored(rows.number, rows.group, rows.label, rows.weight, logits[-1]).take(drawn)
        tallies = dict(zip(names, each, strict=True))
        whole += Assessment("", len(rows), tallies, segments=segments, scored=scored)
    return whole, np.sum(counts, axis=0)


def assess(engine: Engine, model: Ensemble, table: Table, by: str | None = None) -> Assessment:
    if not len(table):
        return Assessment()
    task = partial(_assess, share_model(engine, model), table, by)
    parts, counts = zip(*engine.runner.map(task, blocks_by_task(engine, table)), strict=True)
    weight = model.schema.weight if model.schema.weight in table.stats else None
    whole = sum(parts, Assessment(table.name, weight=weight, by=by, identity=table.identity))
    if not whole.rows:
        raise UserError(f"{table.name}: {NONE_USABLE}")
    return replace(
        whole,
        shifts=tuple(find_shifts(model.feature_set, np.sum(counts, axis=0))),
        segments=joined_and_sorted(model.schema, by, whole.segments) if by else {},
        learned=has_learned(engine.runner, model, table),
    )


def _sizes_of_effects(file: str, table: Table, rows: int, tasks: int, task: int) -> Floats:
    model: Ensemble = load_shared(file)
    explainer = Explainer(model.feature_set, model.logits, scorings=0)  # As few as it allows.
    sheets = usable_sample(table, model.schema, rows, blocks=_IMPORTANCE_BLOCKS)
    own = (
        sheet.take(np.arange((task + j) % tasks, len(sheet), tasks))
        for j, sheet in enumerate(sheets)
    )
    return np.abs(explainer.explain(join_frames([model.schema.frame(sheet) for sheet in own]))[1])


def importance(engine: Engine, model: Ensemble, table: Table) -> dict[str, float]:
    """The mean size of each column's effect on the log odds, over a sample of rows."""
    columns = explained_columns(model.feature_set)
    rows = int(np.clip(_IMPORTANCE_CELLS // len(columns), *_IMPORTANCE_ROWS))
    tasks = min(engine.runner.workers, MOST_SAMPLERS)
    task = partial(_sizes_of_effects, share_model(engine, model.pruned()), table, rows, tasks)
    sizes = np.vstack(engine.runner.map(task, range(tasks))).mean(axis=0)
    return {columns[j]: float(sizes[j]) for j in np.argsort(-sizes, kind="stable")}
