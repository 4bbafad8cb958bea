"""Give a model its decision rule."""

from dataclasses import replace
from functools import partial

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.metrics import Tally, tally
from ensemble_pipeline.model.decision import Decision, Rule, decide, moved_from, telling_rows
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.training.combine import Combination
from ensemble_pipeline.training.ensembling import OutOfFold
from ensemble_pipeline.validation.folds import Folds

_SCORED_ROWS = 30_000
# Equal rows may differ in their last digits.
_DIGITS = 5
_FEWEST_TELLING_ROWS = 5


def _as_saved(file: str, folds: Folds) -> Tally:
    rows = folds.all_held_out().thinned(_SCORED_ROWS)
    return tally(load(file).logits(rows.frame).round(_DIGITS), rows.label, rows.weight)


def with_decision(
    engine: Engine,
    model: Ensemble,
    rule: Rule | None,
    folds: Folds,
    held_out: OutOfFold,
    combination: Combination,
) -> Ensemble:
    if rule is None:
        return model

    def score_saved() -> Tally:
        file = save(engine.cache.scratch, model.pruned())
        return run_one(engine.runner, partial(_as_saved, file, folds))

    out_of_fold = tally(combination.held_out, held_out.label, held_out.weight)
    return replace(model, decision=decide(rule, out_of_fold, score_saved))


def steadied(model: Ensemble, earlier: Decision | None, held_out: OutOfFold) -> Ensemble:
    """An update may have few rows. Then its threshold stays near the `earlier` one."""
    chosen = model.decision
    if chosen is None or not chosen.rule.by_share:
        return model
    rows = telling_rows(chosen.rule, held_out.label, held_out.weight)
    if earlier and earlier.rule == chosen.rule:
        return replace(model, decision=moved_from(earlier, chosen, rows))
    if rows < _FEWEST_TELLING_ROWS:
        raise UserError(
            f"{chosen.rule}: the new rows are too few to place the threshold of another rule. "
            "Pass more rows, or leave the rule as it is."
        )
    return model
