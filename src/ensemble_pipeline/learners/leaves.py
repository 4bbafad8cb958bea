"""GBT+LR: logistic regression on the one-hot leaves of boosted trees.

On the rows that grew them, leaves look purer than they are. So the logistic stage only ever sees
other rows: in memory the two halves swap roles, and on a large table the trees take one shard.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.inputs import Batch, Inputs, deal_in_runs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner, Streaming, fit_intercept
from ensemble_pipeline.learners.forest import Forest, merge_forests
from ensemble_pipeline.learners.linear import Linear
from ensemble_pipeline.learners.logistic import LogisticSettings, fit_logistic
from ensemble_pipeline.learners.online import OnlineLogistic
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
    values: Floats = np.zeros(len(forest.values), np.float32)
    values[linear.slots.keys] = linear.sparse
    return replace(forest, intercept=linear.intercept, values=values)


def fit_leaves(batches: Iterable[Batch], job: Job, settings: LeafSettings) -> Fitted:
    batch = join_batches(batches)
    half = deal_in_runs(batch, 2)
    even, odd = (batch.take(np.flatnonzero(half == own)) for own in (0, 1))
    turns = [(even, odd), (odd, even)] if len(odd) else [(batch, batch)]
    forests, quarter_logits = [], []
    for first, second in turns:
        forest = grow(first, job, settings)
        validation = None if job.validation is None else _as_leaves(forest, job.validation)
        stage = LogisticSettings(penalty=settings.leaf_penalty)
        fitted = fit_logistic(
            [_as_leaves(forest, second)], replace(job, validation=validation), stage
        )
        assert isinstance(fitted.model, Linear)
        forests.append(_with_weights(forest, fitted.model))
        if fitted.quarter_logits is not None:
            quarter_logits.append(fitted.quarter_logits)
    return Fitted(
        merge_forests(forests, [1 / len(forests)] * len(forests)),
        {"leaf_penalty": fitted.settled.get("penalty", settings.leaf_penalty)},
        np.mean(quarter_logits, axis=0) if quarter_logits else None,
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
    forest = grow(opening, job, settings)
    table = np.zeros((len(forest.values) + 1, 2), np.float32)
    # Starting from the trees' own values leaves a usable model if time runs out early.
    table[:, 0] = np.r_[forest.values, fit_intercept(opening)]
    return OnlineLeaves(forest, OnlineLogistic(table, len(forest.values), settings.leaf_rate))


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
)
