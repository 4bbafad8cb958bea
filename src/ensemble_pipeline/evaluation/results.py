"""All that the report, the terminal and the tracking server are told of a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import listing, quote
from ensemble_pipeline.evaluation.effects import Effects
from ensemble_pipeline.evaluation.leaderboard import Chosen, Entry, make_leaderboard
from ensemble_pipeline.evaluation.scored import Scored, out_of_fold
from ensemble_pipeline.evaluation.scoring import Assessment
from ensemble_pipeline.evaluation.selection import (
    Selection,
    commonest_formulas,
    derived_by_transform,
)
from ensemble_pipeline.evaluation.sweep import Sweep
from ensemble_pipeline.execution.fingerprints import digest
from ensemble_pipeline.features.derived import DERIVE
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import Metric, Tally, logit, tally
from ensemble_pipeline.model.decision import Decision
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.recipes.recipe import ENSEMBLE, Recipe
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.table.parts import Identity, Table
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.describing import Leaks
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Plan
from ensemble_pipeline.validation.folds import Folds
from ensemble_pipeline.validation.intervals import beats_base_rate
from ensemble_pipeline.validation.overlap import why_barred

_MOST_SEGMENTS = 30
_TELLING_ROWS = 30
_TOLERATED_AUC_DROP = 0.03


@stored_as("Segment")
@dataclass(frozen=True)
class Segment:
    """The held-out rows with one value of a column, and the metric of each model on them."""

    column: str
    value: str
    rows: int
    tally: Tally
    by_model: dict[str, float]


@stored_as("Headline")
@dataclass(frozen=True)
class Headline:
    """The 95% intervals of AUC, and of the share by which log loss is below the base rate's."""

    auc: tuple[float, ...]
    gain: tuple[float, ...]


@stored_as("Figures")
@dataclass(frozen=True)
class Figures:
    """How the sub-models and the ensemble did, and what of it a user should be warned about.

    `headline` is of the test rows if there are any. `formulas` has the arithmetic features that
    most folds chose. `sweep` is that of which this was the best setting.
    """

    validation: str
    metric: Metric
    leaderboard: tuple[Entry, ...]
    tallies: dict[str, Tally]
    likeness: np.ndarray
    segments: tuple[Segment, ...]
    headline: Headline
    held_out: Identity
    formulas: dict[str, int]
    derived: dict[str, tuple[str, ...]]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    subsets: dict[str, Selection] = field(default_factory=dict)
    sweep: Sweep | None = None

    @property
    def ensemble(self) -> Entry:
        return self.leaderboard[0]

    def tables(self, summary: TableSummary, test: Assessment) -> dict[str, Identity]:
        """The rows of the run, by their use."""
        tables = {"training": summary.identity, "validation": self.held_out, "test": test.identity}
        return {use: own for use, own in tables.items() if own.rows}


@dataclass(frozen=True, kw_only=True)
class Results(Figures):
    """All that the report, the terminal and MLflow are told. `recipe` has what was trained."""

    schema: Schema
    decision: Decision | None
    updates: int
    summary: TableSummary
    recipe: Recipe
    test: Assessment
    combination: Combination
    importance: dict[str, float]
    effects: Effects

    @property
    def side(self) -> str:
        """The rows that the headline, the curves and the plots are of."""
        return "test" if self.test.tallies else "validation"

    @property
    def side_tallies(self) -> dict[str, Tally]:
        return self.test.tallies or self.tallies

    @property
    def decided(self) -> dict[str, dict[str, float]]:
        """What the decision rule does to the validation rows, and to any test rows."""
        sides = {"validation": self.tallies, "test": self.test.tallies}
        if self.decision is None:
            return {}
        return {
            side: self.decision.figures(own[ENSEMBLE], out_of_fold=side == "validation")
            for side, own in sides.items()
            if own
        }


def leak_warnings(leaks: Leaks) -> list[str]:
    return [
        f"{column!r} alone predicts the label with AUC {auc:.3f}. If it is not known at "
        "prediction time, it gives the label away: pass --drop for it. If it names a customer, "
        "game or session with several rows, pass --group."
        for column, auc in leaks.items()
    ]


def _segments(
    plan: Plan, held_out: OutOfFold, logits: Mapping[str, Floats], metric: Metric
) -> tuple[Segment, ...]:
    names = {
        own.column: own.names for planned in plan.models for own in planned.named_axes.values()
    }
    segments = []
    for column, positions in held_out.segments.items():
        sizes = np.bincount(positions, minlength=len(names[column]))[: len(names[column])]
        for position in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SEGMENTS]):
            if (rows := positions == position).any():
                judged = held_out.label[rows], held_out.weight[rows]
                tallies = {name: tally(own[rows], *judged) for name, own in logits.items()}
                by_model = {name: getattr(own, metric) for name, own in tallies.items()}
                value, count = names[column][position], int(rows.sum())
                segments.append(Segment(column, value, count, tallies[ENSEMBLE], by_model))
    return tuple(segments)


