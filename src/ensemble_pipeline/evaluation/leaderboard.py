"""The leaderboard: the ensemble, the fitted sub-models from best to worst, and those that were cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ensemble_pipeline.execution.cache import load
from ensemble_pipeline.learners.contract import Curve
from ensemble_pipeline.metrics import Metric, Tally
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fit import FitResult
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.planning import Cut, Plan, Planned
from ensemble_pipeline.validation.intervals import paired_intervals

_WHY_CUT = {
    "no_time": "no time left",
    "no_columns": "the table has no such columns",
    "not_monotone": "it splits by a monotone column",
}

# The numbers of the features that a sub-model uses in each fold.
Chosen = Sequence[Sequence[int]]


@stored_as("Status")
@dataclass(frozen=True)
class Status:
    """What became of a model. `rows_seen` is the least share of its rows that any of its fits saw."""

    fate: Literal["saved", "used", "no weight", "cut"]
    cut: Cut | None = None
    rows_seen: float = 1
    hit_deadline: bool = False

    @property
    def lacked_time(self) -> bool:
        return self.cut == "no_time" or self.rows_seen < 1 or self.hit_deadline

    @property
    def shortfall(self) -> str:
        """In words, why it was not fitted in full. Empty if it was."""
        if self.cut:
            return f"cut: {_WHY_CUT[self.cut]}"
        if self.rows_seen < 1:
            return f"time ran out after {self.rows_seen:.0%} of the rows"
        return "stopped by the time limit" if self.hit_deadline else ""

    def __str__(self) -> str:
        if self.cut:
            return self.shortfall
        return f"{self.fate}; {self.shortfall}" if self.shortfall else self.fate


@stored_as("Course")
@dataclass(frozen=True)
class Course:
    """When a sub-model's fits ran, the settings that each `chose`, and the first one's curve."""

    span: tuple[float, float]
    chose: dict[str, list[float]]
    curve: Curve


@stored_as("Entry")
@dataclass(frozen=True)
class Entry:
    """One row of the leaderboard. `figures` are named as its columns."""

    model: str
    learner: str
    structure: str
    status: Status
    feature_count: int
    chunk_count: int
    figures: dict[str, float] = field(default_factory=dict)
    course: Course | None = None


def _busy_seconds(spans: list[tuple[float, float]]) -> float:
    """The time during which at least one of the fits was running."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _figures(name: str, tallies: dict[str, dict[str, Tally]]) -> dict[str, float]:
    return {
        f"{side}_{key}": value
        for side, by_model in tallies.items()
        if by_model
        for key, value in by_model[name].figures().items()
    }


def _standings(
    held_out: OutOfFold, combination: Combination, metric: Metric
) -> dict[str, dict[str, float]]:
    """Each fitted sub-model's weight in the ensemble, and its gap to it."""
    rows = held_out.label, held_out.weight, held_out.group
    gaps = paired_intervals(metric, held_out.logits, combination.held_out, *rows).tolist()
    each = zip(held_out.names, combination.weights.tolist(), gaps, strict=True)
    return {
        name: {"weight": weight, "gap": gap, "gap_low": low, "gap_high": high}
        for name, weight, (gap, low, high) in each
    }


def _status(results: list[FitResult], weight: float) -> Status:
    return Status(
        "used" if weight else "no weight",
        rows_seen=min(result.rows_seen for result in results),
        hit_deadline=any(result.hit_deadline for result in results),
    )


def _course(results: list[FitResult]) -> Course:
    starts, ends = zip(*(result.span for result in results), strict=True)
    chose: dict[str, list[float]] = {}
    for result in results:
        for setting, value in result.tuned_settings.items():
            if isinstance(value, int | float):
                chose.setdefault(setting, []).append(value)
    return Course((min(starts), max(ends)), chose, results[0].curve)


def _entry(planned: Planned, chosen: Chosen, status: Status, figures: dict[str, float]) -> Entry:
    count = round(float(np.mean([len(own) for own in chosen])))
    learner = planned.model.learner
    return Entry(planned.name, learner, planned.structure, status, count, planned.chunks, figures)


def make_leaderboard(
    plan: Plan, fits: Fits, held_out: OutOfFold, combination: Combination,
    chosen: Mapping[str, Chosen], tallies: dict[str, dict[str, Tally]], metric: Metric,
) -> tuple[Entry, ...]:  # fmt: skip
    """`chosen` is by sub-model. `tallies` is by side, validation or test, and then by model."""
    standings = _standings(held_out, combination, metric)
    fitted, cut, all_spans = [], [], []
    for planned in plan.models:
        name = planned.name
        if name not in fits.files:
            cut.append(_entry(planned, chosen[name], Status("cut", fits.cut[name]), {}))
            continue
        results: list[FitResult] = [load(file) for file in fits.files[name]]
        spans = [result.span for result in results]
        all_spans += spans
        figures = _figures(name, tallies) | {"fit_seconds": _busy_seconds(spans)} | standings[name]
        if planned.named_axes and planned.model.pooling:
            figures["pooling_strength"] = float(np.mean([own.finish.strength for own in results]))
        entry = _entry(planned, chosen[name], _status(results, figures["weight"]), figures)
        fitted.append(replace(entry, course=_course(results)))
    fitted.sort(key=lambda own: own.figures[f"validation_{metric}"], reverse=metric == "auc")

    used = [entry for entry in fitted if entry.status.fate == "used"]
    features = {j for entry in used for in_fold in chosen[entry.model] for j in in_fold}
    chunks = sum(entry.chunk_count for entry in used)
    figures = _figures(ENSEMBLE, tallies) | {"fit_seconds": _busy_seconds(all_spans)}
    top = Entry(
        ENSEMBLE, combination.method, "all", Status("saved"), len(features), chunks, figures
    )
    return top, *fitted, *cut
