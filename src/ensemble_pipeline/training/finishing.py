"""Finish a fit on its held-out rows: set the strength of pooling and, under AUC, the logits' scale.

As with stopping, each quarter of those rows is scored by what the other quarters chose.
"""

from dataclasses import astuple, replace
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.execution.runner import Runner, run_one
from ensemble_pipeline.learners.stopping import JUDGES
from ensemble_pipeline.metrics import Metric, loss
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.training.calibration import stretch
from ensemble_pipeline.training.fit import Finish, Fit, FitResult, Scores
from ensemble_pipeline.training.levelling import own_level

_STRENGTHS = np.linspace(0, 1, 11)


def _strength(metric: Metric, plain: Floats, pooled: Floats, rows: Rows) -> float:
    """Walk from the level above toward the chunks, and stop where the rows are scored best."""
    if not pooled.any():
        return 0
    losses = [loss(metric, plain + own * pooled, rows.label, rows.weight) for own in _STRENGTHS]
    return float(_STRENGTHS[np.argmin(losses)])


def _choose(fit: Fit, scores: Scores, held_out: Rows, judge: int) -> Finish:
    seen = fit.quarters[fit.stopping] != judge
    rows = held_out.take(fit.stopping[seen])
    plain, pooled = scores.by_judge[judge, seen], scores.pooled[fit.stopping[seen]]
    strength = _strength(fit.metric, plain, pooled, rows)
    if fit.metric == "logloss":
        return Finish(strength)
    # AUC is blind to scale, so it may stop one fold's fit far short of another's. Over time, a
    # quarter must not learn the level of its own period from the others.
    logits = plain + strength * pooled
    return Finish(
        strength, *stretch(logits, rows.label, rows.weight, keep_level=fit.folds.scheme.timed)
    )


def _judge(fit: Fit, scores: Scores) -> tuple[Finish, Floats]:
    """The finish of the saved model, and the held-out rows' logits."""
    held_out = fit.folds.held_out(fit.fold)
    assert held_out is not None
    finishes = [_choose(fit, scores, held_out, judge) for judge in range(JUDGES)]
    strength, slope, intercept = np.array([astuple(own) for own in finishes])[fit.quarters].T
    return finishes[-1], slope * (scores.plain + strength * scores.pooled) + intercept


def finish(fit: Fit, result: FitResult, runner: Runner | None) -> FitResult:
    """The result with its terms' final weights, and all of its logits in `scores.plain`."""
    chosen, logits = Finish(), result.scores.plain
    if fit.earlier:
        chosen = replace(fit.earlier.finish, intercept=0)
    elif fit.metric == "auc" or any(term.pooled for term in result.terms):
        judge = partial(_judge, fit, result.scores)
        chosen, logits = run_one(runner, judge) if runner else judge()
    terms = []
    for term in result.terms:
        if weight := term.weight * chosen.slope * (chosen.strength if term.pooled else 1):
            terms.append(replace(term, weight=weight, pooled=False))
    chosen = replace(chosen, intercept=chosen.intercept + chosen.slope * result.finish.intercept)
    if runner and fit.earlier and chosen.slope != 1:
        chosen = replace(chosen, intercept=run_one(runner, partial(own_level, fit, terms)))
    return replace(result, terms=tuple(terms), scores=Scores(logits), finish=chosen)
