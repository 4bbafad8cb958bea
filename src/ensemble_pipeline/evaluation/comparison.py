"""Whether one model is better than another on the same rows, beyond chance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.evaluation.scoring import blocks_by_task, share_model
from ensemble_pipeline.execution.cache import load_shared
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.metrics import Metric, tally
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.schema.frame import Frame, Rows, join_rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.schema.labels import Label
from ensemble_pipeline.schema.names import squash
from ensemble_pipeline.table.labelled import labelled_rows
from ensemble_pipeline.table.parts import Block, Table
from ensemble_pipeline.table.usable import needed_columns
from ensemble_pipeline.validation.intervals import paired_interval, verdict

# Of more rows, a share of the groups is compared.
_MOST_ROWS = 5_000_000


@dataclass(frozen=True)
class Comparison:
    """The `figures` of two models, and the first's metric less the second's with a 95% interval.

    `units` counts what was resampled: the values of the column `group`, or else the rows.
    """

    rows: int
    metric: Metric
    figures: tuple[dict[str, float], ...]
    difference: float
    low: float
    high: float
    units: int
    group: str | None
    weight: str | None

    @property
    def verdict(self) -> str:
        """On the first model."""
        return verdict(self.metric, self.low, self.high)


@dataclass(frozen=True)
class _Job:
    """Each model reads the rows by its own schema. That numbered `weigher` gives the weights."""

    files: list[str]
    tables: Sequence[Table]
    weigher: int
    grouper: int


def _score(job: _Job, blocks: Sequence[Block]) -> Rows:
    """The rows, with the two models' logits as their numbers."""
    models: list[Ensemble] = [load_shared(file) for file in job.files]
    scored = []
    for block in blocks:
        each = [
            labelled_rows(model.feature_set, table.sheets(block, needed_columns(model.schema)))
            for model, table in zip(models, job.tables, strict=True)
        ]
        _, *places = np.intersect1d(each[0].number, each[1].number, return_indices=True)
        groups = each[job.grouper].group[places[job.grouper]]
        drawn = uniform(groups, "compared") * len(job.tables[0]) < _MOST_ROWS
        each = [rows.take(own[drawn]) for rows, own in zip(each, places, strict=True)]
        logits = np.zeros((2, drawn.sum()))
        if drawn.any():
            logits[:] = [own.logits(rows.frame) for own, rows in zip(models, each, strict=True)]
        frame = Frame(logits, np.zeros((0, drawn.sum()), np.uint64))
        weight = each[job.weigher].weight
        scored.append(replace(each[0], frame=frame, weight=weight, group=groups[drawn]))
    return join_rows(scored)


def check_same_outcome(first: Label, second: Label) -> None:
    if squash(first.column) != squash(second.column):
        raise UserError(
            f"one model predicts {quote(first.column)} and the other {quote(second.column)}, "
            "so they cannot be compared."
        )


def _who_has(
    role: str, models: Sequence[Ensemble], tables: Sequence[Table]
) -> tuple[int, str | None]:
    """The first model that has a column of this role in the rows, and that column."""
    for number, (model, table) in enumerate(zip(models, tables, strict=True)):
        if (column := getattr(model.schema, role)) in table.stats:
            return number, column
    return 0, None


def compare(
    engine: Engine, models: Sequence[Ensemble], tables: Sequence[Table], metric: Metric
) -> Comparison:
    (weigher, weight), (grouper, group) = (_who_has(r, models, tables) for r in ("weight", "group"))
    job = _Job([share_model(engine, model) for model in models], tables, weigher, grouper)
    rows = join_rows(engine.runner.map(partial(_score, job), blocks_by_task(engine, tables[0])))
    if len(np.unique(rows.label)) < 2:
        raise UserError(f"{tables[0].name} must hold both classes for models to be compared on it.")
    first, second = rows.frame.numbers
    if not models[0].schema.label.is_positive(models[1].schema.label.positive):
        second = -second
    judged = rows.label, rows.weight
    interval = paired_interval(metric, first, second, *judged, rows.group)
    units = len(np.unique(rows.group))
    figures = tuple(tally(logits, *judged).figures() for logits in (first, second))
    return Comparison(len(rows), metric, figures, *interval, units, group, weight)
