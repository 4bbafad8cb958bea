"""One fit: a sub-model on a fold. This is what all its routes share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.features.encoding import Encoder, FoldFeatures, make_encoder
from ensemble_pipeline.features.space import Space
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import Job, Learner
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.recipes.recipe import SubModel
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stages.fold_features import FoldChoices
from ensemble_pipeline.stages.planning import Planned
from ensemble_pipeline.stages.splitting import Folds
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.terms import Term, score_terms
from ensemble_pipeline.table.work import fingerprint

_STOPPING_ROWS = 50_000


def encoder_for(model: SubModel, space: Space, features: FoldFeatures) -> Encoder:
    learner = LEARNERS[model.learner]
    return make_encoder(
        space, model.features, features, scaled=learner.scaled, sparse=learner.sparse
    )


@stored_as("Outcome")
@dataclass(frozen=True, eq=False)
class Outcome:
    """What a fit, or one of its tasks, gives.

    `logits` are those of the held-out rows: from the plain terms, and from the pooled ones.
    `rows_seen` is the share of the training rows that time allowed.
    """

    terms: tuple[Term, ...]
    logits: Floats
    settled: dict[str, Any] = field(default_factory=dict)
    strength: float = 1
    hurried: bool = False
    rows_seen: float = 1
    span: tuple[float, float] = (0, 0)


@dataclass(frozen=True)
class Fit:
    """`earlier` is, for a refit, the last validated fit, whose stopping points it takes over."""

    folds: Folds
    planned: Planned
    fold: int
    choices: FoldChoices
    metric: Metric
    deadline: float
    earlier: Outcome | None = None

    @property
    def learner(self) -> Learner:
        return LEARNERS[self.planned.model.learner]

    @property
    def seed(self) -> int:
        return int(fingerprint(self.folds.split.seed, self.planned.name, self.fold)[:7], 16)

    @cached_property
    def encoder(self) -> Encoder:
        return encoder_for(self.planned.model, self.folds.examples.space, self.features)

    @cached_property
    def features(self) -> FoldFeatures:
        return (
            self.choices.whole()
            if "target" in self.planned.model.features.categories
            else self.choices.features
        )

    def thin_negatives(self, rows: Rows) -> Rows:
        kept = self.planned.model.negatives
        return (
            rows
            if kept == 1
            else rows.where(
                (rows.label == 1) | (uniform(rows.number, "negatives", self.seed) < kept)
            )
        )

    def training_batch(self, rows: Rows) -> Batch:
        """With fewer negatives the odds rise by a known factor. The offset takes that up."""
        inputs = self.encoder.encode_training(rows, self.features.targets)
        return _batch(inputs, rows, -np.log(self.planned.model.negatives))

    @cached_property
    def held_out(self) -> tuple[Batch, dict[str, Integers]] | None:
        rows = self.folds.held_out(self.fold)
        if rows is None:
            return None
        inputs = self.encoder.encode(
            replace(rows.frame)
        )  # A copy, so that the cached rows stay lean.
        return _batch(inputs, rows, 0), self.positions(rows)

    def positions(self, rows: Rows) -> dict[str, Integers]:
        return {name: axis.positions(rows.frame) for name, axis in self.planned.axes.items()}

    def job(self, *, validated: bool = True) -> Job:
        validation = self.held_out[0] if validated and self.held_out else None
        if validation is not None and len(validation) > _STOPPING_ROWS:
            validation = validation.take(
                np.arange(0, len(validation), -(-len(validation) // _STOPPING_ROWS))
            )
        return Job(validation, self.deadline, self.seed, self.metric, self.encoder.buckets)

    def score(self, terms: Sequence[Term]) -> Floats:
        if self.held_out is None:
            return np.zeros((2, 0))
        batch, positions = self.held_out
        return np.array(
            [
                score_terms((t for t in terms if t.pooled == pooled), batch.inputs, positions)
                for pooled in (False, True)
            ]
        )


def _batch(inputs: Inputs, rows: Rows, offset: float) -> Batch:
    label, weight = rows.label.astype(np.float32), rows.weight.astype(np.float32)
    return Batch(inputs, label, weight, np.full(len(rows), offset, np.float32))
