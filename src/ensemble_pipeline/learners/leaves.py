"""GBT+LR: logistic regression on the one-hot leaves of boosted trees.

On the rows that grew them, leaves look purer than they are. So the logistic stage only ever sees
other rows: in memory the two halves swap roles, and on a large table the trees take one shard.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from ensemble_pipeline.inputs import Batch, Inputs, deal_in_runs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner, Streaming
from ensemble_pipeline.learners.forest import Forest, merge_forests
from ensemble_pipeline.learners.linear import Linear, make_linear
from ensemble_pipeline.learners.logistic import LogisticSettings, fit_logistic
from ensemble_pipeline.learners.online import OnlineLogistic, new_online
from ensemble_pipeline.learners.trees import TreeSettings, grow, tree_seconds
from ensemble_pipeline.stored import stored_as


class LeafSettings(TreeSettings):
    rounds: int = Field(30, ge=1)
    depth: int = Field(7, ge=1, le=16)
    rate: float = Field(0.3, gt=0, le=1)
    min_child_weight: float = Field(10, ge=0)
    leaf_penalty: float | None = Field(None, gt=0)
    leaf_rate: float = Field(0.02, gt=0)


def _as_leaves(forest: Forest, batch: Batch) -> Batch:
    return replace(
        batch, inputs=Inputs(np.zeros((len(batch), 0), np.float32), forest.leaves(batch.inputs))
    )


def _with_weights(forest: Forest, linear: Linear) -> Forest:
    """A weight for each leaf is again a forest: the same trees with other values."""
    assert linear.certainty is not None
    values, certainty = np.zeros_like(forest.values), np.zeros(len(forest.values), np.float16)
    values[linear.slots.keys], certainty[linear.slots.keys] = linear.sparse, linear.certainty[1:]
    return replace(forest, intercept=linear.intercept, values=values, certainty=certainty)


def _as_linear(forest: Forest) -> Linear:
    """The regression on the leaves. Every row is in one leaf of each tree, and in the intercept."""
    assert forest.certainty is not None
    curvature = np.square(forest.certainty, dtype=np.float32)
    return make_linear(
        np.r_[forest.intercept, forest.values],
        np.r_[curvature.sum() / len(forest.trees), curvature],
        np.arange(len(forest.values)),
    )


def _weigh_leaves(forest: Forest, batch: Batch, job: Job, settings: LeafSettings) -> Fitted:
    validation = None if job.validation is None else _as_leaves(forest, job.validation)
    stage = LogisticSettings(penalty=settings.leaf_penalty)
    fitted = fit_logistic([_as_leaves(forest, batch)], replace(job, validation=validation), stage)
    assert isinstance(fitted.model, Linear)
    settled = {"leaf_penalty": fitted.settled.get("penalty", settings.leaf_penalty)}
    return replace(fitted, model=_with_weights(forest, fitted.model), settled=settled)


def fit_leaves(batches: Iterable[Batch], job: Job, settings: LeafSettings) -> Fitted:
    """An update keeps the trees, and weighs their leaves anew."""
    batch = join_batches(batches)
    if isinstance(job.start, Forest):
        return _weigh_leaves(job.start, batch, replace(job, start=_as_linear(job.start)), settings)
    half = deal_in_runs(batch, 2)
    even, odd = (batch.take(np.flatnonzero(half == own)) for own in (0, 1))
    turns = [(even, odd), (odd, even)] if len(odd) else [(batch, batch)]
    fits = [_weigh_leaves(grow(first, job, settings), rest, job, settings) for first, rest in turns]
    forests = [fitted.model for fitted in fits if isinstance(fitted.model, Forest)]
    logits = [fitted.quarter_logits for fitted in fits if fitted.quarter_logits is not None]
    return Fitted(
        merge_forests(forests, [1 / len(forests)] * len(forests)),
        fits[-1].settled,
        np.mean(logits, axis=0) if logits else None,
        fits[-1].curve,
    )


@stored_as("OnlineLeaves")
@dataclass(frozen=True, eq=False)
class OnlineLeaves:
    forest: Forest
    stage: OnlineLogistic

    def advance(self, batch: Batch) -> None:
        self.stage.advance(_as_leaves(self.forest, batch))

    def merged(self, replicas: Iterable["OnlineLeaves"]) -> "OnlineLeaves":
        return OnlineLeaves(self.forest, self.stage.merged(replica.stage for replica in replicas))

    def model(self) -> Forest:
        return _with_weights(self.forest, self.stage.model())


def start_leaves(opening: Batch, job: Job, settings: LeafSettings) -> OnlineLeaves:
    forest = job.start
    if not isinstance(forest, Forest):
        # Starting from the trees' own values leaves a usable model if time runs out early.
        forest = grow(opening, job, settings)
        forest = replace(forest, certainty=np.zeros(len(forest.values), np.float16))
    on_leaves = replace(job, buckets=len(forest.values), start=_as_linear(forest))
    no_rows = _as_leaves(forest, opening.take(np.arange(0)))
    state = OnlineLeaves(forest, new_online(no_rows, on_leaves, settings.leaf_rate))
    if job.start is not None:
        state.advance(opening)
    return state


LEAVES = Learner(
    name="leaves",
    fit=fit_leaves,
    settings=LeafSettings,
    encoding={"categories": ("target",)},
    scaled=False,
    stops_early=lambda settings: settings.leaf_penalty is None,
    merge=merge_forests,
    seconds=lambda settings, rows, width: tree_seconds(settings, rows, width) + 1e-5 * rows,
    streaming=Streaming(
        start_leaves,
        lambda *_: 1,
        opening_rows=1_000_000,
        spends=True,
        own_settings=("leaf_rate",),
        idle_settings=("leaf_penalty",),
    ),
    imports=("xgboost",),
    keeps_judges=True,
    takes_start=True,
)
