"""Feature subsets by KBest, by recursive elimination, or by their union."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.features.screening import Probe
from ensemble_pipeline.stored import Settings, stored_as

Method = Literal["kbest", "rfe", "union", "both"]


@stored_as("Subset")
class Subset(Settings):
    """A choice of features, for which each method keeps `size`, or else the `share` of all.

    `union` joins what KBest and RFE keep, so it can be larger. `both` takes their best in turn,
    up to the size exactly.
    """

    method: Method = "union"
    size: int | None = Field(None, ge=1)
    share: float = Field(0.5, gt=0, le=1)


@stored_as("Generated")
class Generated(Settings):
    """The paper's rule: with f features and n sub-models, subsets of k·f/n ± t features."""

    k: int = Field(ge=1)
    t: int = Field(0, ge=0)


def generate_subsets(rule: Generated, features: int, sub_models: int, count: int) -> list[Subset]:
    offsets = np.linspace(-rule.t, rule.t, count) if count > 1 else [rule.t]
    methods: tuple[Method, ...] = ("both", "rfe", "kbest")
    return [
        Subset(
            method=methods[i % 3],
            size=int(np.clip(round(rule.k * features / sub_models + offset), 1, features)),
        )
        for i, offset in enumerate(offsets)
    ]


def rank_kbest(probe: Probe) -> Integers:
    """With two classes, the ANOVA F-statistic orders features as their correlation does."""
    return np.argsort(-np.abs(probe.correlations), kind="stable")


def rank_rfe(probe: Probe) -> Integers:
    """Refit a ridge model and drop the smallest twentieth of its coefficients, until none is left.

    Every refit needs only the Gram matrix, so the cost does not grow with the rows.
    """
    gram = probe.gram / len(probe.rows) + 0.01 * np.eye(len(probe.features))
    target = probe.correlations[probe.features]
    alive, dropped = np.arange(len(target)), []
    while len(alive):
        sizes = np.abs(np.linalg.solve(gram[np.ix_(alive, alive)], target[alive]))
        order = np.argsort(sizes, kind="stable")
        step = max(1, len(alive) // 20)
        dropped += alive[order[:step]].tolist()
        alive = np.sort(alive[order[step:]])
    ranked = [*probe.features[dropped[::-1]], *rank_kbest(probe)]
    return np.array(list(dict.fromkeys(ranked)))


def _in_turn(first: list[int], second: list[int]) -> list[int]:
    return list(dict.fromkeys(j for pair in zip(first, second, strict=True) for j in pair))


@stored_as("Ranking")
@dataclass(frozen=True, eq=False)
class Ranking:
    """The numbers of all features, the best first, by each of the two methods."""

    kbest: Integers
    rfe: Integers

    def best(self, subset: Subset) -> tuple[list[int], list[int]]:
        """What KBest and RFE would each keep for a subset."""
        size = subset.size or max(1, round(subset.share * len(self.kbest)))
        return self.kbest[:size].tolist(), self.rfe[:size].tolist()

    def in_turn(self) -> list[int]:
        """All features, taking the best of RFE and of KBest in turn."""
        return _in_turn(self.rfe.tolist(), self.kbest.tolist())

    def select(self, subset: Subset) -> tuple[int, ...]:
        kbest, rfe = self.best(subset)
        in_turn = _in_turn(rfe, kbest)
        features = {
            "kbest": kbest,
            "rfe": rfe,
            "union": in_turn,
            "both": in_turn[: len(kbest)],
        }
        return tuple(sorted(features[subset.method]))


def rank(probe: Probe) -> Ranking:
    return Ranking(rank_kbest(probe), rank_rfe(probe))
