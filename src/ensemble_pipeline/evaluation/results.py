"""The leaderboard, and all else that the report and the tracking server are told."""

from dataclasses import dataclass, field

import numpy as np

from ensemble_pipeline.errors import quote
from ensemble_pipeline.evaluation.scoring import Assessment
from ensemble_pipeline.execution.cache import load
from ensemble_pipeline.features.encoding import choose_features
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import Metric, Tally, tally
from ensemble_pipeline.recipes.recipe import ENSEMBLE, Recipe
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.describing import Leaks
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fit import Outcome
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Plan, Planned
from ensemble_pipeline.validation.folds import Folds, why_barred
from ensemble_pipeline.validation.intervals import beats_base_rate, paired_intervals

_MOST_SEGMENTS = 30


@stored_as("Entry")
@dataclass(frozen=True)
class Entry:
    """One row of the leaderboard. `figures` are named as its columns."""

    model: str
    learner: str
    structure: str
    status: str
    feature_count: int
    chunk_count: int
    figures: dict[str, float] = field(default_factory=dict)


@stored_as("Segment")
@dataclass(frozen=True)
class Segment:
    column: str
    value: str
    rows: int
    tally: Tally


@stored_as("Figures")
@dataclass(frozen=True)
class Figures:
    """How the sub-models and the ensemble did, and what of it a user should be warned about.

    `subsets` gives, for each subset, the number of folds that chose each feature.
    """

    validation: str
    metric: Metric
    leaderboard: tuple[Entry, ...]
    tallies: dict[str, Tally]
    likeness: np.ndarray
    segments: tuple[Segment, ...]
    subsets: dict[str, dict[str, int]]
    derived: dict[str, tuple[str, ...]]
    warnings: tuple[str, ...]

    @property
    def ensemble(self) -> Entry:
        return self.leaderboard[0]


@dataclass(frozen=True)
class Results(Figures):
    """All that the report, the terminal and MLflow are told. `recipe` has what was trained."""

    schema: Schema
    summary: TableSummary
    recipe: Recipe
    test: Assessment
    combination: Combination
    importance: dict[str, float]


def leak_warnings(leaks: Leaks) -> list[str]:
    return [
        f"{column!r} alone predicts the label with AUC {auc:.3f}. If it is not known at "
        "prediction time, it gives the label away: pass --drop for it. If it names a customer, "
        "game or session with several rows, pass --group."
        for column, auc in leaks.items()
    ]


