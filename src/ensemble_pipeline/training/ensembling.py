"""Gather the out-of-fold predictions, and assemble the model."""

from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Keys
from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.features.encoding import Encoder
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.model.ensemble import Ensemble, FoldModel, Member
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.stored import dumps, stored_as
from ensemble_pipeline.structures.terms import merge_terms
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.sampling import numbers_as_read
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.fit import FitResult, encoder_for
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Plan, Planned
from ensemble_pipeline.validation.folds import Folds
from ensemble_pipeline.validation.schemes import Scheme


@stored_as("OutOfFold")
@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Each sub-model's logit for every held-out row, with what is needed to judge it.

    `section` is the set of rows with which each is held out of the combiner. `typed` has the id,
    group and time as they were typed. `segments` has positions on each axis.
    """

    names: tuple[str, ...]
    logits: Floats
    number: Keys
    fold: Integers
    section: Integers
    label: Floats
    weight: Floats
    group: Keys
    typed: dict[str, list[str | None]]
    segments: dict[str, Integers]


def _roles_as_typed(labelled: LabelledTable, numbers: Keys) -> dict[str, list[str | None]]:
    schema = labelled.feature_set.schema
    typed: dict[str, list[str | None]] = {
        role: [] for role in (schema.id, schema.group, schema.time) if role
    }
    if typed:
        for sheet in labelled.table.at(numbers.astype(np.int64), typed):
            for role, cells in typed.items():
                cells += as_text(sheet.cells(role)).to_pylist()
    return typed


def _gather(folds: Folds, plan: Plan, files: dict[str, tuple[str, ...]]) -> OutOfFold:
    rows = folds.all_held_out()
    fold = folds.scheme.held_out_in(rows)
    logits = np.empty((len(files), len(rows)))
    for own, member in zip(logits, files.values(), strict=True):
        for number, file in enumerate(member[: folds.scheme.count]):
            result: FitResult = load(file)
            own[fold == number] = result.scores.plain
    segments = {
        own.column: own.axis.positions(rows.frame)
        for p in plan.models
        for own in p.named_axes.values()
    }
    return OutOfFold(
        tuple(files),
        logits,
        numbers_as_read(folds.labelled, rows.number),
        fold,
        folds.scheme.sections(rows),
        rows.label,
        rows.weight,
        rows.group,
        _roles_as_typed(folds.labelled, rows.number),
        segments,
    )


def gather(engine: Engine, folds: Folds, plan: Plan, fits: Fits) -> OutOfFold:
    if not fits.files:
        raise engine.budget.too_short()
    files = {
        planned.name: fits.files[planned.name]
        for planned in plan.models
        if planned.name in fits.files
    }
    # A result of many megabytes comes sooner through a file than through Spark.
    scratch = engine.cache.scratch
    return load(run_one(engine.runner, lambda: save(scratch, _gather(folds, plan, files))))


def _bag(
    planned: Planned, encoders: list[Encoder], results: list[FitResult]
) -> tuple[FoldModel, ...]:
    """Folds whose inputs are encoded alike become one, so a row is encoded and scored once."""
    alike: dict[object, tuple[Encoder, list[FitResult]]] = {}
    for encoder, result in zip(encoders, results, strict=True):
        key = encoder if encoder.targets or encoder.learned else dumps(encoder)
        alike.setdefault(key, (encoder, []))[1].append(result)
    bag, learner = [], LEARNERS[planned.model.learner]
    for encoder, own in alike.values():
        terms = [replace(t, weight=t.weight / len(results)) for one in own for t in one.terms]
        intercept = sum(one.finish.intercept for one in own) / len(results)
        share = len(own) / len(results)
        bag.append(FoldModel(encoder, tuple(merge_terms(terms, learner)), share, intercept))
    return tuple(bag)


def assemble(
    feature_set: FeatureSet,
    scheme: Scheme,
    choices: tuple[FoldChoices, ...],
    plan: Plan,
    fits: Fits,
    combination: Combination,
) -> Ensemble:
    """Every fitted sub-model is in it, also those of weight 0, which the saved model leaves out."""
    kept = [scheme.count] if scheme.timed else list(range(scheme.count))
    features = [choices[fold].whole() for fold in kept]
    fitted = [planned for planned in plan.models if planned.name in fits.files]
    members = []
    for planned, weight in zip(fitted, combination.weights, strict=True):
        encoders = [encoder_for(planned.model, feature_set, own) for own in features]
        results = [load(fits.files[planned.name][fold]) for fold in kept]
        bag = _bag(planned, encoders, results)
        requires = LEARNERS[planned.model.learner].requires
        members.append(Member(planned.name, float(weight), bag, planned.axes, requires))
    return Ensemble(feature_set, tuple(members), combination.intercept)
