"""A fitted structure, flattened into a weighted sum of models that each apply to some rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.learners.contract import Learner, Model
from ensemble_pipeline.stored import stored_as

# A model that serves more sets of rows is not merged, or each set would hold a copy.
_MOST_USES = 2


@stored_as("Condition")
@dataclass(frozen=True)
class Condition:
    """A row's position on an axis lies in `range(start, stop)`, or with `outside` does not."""

    axis: str
    start: int
    stop: int
    outside: bool = False


@stored_as("Term")
@dataclass(frozen=True)
class Term:
    """A model, with its weight in the logit of the rows that meet its conditions.

    `pooled` marks a correction to the level above, whose strength validation has yet to set.
    """

    model: Model
    weight: float = 1
    conditions: tuple[Condition, ...] = ()
    pooled: bool = False


class Selector:
    """Finds the rows that meet conditions. Each set of rows is sorted once for each axis."""

    def __init__(self, positions: Mapping[str, Integers], rows: int) -> None:
        self.positions = positions
        self.chosen: dict[tuple[Condition, ...], Integers] = {(): np.arange(rows)}
        self.ordered: dict[tuple[tuple[Condition, ...], str], tuple[Integers, Integers]] = {}

    def __call__(self, conditions: tuple[Condition, ...]) -> Integers:
        if conditions in self.chosen:
            return self.chosen[conditions]
        before, last = conditions[:-1], conditions[-1]
        if (before, last.axis) not in self.ordered:
            rows = self.chosen[before] = self(before)
            places = self.positions[last.axis][rows]
            order = np.argsort(places, kind="stable")
            self.ordered[before, last.axis] = rows[order], places[order]
        rows, places = self.ordered[before, last.axis]
        start, stop = places.searchsorted((last.start, last.stop))
        return np.concatenate([rows[:start], rows[stop:]]) if last.outside else rows[start:stop]


def score_terms(terms: Iterable[Term], inputs: Inputs, positions: Mapping[str, Integers]) -> Floats:
    logits, select = np.zeros(len(inputs)), None
    for term in terms:
        if not term.conditions:
            logits += term.weight * term.model.predict(inputs)
            continue
        select = select or Selector(positions, len(inputs))
        if len(rows := select(term.conditions)):
            logits[rows] += term.weight * term.model.predict(inputs.take(rows))
    return logits


def merge_terms(terms: Sequence[Term], learner: Learner, keep: Model | None = None) -> list[Term]:
    """Join the terms that apply to the same rows, where the learner can add models up.

    A model that stands in for several chunks is left whole, and so is `keep`.
    """
    weights: dict[tuple[tuple[Condition, ...], bool], dict[int, Term]] = defaultdict(dict)
    for term in terms:
        alike = weights[term.conditions, term.pooled]
        known = alike.get(id(term.model))
        alike[id(term.model)] = replace(term, weight=term.weight + (known.weight if known else 0))
    uses: dict[int, int] = defaultdict(int)
    for alike in weights.values():
        for identity in alike:
            uses[identity] += 1
    merged = []
    for alike in weights.values():
        free = [
            t
            for i, t in alike.items()
            if uses[i] <= _MOST_USES and t.model is not keep and learner.merge
        ]
        if learner.merge and len(free) > 1:
            model = learner.merge([term.model for term in free], [term.weight for term in free])
            merged.append(replace(free[0], model=model, weight=1))
            merged += [term for term in alike.values() if not any(term is other for other in free)]
        else:
            merged += alike.values()
    return merged
