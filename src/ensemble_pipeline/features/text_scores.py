"""A text's score: its log odds by a logistic regression on its tokens, for learners that take none.

As with target encodings, a training row is scored by the model of the other inner folds. All those
models descend together, each in its own lane of one table, so the tokens are read once for all.
"""

from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.features.targets import INNER_FOLDS, inner_folds_of
from ensemble_pipeline.metrics import best_intercept, loss
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.tokens import Tokens

_F = np.float32
_RATE = _F(0.05)
_DAMPING = _F(1)
_MOST_PASSES = 8


@compiled
def _descend(
    starts: Integers, positions: Integers, values: Floats, order: Integers, inner: Integers,
    label: Floats, weight: Floats, table: Floats, squares: Floats, intercepts: Floats,
) -> None:  # fmt: skip
    """One pass of Adagrad. A row moves every lane but that of its own inner fold."""
    errors = np.empty(INNER_FOLDS, _F)
    for row in order:
        errors[:] = intercepts
        for i in range(starts[row], starts[row + 1]):
            for lane in range(INNER_FOLDS):
                errors[lane] += values[i] * table[positions[i], lane]
        for lane in range(INNER_FOLDS):
            chance = 1 / (1 + np.exp(-errors[lane]))
            errors[lane] = weight[row] * (chance - label[row]) * (lane != inner[row])
        for i in range(starts[row], starts[row + 1]):
            at = positions[i]
            for lane in range(INNER_FOLDS):
                gradient = errors[lane] * values[i]
                squares[at, lane] += gradient * gradient
                table[at, lane] -= _RATE * gradient / np.sqrt(squares[at, lane] + _DAMPING)
        table[-1] = 0


@compiled
def _in_own_lane(
    starts: Integers, positions: Integers, values: Floats, inner: Integers, table: Floats
) -> Floats:
    sums = np.zeros(len(inner))
    for row, lane in enumerate(inner):
        for i in range(starts[row], starts[row + 1]):
            sums[row] += values[i] * table[positions[i], lane]
    return sums


def _located(tokens: Tokens, vocabulary: Vocabulary) -> Tokens:
    return tokens.with_codes(vocabulary.find(tokens.codes.astype(np.uint64)))


@stored_as("TextScore")
@dataclass(frozen=True, eq=False)
class TextScore:
    """The score of one `feature` of tokens, without its intercept: the mean of the inner models."""

    feature: int
    vocabulary: Vocabulary
    weights: Floats

    def numbers(self, frame: Frame) -> Floats:
        return _located(frame.tokens[self.feature], self.vocabulary).dot(self.weights)[None]


@stored_as("InnerTextScore")
@dataclass(frozen=True, eq=False)
class InnerTextScore:
    """The weights for training rows, in a column for each inner fold. They are not saved."""

    outer: TextScore
    table: Floats
    seed: int

    def numbers(self, rows: Rows) -> Floats:
        tokens = _located(rows.frame.tokens[self.outer.feature], self.outer.vocabulary)
        inner = inner_folds_of(rows.group, self.seed)
        return _in_own_lane(tokens.starts, tokens.codes, tokens.values, inner, self.table)[None]


def fit_text_score(rows: Rows, feature: int, seed: int) -> InnerTextScore:
    """Tokens that occur once get no weight. Passes go on while the inner folds' rows gain."""
    distinct, counts = np.unique(rows.frame.tokens[feature].codes, return_counts=True)
    vocabulary = Vocabulary(distinct[counts > 1].astype(np.uint64))
    tokens = _located(rows.frame.tokens[feature], vocabulary)
    entries, inner = (tokens.starts, tokens.codes, tokens.values), inner_folds_of(rows.group, seed)
    label, weight = rows.label.astype(_F), rows.weight.astype(_F)
    intercept = best_intercept(np.zeros(len(rows)), label, weight)
    intercepts = np.full(INNER_FOLDS, intercept, _F)
    table = np.zeros((len(vocabulary) + 1, INNER_FOLDS), _F)
    squares, rng = np.zeros_like(table), np.random.default_rng(seed)
    best, least = table, np.inf
    for _ in range(_MOST_PASSES):
        order = rng.permutation(len(rows))
        _descend(*entries, order, inner, label, weight, table, squares, intercepts)
        logits = intercept + _in_own_lane(*entries, inner, table)
        if (reached := loss("logloss", logits, label, weight)) >= least:
            break
        best, least = table.copy(), reached
    return InnerTextScore(TextScore(feature, vocabulary, best[:-1].mean(axis=1)), best, seed)