def _headline(own: Tally, scored: Scored) -> Headline:
    """The intervals may come from a sample of the rows, and are put around the figures of all."""
    rate = np.clip(own.base_rate, 1e-12, 1 - 1e-12)
    base = np.full(len(scored), logit(rate))
    gap, low, high = scored.gap("auc", base)
    auc = np.clip(own.auc + np.array([low, high]) - gap, 0, 1)
    gap, low, high = scored.gap("logloss", base)
    gain = 1 - (own.logloss + np.array([high, low]) - gap) / own.base_logloss
    return Headline(tuple(auc.tolist()), tuple(np.minimum(gain, 1).tolist()))


def _identity(folds: Folds, held_out: OutOfFold, given: Table) -> Identity:
    """Runs whose validation rows have one digest were judged on the same rows."""
    if len(given):
        return given.identity
    training = folds.labelled.table.identity
    rows = digest((training.digest, held_out.number, held_out.fold))
    return Identity("held-out training rows", rows, len(held_out.number))


def _doubts(
    validation: Tally, held_out: OutOfFold, logits: np.ndarray, test: Assessment
) -> list[str]:
    doubts = [
        f"In the test rows, {quote(shift.column)} {shift.description}." for shift in test.shifts
    ]
    if test.learned:
        doubts.append("The test rows were trained on, so their figures flatter.")
    beats = beats_base_rate(logits, held_out.label, held_out.weight, held_out.group)
    if not beats and len(logits) < _TELLING_ROWS:
        doubts.append(
            f"The {len(logits)} validation rows are too few to show how good the model is."
        )
    elif not beats:
        doubts.append(
            "The model is no better than always predicting the base rate, "
            "as far as the validation rows can show."
        )
    if (
        test.tallies
        and validation.auc - test.tallies[ENSEMBLE].auc > _TOLERATED_AUC_DROP + 1 / test.rows**0.5
    ):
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
    why = why_barred(folds.scheme, folds.labelled.feature_set.schema)
    return [f"{folds.barred:,} validation rows {why}, so they did not judge."]


def _idle_expressions(feature_set: FeatureSet) -> Iterator[str]:
    for j, profile in enumerate(feature_set.numbers):
        if feature_set.origins[j] == DERIVE and np.count_nonzero(profile.shares) == 1:
            state = "is empty" if profile.shares[-1] else "has one value"
            name = quote(feature_set.features[j].name)
            yield f"The derived {name} {state} in all sampled rows. Check its expression."


def _monotone_notes(feature_set: FeatureSet, plan: Plan) -> Iterator[str]:
    """What is guaranteed, and what had to go for it."""
    for direction, verb in (("up", "falls"), ("down", "rises")):
        if columns := [name for name, own in feature_set.monotone.items() if own == direction]:
            yield f"The probability never {verb} with a rise in {listing(columns, len(columns))}."
    if barred := [
        feature_set.features[j].name for j, way in feature_set.directions.items() if not way
    ]:
        yield f"No sub-model uses {listing(barred)}, which could go against that."
    without = [own.name for own in plan.models if not (own.cut or own.model.features.monotone)]
    if feature_set.monotone and without:
        yield f"These sub-models go without the monotone columns: {', '.join(without)}."


def measure(
    model: Ensemble, folds: Folds, choices: tuple[FoldChoices, ...], chosen: Mapping[str, Chosen],
    plan: Plan, fits: Fits, held_out: OutOfFold, combination: Combination, test: Assessment,
    leaks: Leaks, metric: Metric, given: Table,
) -> Figures:  # fmt: skip
    """`given` has any validation rows that the user gave."""
    feature_set = model.feature_set
    logits = dict(zip(held_out.names, held_out.logits, strict=True))
    logits[ENSEMBLE] = combination.held_out
    tallies = {name: tally(own, held_out.label, held_out.weight) for name, own in logits.items()}
    sides = {"validation": tallies, "test": test.tallies}
    scored = test.scored if test.tallies else out_of_fold(held_out, combination)
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.atleast_2d(np.nan_to_num(np.corrcoef(held_out.logits)))
    return Figures(
        validation=_scheme(folds, len(held_out.label)),
        metric=metric,
        leaderboard=make_leaderboard(plan, fits, held_out, combination, chosen, sides, metric),
        tallies=tallies,
        likeness=likeness,
        segments=_segments(plan, held_out, logits, metric),
        headline=_headline((test.tallies or tallies)[ENSEMBLE], scored),
        held_out=_identity(folds, held_out, given),
        formulas=commonest_formulas(feature_set, choices),
        derived=derived_by_transform(feature_set),
        notes=tuple(_monotone_notes(feature_set, plan)),
        warnings=(
            *leak_warnings(leaks),
            *_barred_warnings(folds),
            *_idle_expressions(folds.labelled.feature_set),
            *_doubts(tallies[ENSEMBLE], held_out, combination.held_out, test),
        ),
    )


def as_trained(recipe: Recipe, figures: Figures) -> Recipe:
    """Without the sub-models that were cut."""
    fitted = {entry.model for entry in figures.leaderboard if not entry.status.cut}
    return recipe.only(tuple(name for name in recipe.models if name in fitted))
