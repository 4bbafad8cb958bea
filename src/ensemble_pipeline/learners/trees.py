"""Gradient-boosted trees, grown by XGBoost."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from pydantic import Field

from ensemble_pipeline import limits
from ensemble_pipeline.inputs import Batch, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner, fit_intercept
from ensemble_pipeline.learners.forest import Forest, from_xgboost, merge_forests
from ensemble_pipeline.learners.stopping import Judges
from ensemble_pipeline.metrics import XGBOOST_OBJECTIVE
from ensemble_pipeline.stored import Settings

_ROUNDS_WITHOUT_VALIDATION = 300
# Validation lets a fit take so many rows through its rounds at most, within these bounds on them.
_MOST_ROWS_SEEN = 300_000_000
_MOST_ROUNDS = (1000, 3000)
_CHECK_EVERY = 5
# A gain must be worth the trees that it adds to the model.
_PRICE_OF_A_TREE = 2e-7
_ROWS_IN_A_LEAF = 40
# An update adds at most a third of the trees that there is room for, or else this many.
_FEWEST_TO_ADD = 12
# Those take a rate at which their sum reaches this, as far as the highest rate allows.
_ADDED_REACH = 3
_RATES = (0.02, 0.03, 0.05, 0.08, 0.12, 0.2, 0.3)


class TreeSettings(Settings):
    """The settings of `xgboost`. Without `rounds`, validation decides when to stop."""

    rounds: int | None = Field(None, ge=1)
    depth: int = Field(6, ge=1, le=16)
    rate: float = Field(0.05, gt=0, le=1)
    row_share: float = Field(0.8, gt=0, le=1)
    column_share: float = Field(0.6, gt=0, le=1)
    min_child_weight: float = Field(3, ge=0)
    penalty: float = Field(5, ge=0)
    bins: int = Field(256, ge=2)


def grow(batch: Batch, job: Job, settings: TreeSettings, judges: Judges | None = None) -> Forest:
    """Boost trees on a batch. `judges` choose the number of trees, by the job's validation rows."""
    import xgboost  # Scoring does without it.

    # In an update, the level too moves only as far as the trees take it.
    intercept = fit_intercept(batch) if job.start is None else 0
    rows = xgboost.QuantileDMatrix(
        batch.inputs.numbers, batch.label, weight=batch.weight, base_margin=batch.offset + intercept,
        max_bin=settings.bins, nthread=1,
    )  # fmt: skip
    parameters = {
        "objective": XGBOOST_OBJECTIVE,
        "max_depth": settings.depth,
        "eta": settings.rate,
        "subsample": settings.row_share,
        "colsample_bytree": settings.column_share,
        "min_child_weight": settings.min_child_weight,
        "lambda": settings.penalty,
        "max_bin": settings.bins,
        "seed": job.seed,
        "seed_per_iteration": True,
        "nthread": 1,
        "verbosity": 0,
    }
    if any(job.monotone):
        parameters["monotone_constraints"] = job.monotone + (0,) * (
            rows.num_col() - len(job.monotone)
        )
    checks = None
    if judges and job.validation is not None:
        margin = np.full(len(job.validation), intercept)
        checks = xgboost.DMatrix(job.validation.inputs.numbers, base_margin=margin, nthread=1)
    booster = xgboost.Booster(parameters, [rows] if checks is None else [rows, checks])
    most = int(np.clip(_MOST_ROWS_SEEN / len(batch), *_MOST_ROUNDS))
    most = settings.rounds or (_ROUNDS_WITHOUT_VALIDATION if checks is None else most)
    for grown in range(1, most + 1):
        booster.update(rows, grown - 1)
        if judges and checks is not None and (grown == 1 or grown % _CHECK_EVERY == 0):
            logits = booster.predict(checks, output_margin=True)
            judges.see(grown, logits, margin=_PRICE_OF_A_TREE * (grown - judges.steps))
            patience = np.maximum(2 / settings.rate, judges.steps / 10)
            judges.watching &= grown - judges.steps < patience
            if not judges.watching.any():
                break
        if job.out_of_time:
            break
    kept = max(judges.chosen, 1) if judges else grown
    return from_xgboost(booster[:kept].save_raw("json"), intercept)


def _fitted(forest: Forest, rounds: int, judges: Judges | None) -> Fitted:
    settled = {"rounds": rounds}
    return judges.fitted(forest, settled, "rounds") if judges else Fitted(forest, settled)


def _make_room(forest: Forest) -> tuple[Forest, int]:
    """The forest without as many of its earliest added trees as must go, and how many may then come."""
    first = len(forest.trees) - forest.added
    room = max(int((limits.GROWTH - 1) * first), 2 * _FEWEST_TO_ADD)
    most = max(room // 3, _FEWEST_TO_ADD)
    kept = min(forest.added, room - most)
    parts = (
        forest.some_trees(0, first),
        forest.some_trees(len(forest.trees) - kept, len(forest.trees)),
    )
    return replace(merge_forests(parts, [1, 1]), intercept=forest.intercept, added=kept), most


def _add_trees(batch: Batch, job: Job, settings: TreeSettings, start: Forest) -> Fitted:
    """New trees correct the old ones. If none helps, which settles `rounds` as 0, the start stays whole."""
    if job.validation is None and settings.rounds == 0:
        return Fitted(start)
    base, rounds = _make_room(start)
    rate = max(settings.rate, min(_ADDED_REACH / rounds, _RATES[-1]))
    judges, known = None, None
    if (validation := job.validation) is None:
        rounds = min(rounds, settings.rounds or rounds)
    else:
        known = base.predict(validation.inputs)
        job = replace(job, validation=validation.after(known))
        judges = Judges(job)
        judges.see_start(start.predict(validation.inputs) - known)
    settings = settings.model_copy(update={"rounds": rounds, "rate": rate})
    new = grow(batch.after(base.predict(batch.inputs)), job, settings, judges)
    count = judges.chosen if judges else len(new.trees)
    forest = merge_forests([base, replace(new, added=count)], [1, 1]) if count else start
    return _fitted(new, count, judges).on_top_of(forest, known)


def fit_trees(batches: Iterable[Batch], job: Job, settings: TreeSettings) -> Fitted:
    if isinstance(job.start, Forest):
        return _add_trees(join_batches(batches), job, settings, job.start)
    judges = None if settings.rounds or job.validation is None else Judges(job)
    forest = grow(join_batches(batches), job, settings, judges)
    return _fitted(forest, len(forest.trees), judges)


def tree_seconds(settings: TreeSettings, rows: int, width: int) -> float:
    rounds = settings.rounds or (rows / 30_000) ** 0.3 * 100 / settings.depth / settings.rate
    per_round = 3e-4 + rows * settings.depth * (1.3e-8 + 3e-10 * width * settings.column_share)
    leaves = min(2**settings.depth, rows / _ROWS_IN_A_LEAF / max(1, settings.min_child_weight))
    return 0.05 + 4e-8 * rows * width + rounds * (per_round + leaves * width * 2e-7)


XGBOOST = Learner(
    name="xgboost",
    fit=fit_trees,
    settings=TreeSettings,
    scaled=False,
    stops_early=lambda settings: settings.rounds is None,
    merge=merge_forests,
    seconds=tree_seconds,
    imports=("xgboost",),
    keeps_judges=True,
    takes_start=True,
    takes_monotone=True,
    paces=[{"rate": rate} for rate in _RATES],
)
