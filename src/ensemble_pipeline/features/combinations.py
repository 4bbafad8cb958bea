"""Combinations: target encodings of pairs, triples and larger sets of categories.

The sets are drawn at random. Sets that were chosen by how well they fit did no better on held-out
rows, and often worse, since the trees then trust them too much.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.features.fields import Field, make_fields
from ensemble_pipeline.features.screening import FEW_VALUES
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import InnerTargets, Targets, count_targets
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.stored import stored_as

_MOST_MEMBERS = 12
_LARGEST_SET = 4
_SETS_OF_EACH_SIZE = 13
_VOCABULARY_ROWS = 50_000


@stored_as("Combinations")
@dataclass(frozen=True, eq=False)
class Combinations:
    """The log odds of each set's joint value."""

    targets: Targets

    def numbers(self, frame: Frame) -> Floats:
        return self.targets.look_up(frame)[:, :, 0]


@stored_as("InnerCombinations")
@dataclass(frozen=True, eq=False)
class InnerCombinations:
    """The same for training rows, from the other inner folds."""

    targets: InnerTargets

    def numbers(self, rows: Rows) -> Floats:
        return self.targets.encode(rows)[:, :, 0]


def can_be_combined(feature_set: FeatureSet) -> list[int]:
    """The categories, and the number columns with few values."""
    return [
        j
        for j, profile in enumerate(feature_set.profiles)
        if j not in feature_set.directions
        if not feature_set.is_number(j)
        or (profile.distinct <= FEW_VALUES and not feature_set.origins[j])
    ]


def draw_sets(
    feature_set: FeatureSet, codes: Sequence[Field], ranked: Sequence[int], seed: int
) -> list[Field]:
    """Sets of the codes and the best `ranked` categories. But for pairs, none is over half a row."""
    fitting = set(can_be_combined(feature_set))
    members = [*(code for (code,) in codes), *(j for j in ranked if j in fitting)]
    # With a member that hardly repeats, a set would only tell rows apart.
    members = [
        j for j in members if 2 * feature_set.profiles[j].distinct < feature_set.sampled_rows
    ]
    members = sorted(list(dict.fromkeys(members))[:_MOST_MEMBERS])
    largest = int(np.clip(len(feature_set.schema.used) // 2, 2, _LARGEST_SET))
    rng, sets = np.random.default_rng(seed), list[Field]()
    for size in range(2, largest + 1):
        possible = list(itertools.combinations(members, size))
        sets += [possible[i] for i in rng.permutation(len(possible))[:_SETS_OF_EACH_SIZE]]
    return sets


def fit_combinations(
    feature_set: FeatureSet, sets: Sequence[Field], rows: Rows, seed: int
) -> InnerTargets:
    return count_targets(make_fields(feature_set, sets), rows, seed, _VOCABULARY_ROWS)
