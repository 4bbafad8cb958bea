"""Combine sub-models: weights on their logits, learned from held-out rows and judged out of fold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ensemble_pipeline.arrays import Floats, Integers, Mask, sigmoid
from ensemble_pipeline.metrics import Metric, loss
from ensemble_pipeline.stored import stored

_SMALLEST_SHARE = 0.02
_GREEDY_STEPS = 20
_GREEDY_ROWS = 40_000
_RIDGE = 8


@dataclass(frozen=True)
class Evidence:
    """`logits` has the shape (members, rows)."""

    logits: Floats
    label: Floats
    weight: Floats
    metric: Metric

    def where(self, rows: Mask | slice) -> "Evidence":
        return Evidence(self.logits[:, rows], self.label[rows], self.weight[rows], self.metric)

    def loss(self, logits: Floats) -> float:
        return loss(self.metric, logits, self.label, self.weight)


Weights = tuple[Floats, float]


def average(evidence: Evidence) -> Weights:
    return np.full(len(evidence.logits), 1 / len(evidence.logits)), 0


def best_member(evidence: Evidence) -> Weights:
    losses = [evidence.loss(logits) for logits in evidence.logits]
    return np.eye(len(losses))[np.argmin(losses)], 0


def greedy(evidence: Evidence) -> Weights:
    """Forward selection with replacement (Caruana and others' ensemble selection)."""
    evidence = evidence.where(slice(None, None, 1 + len(evidence.label) // _GREEDY_ROWS))
    counts, total = np.zeros(len(evidence.logits)), np.zeros(len(evidence.label))
    for step in range(1, _GREEDY_STEPS + 1):
        pick = np.argmin([evidence.loss((total + logits) / step) for logits in evidence.logits])
        counts[pick] += 1
        total += evidence.logits[pick]
    return counts / _GREEDY_STEPS, 0


def _non_negative_logistic(evidence: Evidence) -> Weights:
    """Newton steps, each a non-negative least-squares problem, pulled a little to the average."""
    prior, intercept = average(evidence)
    weights, logits = prior, evidence.logits
    for _ in range(6):
        combined = weights @ logits + intercept
        chance = sigmoid(combined)
        curvature = evidence.weight * np.maximum(chance * (1 - chance), 1e-4)
        target = curvature * combined + evidence.weight * (evidence.label - chance)
        total = curvature.sum() + _RIDGE
        sums = logits @ curvature
        hessian = (logits * curvature) @ logits.T - np.outer(sums, sums) / total
        root = np.linalg.cholesky(hessian + _RIDGE * np.eye(len(prior)))
        pull = logits @ target - sums * target.sum() / total + _RIDGE * prior
        weights = nnls(root.T, np.linalg.solve(root, pull))[0]
        intercept = float((target.sum() - weights @ sums) / total)
    return weights, intercept


def stack(evidence: Evidence) -> Weights:
    weights, intercept = _non_negative_logistic(evidence)
    kept = weights > _SMALLEST_SHARE * weights.sum()
    if kept.any() and not kept.all():
        fewer = Evidence(evidence.logits[kept], evidence.label, evidence.weight, evidence.metric)
        weights = np.zeros(len(kept))
        weights[kept], intercept = _non_negative_logistic(fewer)
    return weights, intercept


_METHODS: dict[str, Callable[[Evidence], Weights]] = {
    "stack": stack,
    "greedy selection": greedy,
    "best member": best_member,
    "average": average,
}


@stored
@dataclass(frozen=True, eq=False)
class Combination:
    """`held_out` has each row's logit by weights that never saw it. `losses` compares methods."""

    method: str
    weights: Floats
    intercept: float
    held_out: Floats
    losses: dict[str, float]


def _out_of_fold(method: str, evidence: Evidence, blocks: Integers, forward: bool) -> Floats:
    logits = np.empty(len(blocks))
    for block in np.unique(blocks):
        known = evidence.where(blocks < block if forward else blocks != block)
        weights, intercept = _METHODS[method if known.weight.sum() else "average"](known)
        logits[blocks == block] = weights @ evidence.logits[:, blocks == block] + intercept
    return logits


def combine(choice: str, evidence: Evidence, blocks: Integers, *, forward: bool) -> Combination:
    """With `forward`, a block is judged by weights from earlier blocks only."""
    methods = ["stack", "greedy selection", "best member"] if choice == "best" else [choice]
    if len(evidence.logits) == 1 and choice == "best":
        methods = ["best member"]
    held_out = {method: _out_of_fold(method, evidence, blocks, forward) for method in methods}
    losses = {method: evidence.loss(logits) for method, logits in held_out.items()}
    method = min(losses, key=lambda name: losses[name])
    return Combination(method, *_METHODS[method](evidence), held_out[method], losses)
