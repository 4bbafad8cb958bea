"""The model that users load and ship."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.cores import local_cores
from ensemble_pipeline.features.encoding import Encoder
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.metrics import sigmoid
from ensemble_pipeline.model.decision import Decision
from ensemble_pipeline.model.explain import Explainer
from ensemble_pipeline.model.given import as_pandas, frame_of, is_empty
from ensemble_pipeline.model.history import History
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.structures.axes import Axis
from ensemble_pipeline.structures.terms import Term, score_terms

_ROWS_AT_ONCE = 4096
_blas = cache(ThreadpoolController)


@stored_as("FoldModel")
@dataclass(frozen=True)
class FoldModel:
    """One fold's fit, or the merged fits of several folds that encode their inputs alike.

    It stands for the `share` of the folds, by which its terms and intercept are weighted already.
    """

    encoder: Encoder
    terms: tuple[Term, ...]
    share: float = 1
    intercept: float = 0


@stored_as("Member")
@dataclass(frozen=True)
class Member:
    """A sub-model: the bag of its folds' models, whose terms' weights already make a mean.

    `requires` names the further libraries that scoring it needs.
    """

    name: str
    weight: float
    folds: tuple[FoldModel, ...]
    axes: dict[str, Axis]
    requires: tuple[str, ...] = ()

    def logits(self, frame: Frame) -> Floats:
        positions = {name: axis.positions(frame) for name, axis in self.axes.items()}
        logits = np.zeros(len(frame))
        for fold in self.folds:
            logits += fold.intercept + score_terms(
                fold.terms, fold.encoder.encode(frame), positions
            )
        return logits


@stored_as("Ensemble")
@dataclass(frozen=True)
class Ensemble:
    """A trained model: its logit is the intercept plus the weighted logits of its members.

    One of format 1 has no `history`.
    """

    feature_set: FeatureSet
    members: tuple[Member, ...]
    intercept: float
    decision: Decision | None = None
    history: History | None = None

    @property
    def schema(self) -> Schema:
        return self.feature_set.schema

    @property
    def classes(self) -> tuple[str, str]:
        """The label's two values as they were typed, the positive one second."""
        return self.schema.label.negative, self.schema.label.positive

    def __repr__(self) -> str:
        names = ", ".join(member.name for member in self.members)
        return f"<Ensemble of {names}: P({self.schema.label.column} = {self.classes[1]})>"

    def pruned(self) -> "Ensemble":
        return replace(self, members=tuple(member for member in self.members if member.weight))

    def member_logits(self, features: Frame) -> Floats:
        """Of the shape (members, rows), from a frame that holds the derived features too."""
        if len(features) <= _ROWS_AT_ONCE:
            logits = [member.logits(features) for member in self.members]
            return np.array(logits).reshape(-1, len(features))
        return np.hstack(
            [self.member_logits(features.take(rows)) for rows in _batches(len(features))]
        )

    @cached_property
    def _weights(self) -> Floats:
        return np.array([member.weight for member in self.members])

    def combine(self, member_logits: Floats) -> Floats:
        return self.intercept + self._weights @ member_logits

    def logits(self, features: Frame) -> Floats:
        return self.combine(self.member_logits(features))

    def decisions(self, probabilities: Floats) -> Any:
        """Each row's class as it was typed, by the decision rule."""
        assert self.decision is not None
        flagged = probabilities >= self.decision.threshold
        return np.array(self.classes, object)[flagged.astype(int)]

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.feature_set, self._logits_on_all_cores)

    def frame(self, rows: Any) -> Frame:
        """Read a pandas frame, an Arrow table or a list of dicts by the model's schema."""
        return frame_of(self.schema, rows)

    def _logits_on_all_cores(self, features: Frame) -> Floats:
        if len(features) <= _ROWS_AT_ONCE:
            return self.logits(features)
        with _blas().limit(limits=1), ThreadPoolExecutor(local_cores()) as pool:
            parts = pool.map(lambda own: self.logits(features.take(own)), _batches(len(features)))
            return np.concatenate(list(parts))

    def predict_proba(self, rows: Any) -> Floats:
        """An (n, 2) array of probabilities, the positive class second."""
        if is_empty(rows):
            return np.zeros((0, 2))
        positive = sigmoid(self._logits_on_all_cores(self.feature_set.derive(self.frame(rows))))
        return np.column_stack([1 - positive, positive])

    def predict(self, rows: Any) -> Any:
        """A pandas frame with each row's `probability` and, under a decision rule, its `decision`."""
        columns = {"probability": self.predict_proba(rows)[:, 1]}
        if self.decision:
            columns["decision"] = self.decisions(columns["probability"])
        return as_pandas(columns, rows)

    def explain(self, rows: Any) -> Any:
        """A pandas frame in log odds: `base` and each column's effect, which sum to a row's logit."""
        names = self.explainer.columns
        bases, effects = np.zeros(0), np.zeros((0, len(names)))
        if not is_empty(rows):
            bases, effects = self.explainer.explain(self.frame(rows))
        columns = {"base": bases}
        for name, own in zip(names, effects.T, strict=True):
            while name in columns:
                name += "_"
            columns[name] = own
        return as_pandas(columns, rows)


def _batches(rows: int) -> list[Any]:
    return np.array_split(np.arange(rows), math.ceil(rows / _ROWS_AT_ONCE))
