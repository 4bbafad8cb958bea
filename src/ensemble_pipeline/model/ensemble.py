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
from ensemble_pipeline.model.given import frame_of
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
    """One fold's fit, or the merged fits of several folds that encode their inputs alike."""

    encoder: Encoder
    terms: tuple[Term, ...]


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
            logits += score_terms(fold.terms, fold.encoder.encode(frame), positions)
        return logits


@stored_as("Ensemble")
@dataclass(frozen=True)
class Ensemble:
    """A trained model: its logit is the intercept plus the weighted logits of its members."""

    feature_set: FeatureSet
    members: tuple[Member, ...]
    intercept: float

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

    def probabilities(self, features: Frame) -> Floats:
        return sigmoid(self.combine(self.member_logits(features)))

    def frame(self, rows: Any) -> Frame:
        """Read a pandas frame, an Arrow table or a list of dicts by the model's schema."""
        return frame_of(self.schema, rows)

    def predict_proba(self, rows: Any) -> Floats:
        """An (n, 2) array of probabilities, the positive class second."""
        if hasattr(rows, "__len__") and not len(rows):
            return np.zeros((0, 2))
        features = self.feature_set.derive(self.frame(rows))
        if len(features) <= _ROWS_AT_ONCE:
            positive = self.probabilities(features)
        else:
            with _blas().limit(limits=1), ThreadPoolExecutor(local_cores()) as pool:
                parts = pool.map(
                    lambda own: self.probabilities(features.take(own)), _batches(len(features))
                )
                positive = np.concatenate(list(parts))
        return np.column_stack([1 - positive, positive])


def _batches(rows: int) -> list[Any]:
    return np.array_split(np.arange(rows), math.ceil(rows / _ROWS_AT_ONCE))
