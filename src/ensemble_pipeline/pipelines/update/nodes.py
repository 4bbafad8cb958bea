"""Continue a model on new rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from ensemble_pipeline.catalog.tables import GivenTable, open_table
from ensemble_pipeline.errors import quote
from ensemble_pipeline.evaluation import scoring
from ensemble_pipeline.evaluation.results import Figures, measure
from ensemble_pipeline.evaluation.scoring import Assessment
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.features.encoding import FoldFeatures
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.metrics import tally
from ensemble_pipeline.model.decision import Rule
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.table.ingestion import TableSummary, ingest_by_schema, summarise
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.tracking.models import GivenModel
from ensemble_pipeline.training import ensembling
from ensemble_pipeline.training.combine import Combination, Evidence, combine
from ensemble_pipeline.training.deciding import steadied, with_decision
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.updating import parent as parents
from ensemble_pipeline.updating.parent import NewRows, Parent
from ensemble_pipeline.updating.recounting import Recounts, recount
from ensemble_pipeline.updating.renewing import Continued, continue_members, renewed_members
from ensemble_pipeline.validation import folds
from ensemble_pipeline.validation.folds import Folds, Split


def _folds(rows: NewRows, split: Split) -> Folds:
    return split.of(rows.parts.read_as(rows.feature_set))


def adopt_parent(engine: Engine, given: GivenModel) -> tuple[Parent, Recipe]:
    """Open the model that is to be updated, with the recipe that it was trained by."""
    parent = parents.adopt(engine, given.model, given.name, given.fingerprint)
    return parent, parent.recipe


def read_new_rows(
    engine: Engine, parent: Parent, table: GivenTable, reading: Reading
) -> tuple[Table, TableSummary]:
    """Read the new rows by the parent's schema. A file that it has learned is refused."""
    parts = parents.read_new_rows(engine, parent, open_table(engine, table, "train_table"), reading)
    return parts, summarise(engine, parts, parent.model.schema)


def describe_new_rows(
    engine: Engine, parent: Parent, table: Table, half_life: float | None
) -> NewRows:
    """Compare the new rows with the parent's, and work out how much those still count."""
    return parents.describe_new_rows(engine, parent, table, half_life)


def hold_out(engine: Engine, parent: Parent, rows: NewRows) -> Split:
    """Hold some of the new rows out: the newest, if they have a time."""
    labelled, history = rows.parts.read_as(rows.feature_set), parent.history
    seed = history.seed + history.updates + 1
    return engine.cached(folds.split, labelled, parent.recipe.validation, seed, for_update=True)


def add_counts(engine: Engine, parent: Parent, rows: NewRows, split: Split) -> Recounts:
    """Fade the counts behind the target encodings, and add the new rows and their new values."""
    return engine.cached(recount, _folds(rows, split), parent, rows.fade)


def continue_sub_models(
    engine: Engine, parent: Parent, rows: NewRows, split: Split, recounts: Recounts
) -> Continued:
    """Let each sub-model go on from its state, as far as the held-out rows bear out."""
    return continue_members(engine, _folds(rows, split), parent, rows.fade, recounts)


def restack(
    engine: Engine, parent: Parent, rows: NewRows, split: Split, continued: Continued
) -> tuple[OutOfFold, Combination]:
    """Move the sub-models' weights toward what the held-out rows say, and calibrate the result."""
    held_out = ensembling.gather(engine, _folds(rows, split), continued.plan, continued.judged)
    model = parent.model
    earlier = np.array([member.weight for member in model.members]), model.intercept
    evidence = Evidence(held_out.logits, held_out.label, held_out.weight, "logloss", earlier)
    method = "average" if parent.recipe.combine == "average" else "stack"
    forward = model.schema.time is not None
    return held_out, combine(method, evidence, held_out.section, forward=forward)


def reassemble(
    engine: Engine,
    parent: Parent,
    rows: NewRows,
    split: Split,
    recounts: Recounts,
    continued: Continued,
    held_out: OutOfFold,
    combination: Combination,
    rule: Rule | None,
) -> Ensemble:
    """Join the continued sub-models, and choose the threshold of any decision rule anew."""
    history, decision = parent.history, parent.model.decision
    history = replace(
        history,
        counting_rows=rows.fade * history.counting_rows + rows.parts.usable_rows,
        contents=(*history.contents, *rows.parts.table.contents, rows.parts.content),
        updates=history.updates + 1,
    )
    members = renewed_members(parent, continued, recounts, combination.weights.tolist())
    model = Ensemble(rows.watched, members, combination.intercept, history=history)
    if rule is None and decision:
        rule = decision.rule
    model = with_decision(engine, model, rule, _folds(rows, split), held_out, combination)
    return steadied(model, decision, held_out)


def score_later_rows(
    engine: Engine, ensemble: Ensemble, table: GivenTable, reading: Reading
) -> Assessment:
    """Measure the new model on the test rows, if there are any."""
    source = open_table(engine, table, "test_table")
    test = ingest_by_schema(engine, source, reading, ensemble.schema, labelled=True)
    return scoring.assess(engine, ensemble, test)


def _parents_figures(parent: Parent, new_folds: Folds) -> dict[str, float]:
    rows = new_folds.all_held_out()
    own = tally(parent.model.logits(rows.frame), rows.label, rows.weight)
    return {f"parent_validation_{key}": value for key, value in own.figures().items()}


def _notes(parent: Parent, before: dict[str, float], now: dict[str, float]) -> list[str]:
    notes = [
        f"This is update {parent.history.updates + 1}, from {parent.name}. On the held-out new rows, "
        f"log loss went from {before['parent_validation_logloss']:.4f} to {now['validation_logloss']:.4f}."
    ]
    for name, model in parent.recipe.models.items():
        if not LEARNERS[model.learner].takes_start:
            notes.append(
                f"{name} is as it was, since the learner {quote(model.learner)} cannot go on."
            )
    return notes


def evaluate_update(
    engine: Engine,
    parent: Parent,
    rows: NewRows,
    split: Split,
    continued: Continued,
    ensemble: Ensemble,
    held_out: OutOfFold,
    combination: Combination,
    test: Assessment,
) -> Figures:
    """Rank the sub-models, and measure the parent on the same held-out rows."""
    new_folds = _folds(rows, split)
    chosen = {own.name: [fold.encoder.features for fold in own.folds] for own in ensemble.members}
    figures = measure(
        ensemble, new_folds, (FoldChoices(FoldFeatures()),), chosen, continued.plan, continued.judged,
        held_out, combination, test, rows.leaks, parent.history.metric, Table(),
    )  # fmt: skip
    before = run_one(engine.runner, partial(_parents_figures, parent, new_folds))
    top = replace(figures.ensemble, figures=figures.ensemble.figures | before)
    shifts = [f"In the new rows, {quote(own.column)} {own.description}." for own in rows.shifts]
    return replace(
        figures,
        leaderboard=(top, *figures.leaderboard[1:]),
        notes=(*_notes(parent, before, top.figures), *figures.notes),
        warnings=(*figures.warnings, *shifts),
    )
