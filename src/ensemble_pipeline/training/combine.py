"""Combine sub-models: weights on their logits, learned from held-out rows and validated out of fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Mask
from ensemble_pipeline.metrics import Metric, loss, sigmoid
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.calibration import calibrate, count_rarer

_PRICE = 3e-4
_GREEDY_STEPS = 20
_GREEDY_ROWS = 40_000
_RIDGE = 25
_NEWTON_STEPS = 6
_PRUNING_STEP = 3
# On more rows, the choice among three methods flatters the log loss by some 0.0001 at most.
_NESTED_ROWS = 5000
_INNER_SECTIONS = 3
# Another method must beat the first by this much summed loss. On few rows, less is chance.
_CLEAR_GAIN = 3
# An update's rows have at most this share of the say in the weights, so that no sub-model is lost
# over one period. They have half of it with so many rows of the rarer class.
_MOST_SAY = 0.8
_ROWS_FOR_HALF = 250

Weights = tuple[Floats, float]


@dataclass(frozen=True)
class Evidence:
    """The held-out rows that weights are learned from. `logits` has the shape (members, rows).

    An update has the `earlier` weights too.
    """

    logits: Floats
    label: Floats
    weight: Floats
    metric: Metric
    earlier: Weights | None = None

    def where(self, rows: Mask | slice) -> "Evidence":
        logits, label, weight = self.logits[:, rows], self.label[rows], self.weight[rows]
        return replace(self, logits=logits, label=label, weight=weight)

    def loss(self, logits: Floats) -> float:
        return loss(self.metric, logits, self.label, self.weight)


def average(evidence: Evidence) -> Weights:
    return np.full(len(evidence.logits), 1 / len(evidence.logits)), 0


def best_member(evidence: Evidence) -> Weights:
    losses = [evidence.loss(logits) for logits in evidence.logits]
    return np.eye(len(losses))[np.argmin(losses)], 0


def _best_within(hessian: Floats, pull: Floats, kept: list[int]) -> tuple[Floats, float]:
    """The non-negative minimum of a quadratic over some of its coordinates, and its value."""
    from scipy.optimize import nnls  # It is slow to import, and Spark should start first.

    weights = np.zeros(len(pull))
    root = np.linalg.cholesky(hessian[np.ix_(kept, kept)])
    weights[kept] = nnls(root.T, np.linalg.solve(root, pull[kept]))[0]
    return weights, float(weights @ hessian @ weights / 2 - pull @ weights)


def _worth_keeping(hessian: Floats, pull: Floats) -> list[int]:
    """Every member slows scoring, so it must lower the loss by a share of what all of them do."""
    kept = list(range(len(pull)))
    value = _best_within(hessian, pull, kept)[1]
    price = max(1, -value * _PRICE)
    while len(kept) > 1:
        without = [_best_within(hessian, pull, [i for i in kept if i != j])[1] for j in kept]
        if min(without) - value > price:
            break
        value = min(without)
        del kept[without.index(value)]
    return kept


def stack(evidence: Evidence) -> Weights:
    """Logistic regression with non-negative weights, pulled a little toward the average.

    Each Newton step is a non-negative least-squares problem.
    """
    prior, intercept = average(evidence)
    weights, kept = prior, list(range(len(prior)))
    logits = evidence.logits
    for step in range(_NEWTON_STEPS):
        combined = weights @ logits + intercept
        chance = sigmoid(combined)
        curvature = evidence.weight * np.maximum(chance * (1 - chance), 1e-4)
        target = curvature * combined + evidence.weight * (evidence.label - chance)
        total, sums = curvature.sum() + _RIDGE, logits @ curvature
        hessian = (logits * curvature) @ logits.T - np.outer(sums, sums) / total
        hessian += _RIDGE * np.eye(len(prior))
        pull = logits @ target - sums * target.sum() / total + _RIDGE * prior
        if step == _PRUNING_STEP:
            kept = _worth_keeping(hessian, pull)
            prior = np.isin(np.arange(len(prior)), kept) / len(kept)
        weights = _best_within(hessian, pull, kept)[0]
        intercept = float((target.sum() - weights @ sums) / total)
    return weights, intercept


def greedy(evidence: Evidence) -> Weights:
    """Forward selection with replacement, among the members that a stack finds worth keeping."""
    worthy = np.flatnonzero(stack(evidence)[0])
    if not len(worthy):
        return best_member(evidence)
    evidence = evidence.where(slice(None, None, 1 + len(evidence.label) // _GREEDY_ROWS))
    counts, total = np.zeros(len(evidence.logits)), np.zeros(len(evidence.label))
    for step in range(1, _GREEDY_STEPS + 1):
        losses = [evidence.loss((total + evidence.logits[j]) / step) for j in worthy]
        pick = worthy[np.argmin(losses)]
        counts[pick] += 1
        total += evidence.logits[pick]
    return counts / _GREEDY_STEPS, 0


_METHODS: dict[str, Callable[[Evidence], Weights]] = {
    "stack": stack,
    "greedy selection": greedy,
    "best member": best_member,
    "average": average,
}


@stored_as("Combination")
@dataclass(frozen=True, eq=False)
class Combination:
    """The members' weights, and how they were found.

    `held_out` has each row's logit by weights that never saw it. `losses` compares methods.
    """

    method: str
    weights: Floats
    intercept: float
    held_out: Floats
    losses: dict[str, float]


def _fresh_weights(method: str, evidence: Evidence, forward: bool) -> Weights:
    weights, intercept = _METHODS[method](evidence)
    if forward:
        # The slope and the level of one period say little about the next. And log loss is convex,
        # so a weighted mean of the members is never worse than all of them.
        return (weights / weights.sum(), 0) if weights.any() else average(evidence)
    if method == "average" and evidence.metric == "logloss":
        return weights, intercept
    slope, shift = calibrate(weights @ evidence.logits + intercept, evidence.label, evidence.weight)
    return slope * weights, slope * intercept + shift


def _weights(method: str, evidence: Evidence, forward: bool) -> Weights:
    if not evidence.weight.sum():
        return evidence.earlier or average(evidence)
    weights, intercept = _fresh_weights(method, evidence, forward)
    if evidence.earlier is None:
        return weights, intercept
    rarer = count_rarer(evidence.label)
    say = _MOST_SAY * rarer / (rarer + _ROWS_FOR_HALF)
    old_weights, old_intercept = evidence.earlier
    return say * weights + (1 - say) * old_weights, say * intercept + (1 - say) * old_intercept


def _known_to(section: int, sections: Integers, forward: bool) -> Mask:
    return sections < section if forward else sections != section


def _out_of_fold(method: str, evidence: Evidence, sections: Integers, forward: bool) -> Floats:
    logits = np.empty(len(sections))
    for section in np.unique(sections):
        known = evidence.where(_known_to(section, sections, forward))
        weights, intercept = _weights(method, known, forward)
        logits[sections == section] = weights @ evidence.logits[:, sections == section] + intercept
    return logits


def _winner(losses: dict[str, float], rows: int) -> str:
    first, best = next(iter(losses)), min(losses, key=losses.__getitem__)
    return best if (losses[first] - losses[best]) * rows > _CLEAR_GAIN else first


def _chosen_by_others(
    held_out: dict[str, Floats], evidence: Evidence, sections: Integers, forward: bool
) -> Floats:
    """Each section's logits by the method that wins without it."""
    logits = next(iter(held_out.values())).copy()
    for section in np.unique(sections):
        rows = _known_to(section, sections, forward)
        if not rows.any():
            continue
        known = evidence.where(rows)
        distinct, inner = np.unique(sections[rows], return_inverse=True)
        inner = inner * _INNER_SECTIONS // len(distinct)
        losses = {own: known.loss(_out_of_fold(own, known, inner, forward)) for own in held_out}
        method = _winner(losses, len(inner))
        logits[sections == section] = held_out[method][sections == section]
    return logits


def combine(choice: str, evidence: Evidence, sections: Integers, *, forward: bool) -> Combination:
    """With `forward`, a section is scored by weights from earlier sections only, which sum to 1."""
    methods = ["stack", "greedy selection", "best member"] if choice == "best" else [choice]
    if len(evidence.logits) == 1 and choice == "best":
        methods = ["best member"]
    held_out = {method: _out_of_fold(method, evidence, sections, forward) for method in methods}
    losses = {method: evidence.loss(logits) for method, logits in held_out.items()}
    method = _winner(losses, len(sections))
    logits = held_out[method]
    if len(methods) > 1 and len(sections) <= _NESTED_ROWS:
        logits = _chosen_by_others(held_out, evidence, sections, forward)
    return Combination(method, *_weights(method, evidence, forward), logits, losses)
