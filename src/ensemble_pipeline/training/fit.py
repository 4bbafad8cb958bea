"""One fit: a sub-model on a fold. This is what all its routes share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.execution.budget import Clock
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.features.encoding import Encoder, FoldFeatures, Inner, make_encoder
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import SLICE_ROWS
from ensemble_pipeline.inputs import Batch, Inputs, join_batches
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import QUARTERS, Curve, Fitted, Job, Learner, Streaming
from ensemble_pipeline.learners.stopping import JUDGES
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.recipes.recipe import SubModel
from ensemble_pipeline.schema.frame import Rows, evenly
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.terms import Selector, Term, score_terms
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Planned
from ensemble_pipeline.validation.folds import Folds

_STOPPING_ROWS = 50_000


def encoder_for(model: SubModel, feature_set: FeatureSet, features: FoldFeatures) -> Encoder:
    learner = LEARNERS[model.learner]
    return make_encoder(
        feature_set, model.features, features, scaled=learner.scaled, sparse=learner.sparse
    )


@stored_as("Scores")
@dataclass(frozen=True, eq=False)
class Scores:
    """The held-out rows' logits, from the plain terms and from the pooled ones.

    In `plain`, each row's logit is from stopping points that the row had no say in. `by_judge` has
    the plain logits of the rows that stop fits, at the stopping points of each judge.
    """

    plain: Floats = field(default_factory=lambda: np.zeros(0))
    pooled: Floats = field(default_factory=lambda: np.zeros(0))
    by_judge: Floats = field(default_factory=lambda: np.zeros((JUDGES, 0)))


@stored_as("Finish")
@dataclass(frozen=True)
class Finish:
    """The strength of a fit's pooled terms, and the slope and intercept that calibrate its logit."""

    strength: float = 1
    slope: float = 1
    intercept: float = 0


@stored_as("FitResult")
@dataclass(frozen=True, eq=False)
class FitResult:
    """What a fit, or one of its tasks, gives.

    `rows_seen` is the share of the training rows that time allowed. `span` is when it ran.
    """

    terms: tuple[Term, ...]
    scores: Scores
    tuned_settings: dict[str, Any] = field(default_factory=dict)
    finish: Finish = Finish()
    hit_deadline: bool = False
    rows_seen: float = 1
    span: tuple[float, float] = (0, 0)
    curve: Curve = field(default_factory=Curve)