def _busy_seconds(spans: list[tuple[float, float]]) -> float:
    """The time during which at least one of the fits was running."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total, reached = total + max(0, end - max(start, reached)), max(reached, end)
    return total


def _status(outcomes: list[Outcome], weight: float) -> str:
    status = "used" if weight else "no weight"
    if (seen := min(outcome.rows_seen for outcome in outcomes)) < 1:
        return f"{status}; time ran out after {seen:.0%} of the rows"
    return status + "; stopped by the time limit" * any(
        outcome.hit_deadline for outcome in outcomes
    )


def _figures(name: str, tallies: dict[str, Tally], test: Assessment) -> dict[str, float]:
    sides = {"validation": tallies[name]} | ({"test": test.tallies[name]} if test.tallies else {})
    return {
        f"{side}_{key}": value
        for side, own in sides.items()
        for key, value in own.figures().items()
    }


def _leaderboard(
    feature_set: FeatureSet,
    choices: tuple[FoldChoices, ...],
    plan: Plan,
    fits: Fits,
    held_out: OutOfFold,
    combination: Combination,
    tallies: dict[str, Tally],
    test: Assessment,
    metric: Metric,
) -> tuple[Entry, ...]:
    gaps = paired_intervals(
        metric,
        held_out.logits,
        combination.held_out,
        held_out.label,
        held_out.weight,
        held_out.group,
    )
    fitted, cut, spans, used = [], [], [], set[int]()

    def entry(planned: Planned, status: str, figures: dict[str, float]) -> Entry:
        chosen = [choose_features(feature_set, planned.model.features, c.features) for c in choices]
        used.update(*(chosen if figures.get("weight") else ()))
        count = round(float(np.mean([len(own) for own in chosen])))
        return Entry(
            planned.name,
            planned.model.learner,
            planned.structure,
            status,
            count,
            planned.chunks,
            figures,
        )

    for planned in plan.models:
        if planned.name not in fits.files:
            cut.append(entry(planned, fits.cut[planned.name], {}))
            continue
        at, outcomes = (
            held_out.names.index(planned.name),
            [load(file) for file in fits.files[planned.name]],
        )
        spans += [outcome.span for outcome in outcomes]
        figures = _figures(planned.name, tallies, test) | {
            "fit_seconds": _busy_seconds([outcome.span for outcome in outcomes]),
            "weight": float(combination.weights[at]),
            **dict(zip(("gap", "gap_low", "gap_high"), gaps[at].tolist(), strict=True)),
        }
        if planned.named_axes and planned.model.pooling:
            figures["pooling_strength"] = float(
                np.mean([outcome.finish.strength for outcome in outcomes])
            )
        fitted.append(entry(planned, _status(outcomes, figures["weight"]), figures))
    fitted.sort(key=lambda own: own.figures[f"validation_{metric}"], reverse=metric == "auc")
    chunks = sum(own.chunk_count for own in fitted if own.figures["weight"])
    figures = _figures(ENSEMBLE, tallies, test) | {"fit_seconds": _busy_seconds(spans)}
    return (
        Entry(ENSEMBLE, combination.method, "all", "saved", len(used), chunks, figures),
        *fitted,
        *cut,
    )


def _segments(plan: Plan, held_out: OutOfFold, combination: Combination) -> tuple[Segment, ...]:
    names = {
        own.column: own.names for planned in plan.models for own in planned.named_axes.values()
    }
    segments = []
    for column, positions in held_out.segments.items():
        sizes = np.bincount(positions, minlength=len(names[column]))[: len(names[column])]
        for position in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SEGMENTS]):
            if (rows := positions == position).any():
                own = tally(combination.held_out[rows], held_out.label[rows], held_out.weight[rows])
                segments.append(Segment(column, names[column][position], int(rows.sum()), own))
    return tuple(segments)


def _subsets(
    feature_set: FeatureSet, choices: tuple[FoldChoices, ...]
) -> dict[str, dict[str, int]]:
    features, subsets = feature_set.features, {}
    for name in choices[0].features.subsets:
        counts = np.bincount([j for own in choices for j in own.features.subsets[name]])
        subsets[name] = {
            features[j].name: int(counts[j])
            for j in np.argsort(-counts, kind="stable")
            if counts[j]
        }
    return subsets


def _doubts(
    validation: Tally, held_out: OutOfFold, logits: np.ndarray, test: Assessment
) -> list[str]:
    doubts = [
        f"In the test rows, {quote(shift.column)} {shift.description}." for shift in test.shifts
    ]
    if not beats_base_rate(logits, held_out.label, held_out.weight, held_out.group):
        doubts.append("The model is no better than always predicting the base rate.")
    if test.tallies and validation.auc - test.tallies[ENSEMBLE].auc > 0.03 + 1 / test.rows**0.5:
        doubts.append(
            "Test AUC is well below validation AUC. Do related rows call for --group or --time?"
        )
    return doubts


def _scheme(folds: Folds, held_out_rows: int) -> str:
    """How the figures were validated, in a few words."""
    facts = f"{held_out_rows:,} held-out rows"
    if copies := folds.labelled.copies:
        fate = "split by time" if folds.scheme.timed else "kept on one side with them"
        facts += f"; {copies.count:,} rows are copies of others, and are {fate}"
    return f"{folds.scheme} ({facts})"


def _barred_warnings(folds: Folds) -> list[str]:
    if not folds.barred:
        return []
    return [f"{folds.barred:,} validation rows {why_barred(folds)}, so they did not judge."]


def measure(
    folds: Folds, choices: tuple[FoldChoices, ...], plan: Plan, fits: Fits, held_out: OutOfFold,
    combination: Combination, test: Assessment, leaks: Leaks, metric: Metric,
) -> Figures:  # fmt: skip
    feature_set = folds.labelled.feature_set
    logits = dict(zip(held_out.names, held_out.logits, strict=True))
    logits[ENSEMBLE] = combination.held_out
    tallies = {name: tally(own, held_out.label, held_out.weight) for name, own in logits.items()}
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.atleast_2d(np.nan_to_num(np.corrcoef(held_out.logits)))
    return Figures(
        validation=_scheme(folds, len(held_out.label)),
        metric=metric,
        leaderboard=_leaderboard(
            feature_set, choices, plan, fits, held_out, combination, tallies, test, metric
        ),
        tallies=tallies,
        likeness=likeness,
        segments=_segments(plan, held_out, combination),
        subsets=_subsets(feature_set, choices),
        derived={
            name: tuple(feature.name for feature in step.features)
            for name, step in feature_set.steps.items()
        },
        warnings=(
            *leak_warnings(leaks),
            *_barred_warnings(folds),
            *_doubts(tallies[ENSEMBLE], held_out, combination.held_out, test),
        ),
    )


def as_trained(recipe: Recipe, figures: Figures) -> Recipe:
    """Without the sub-models that were cut."""
    fitted = {entry.model for entry in figures.leaderboard if entry.figures}
    return recipe.only(tuple(name for name in recipe.models if name in fitted))
