"""Combine the sub-models by their out-of-fold predictions."""

from dataclasses import replace

from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.model.decision import Rule
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.history import History
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training import ensembling
from ensemble_pipeline.training.combine import Combination, Evidence, combine
from ensemble_pipeline.training.deciding import with_decision
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.training.fitting import Fits
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Plan
from ensemble_pipeline.validation.folds import Split


def gather_logits(
    engine: Engine,
    feature_set: FeatureSet,
    parts: LabelledParts,
    split: Split,
    plan: Plan,
    fits: Fits,
) -> OutOfFold:
    """Gather each sub-model's logit for every held-out row."""
    return ensembling.gather(engine, split.of(parts.read_as(feature_set)), plan, fits)


def average_or_stack(
    held_out: OutOfFold, split: Split, recipe: Recipe, metric: Metric
) -> Combination:
    """Weigh the sub-models by averaging, stacking or greedy selection, and calibrate the result."""
    evidence = Evidence(held_out.logits, held_out.label, held_out.weight, metric)
    return combine(recipe.combine, evidence, held_out.section, forward=split.scheme.timed)


def assemble(
    feature_set: FeatureSet,
    split: Split,
    encodings: tuple[FoldChoices, ...],
    plan: Plan,
    fits: Fits,
    combination: Combination,
) -> Ensemble:
    """Bag each sub-model's folds, and join all the sub-models under their weights."""
    return ensembling.assemble(feature_set, split.scheme, encodings, plan, fits, combination)


def decide_and_record(
    engine: Engine,
    model: Ensemble,
    parts: LabelledParts,
    split: Split,
    held_out: OutOfFold,
    combination: Combination,
    validation: Table,
    recipe: Recipe,
    metric: Metric,
    rule: Rule | None,
) -> Ensemble:
    """Choose any decision rule's threshold, and note what an update must know of this training."""
    contents = (*parts.table.contents, parts.content)
    if split.scheme.timed:  # The refit learns the validation rows too.
        contents += validation.contents
    rows, seed = parts.usable_rows, split.scheme.seed
    history = History(
        recipe.model_dump_json(), metric, seed, parts.mean_weight, rows, rows, contents
    )
    folds = split.of(parts.read_as(model.feature_set))
    return with_decision(
        engine, replace(model, history=history), rule, folds, held_out, combination
    )