@dataclass(frozen=True)
class Fit:
    """A sub-model on one fold, to be fitted by a `deadline` on the budget's `clock`.

    `earlier` is, for a refit, the last validated fit, whose stopping points it takes over.
    """

    folds: Folds
    planned: Planned
    fold: int
    choices: FoldChoices
    metric: Metric
    deadline: float = field(compare=False)
    clock: Clock = field(compare=False)
    earlier: FitResult | None = None

    @property
    def learner(self) -> Learner:
        return LEARNERS[self.planned.model.learner]

    @property
    def streaming(self) -> Streaming:
        assert self.learner.streaming is not None
        return self.learner.streaming

    @property
    def seed(self) -> int:
        return int(fingerprint(self.folds.scheme.seed, self.planned.name, self.fold)[:7], 16)

    @cached_property
    def encoder(self) -> Encoder:
        return encoder_for(self.planned.model, self.folds.labelled.feature_set, self._features)

    @cached_property
    def inner(self) -> Inner:
        return self._features.inner

    @cached_property
    def _features(self) -> FoldFeatures:
        return self.choices.whole()

    def thin_negatives(self, rows: Rows) -> Rows:
        kept = self.planned.model.negatives
        if kept == 1:
            return rows
        return rows.where((rows.label == 1) | (uniform(rows.number, "negatives", self.seed) < kept))

    def training_batch(self, rows: Rows) -> Batch:
        """With fewer negatives the odds rise by a known factor. The offset takes that up."""
        offset = -np.log(self.planned.model.negatives)
        return join_batches(
            _batch(self.encoder.encode_training(own, self.inner), own, offset)
            for own in rows.in_slices(SLICE_ROWS)
        )

    @cached_property
    def held_out(self) -> tuple[Batch, dict[str, Integers]] | None:
        rows = self.folds.held_out(self.fold)
        if rows is None:
            return None
        # The frame is copied, so that the cached rows stay lean.
        inputs = self.encoder.encode(replace(rows.frame))
        return _batch(inputs, rows, 0), self.positions(rows)

    def positions(self, rows: Rows) -> dict[str, Integers]:
        return {name: axis.positions(rows.frame) for name, axis in self.planned.axes.items()}

    @cached_property
    def stopping(self) -> Integers:
        """The positions of the held-out rows that stop fits: all, unless they are very many."""
        return np.flatnonzero(self.quarters < QUARTERS)

    @cached_property
    def quarters(self) -> Integers:
        """Each held-out row's quarter, and so the judge who never sees it: the last, if it stops no fit."""
        rows = self.folds.held_out(self.fold)
        assert rows is not None
        stopping = evenly(len(rows), _STOPPING_ROWS)
        quarters = np.full(len(rows), QUARTERS)
        quarters[stopping] = self.folds.scheme.deal(rows, QUARTERS)[stopping]
        return quarters

    @cached_property
    def validation(self) -> Batch:
        """The held-out rows that stop fits."""
        assert self.held_out is not None
        batch = self.held_out[0]
        return batch if len(batch) == len(self.stopping) else batch.take(self.stopping)

    def job(self, *, validated: bool = True) -> Job:
        job = Job(
            deadline=self.deadline,
            seed=self.seed,
            metric=self.metric,
            buckets=self.encoder.buckets,
            monotone=self.encoder.monotone,
            clock=self.clock,
        )
        job = self.learner.checked(job)
        if not validated or self.held_out is None:
            return job
        return replace(job, validation=self.validation, quarters=self.quarters[self.stopping])

    def _changes(self, terms: Sequence[Term], validated: Sequence[Fitted]) -> Floats:
        """For each judge, what its stopping points add to the logits of the rows that stop fits."""
        assert self.held_out is not None
        changes = np.zeros((JUDGES, len(self.stopping)))
        positions = {name: own[self.stopping] for name, own in self.held_out[1].items()}
        select = Selector(positions, len(self.stopping))
        for fitted in validated:
            assert fitted.quarter_logits is not None
            change = fitted.quarter_logits - fitted.model.predict(self.validation.inputs)
            for term in terms:
                if term.model is fitted.model:
                    rows = select(term.conditions)
                    changes[:QUARTERS, rows] += term.weight * change[:, rows]
        return changes

    def score(
        self, terms: Sequence[Term], validated: Sequence[Fitted] = (), merged: Sequence[Term] = ()
    ) -> Scores:
        """Score the held-out rows.

        `validated` are the fits that those rows stopped. `merged` is `terms`, made quicker.
        """
        if self.held_out is None:
            return Scores()
        batch, positions = self.held_out
        plain, pooled = (
            score_terms(
                (t for t in merged or terms if t.pooled == is_pooled), batch.inputs, positions
            )
            for is_pooled in (False, True)
        )
        by_judge = plain[self.stopping] + self._changes(terms, validated)
        return self.scores_of(plain, pooled, by_judge)

    def scores_of(self, plain: Floats, pooled: Floats, by_judge: Floats) -> Scores:
        """From the saved model's logits, and those at each judge's stopping points."""
        plain = plain.copy()
        plain[self.stopping] = by_judge[self.quarters[self.stopping], np.arange(len(self.stopping))]
        return Scores(plain, pooled, by_judge)


def _batch(inputs: Inputs, rows: Rows, offset: float) -> Batch:
    label, weight = rows.label.astype(np.float32), rows.weight.astype(np.float32)
    return Batch(inputs, label, weight, np.full(len(rows), offset, np.float32))
