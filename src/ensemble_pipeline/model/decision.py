"""The rule that turns a probability into a class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.metrics import Tally, sigmoid
from ensemble_pipeline.stored import Settings, stored_as

# Held-out rows overrule the threshold that the costs imply only by so many standard errors.
_CLEARLY = 3.0
# Scores tie where this share of the rows has the very same.
_TIED_SHARE = 0.01
# So many rows beside a new threshold count as much as the earlier threshold.
_TELLING_ROWS = 10
_NEGLIGIBLE = 0.05

RuleKind = Literal["threshold", "top", "recall", "cost"]


@stored_as("DecisionRule")
class Rule(Settings):
    """What the user asked for. The `values` of a cost are those of a false positive and negative."""

    kind: RuleKind
    values: tuple[float, ...]

    @property
    def by_share(self) -> bool:
        return self.kind in ("top", "recall")

    def __str__(self) -> str:
        return f"--{self.kind} " + ":".join(f"{value:g}" for value in self.values)


@stored_as("Decision")
@dataclass(frozen=True)
class Decision:
    """A row is of the positive class if its probability is at least `threshold`.

    `out_of_fold` is the threshold that does the same among the scores of the folds' models.
    """

    rule: Rule
    threshold: float
    out_of_fold: float

    def figures(self, tally: Tally, *, out_of_fold: bool = False) -> dict[str, float]:
        """What it does to these rows. The cost is that of a mean row."""
        flagged = sigmoid(tally.logits) >= (self.out_of_fold if out_of_fold else self.threshold)
        hits, false_alarms = tally.positives @ flagged, tally.negatives @ flagged
        with np.errstate(invalid="ignore"):
            figures = {
                "flagged": (hits + false_alarms) / tally.total,
                "precision": hits / (hits + false_alarms),
                "recall": hits / tally.positives.sum(),
            }
        if self.rule.kind == "cost":
            mistakes = false_alarms, tally.positives.sum() - hits
            figures["cost"] = np.dot(self.rule.values, mistakes) / tally.total
        return {"threshold": self.threshold} | {k: float(value) for k, value in figures.items()}


def _from_each_on(values: Floats) -> Floats:
    """The sum from each place to the end, and last that of nothing."""
    return np.append(np.cumsum(values[::-1])[::-1], 0)


def _thresholds(tally: Tally) -> Floats:
    """One below each score and one above all. They lie between two, so rounding moves no row."""
    return np.r_[0, sigmoid((tally.logits[1:] + tally.logits[:-1]) / 2), 1]


def _shares(tally: Tally) -> Floats:
    """What each of the thresholds flags."""
    return _from_each_on(tally.positives + tally.negatives) / tally.total


def _nearest(shares: Floats, wanted: float) -> int:
    """Of those that flag anything."""
    return int(np.argmin(np.abs(shares[:-1] - wanted)))


def _last_to_reach(shares: Floats, wanted: float) -> int:
    return int(np.flatnonzero(shares >= wanted * (1 - 1e-9))[-1])


def _cheapest(tally: Tally, false_alarm: float, miss: float) -> float:
    """True probabilities are best cut where the two costs balance. That holds unless rows disprove it."""
    balanced = false_alarm / (false_alarm + miss)
    of_flagging = false_alarm * tally.negatives - miss * tally.positives
    costs, variances = _from_each_on(of_flagging), _from_each_on(of_flagging**2)
    best, usual = np.argmin(costs), np.searchsorted(sigmoid(tally.logits), balanced)
    error = np.sqrt(abs(variances[best] - variances[usual]))
    is_cheaper = costs[usual] - costs[best] > _CLEARLY * error
    return float(_thresholds(tally)[best]) if is_cheaper else balanced


def _by_share(rule: Rule, held_out: Tally, saved: Tally) -> Decision:
    """The held-out scores say which share to flag, and as a rule also from where.

    But they come from the folds' models, whose differences the saved mean evens out. So its own
    scores set the threshold where they tie, or lie closer together. Where they lie further apart,
    that is because it knows these rows.
    """
    shares, own_shares, (wanted,) = _shares(held_out), _shares(saved), rule.values
    if rule.kind == "top":
        at, own_at = _nearest(shares, wanted), _nearest(own_shares, wanted)
    else:
        at = _last_to_reach(_from_each_on(held_out.positives) / held_out.positives.sum(), wanted)
        own_at = _last_to_reach(own_shares, shares[at])
    threshold, own = float(_thresholds(held_out)[at]), float(_thresholds(saved)[own_at])
    middle = _thresholds(saved)[_nearest(own_shares, 0.5)]
    ties = -np.diff(own_shares[max(own_at - 1, 0) : own_at + 2]).min() > _TIED_SHARE
    if not ties and abs(threshold - middle) <= abs(own - middle):
        return Decision(rule, threshold, threshold)
    alike = _thresholds(held_out)[_last_to_reach(shares, min(own_shares[own_at], 1))]
    return Decision(rule, own, float(alike))


def telling_rows(rule: Rule, label: Floats, weight: Floats) -> float:
    """How many rows place the threshold of `top` or `recall`: those on its emptier side."""
    if rule.kind == "recall":
        weight = weight[label > 0]
    (share,) = rule.values
    return float(weight.sum() ** 2 / (weight @ weight)) * (min(share, 1 - share) or 1)


def moved_from(earlier: Decision, chosen: Decision, rows: float) -> Decision:
    """A few telling rows barely move a threshold, and some dozens replace it."""
    stays = 1 / (1 + (rows / _TELLING_ROWS) ** 2)
    if stays < _NEGLIGIBLE:
        return chosen
    threshold, out_of_fold = (
        stays * earlier.threshold + (1 - stays) * own
        for own in (chosen.threshold, chosen.out_of_fold)
    )
    return Decision(chosen.rule, threshold, out_of_fold)


def decide(rule: Rule, held_out: Tally, score_saved: Callable[[], Tally]) -> Decision:
    """From the held-out rows, as scored out of fold and, for a share, by the saved model."""
    if rule.by_share:
        return _by_share(rule, held_out, score_saved())
    threshold = _cheapest(held_out, *rule.values) if rule.kind == "cost" else rule.values[0]
    return Decision(rule, threshold, threshold)
