"""Differences between the same measurement of two sides, such as `player.hp - opponent.hp`."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.features.transform import Sample, Transform
from ensemble_pipeline.schema.columns import Feature
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.names import fold_name, names_an_id, words
from ensemble_pipeline.stored import Settings, stored_as

_SIDES = {
    ("player", "opponent"), ("ct", "t"), ("blue", "red"), ("home", "away"), ("white", "black"),
    ("radiant", "dire"), ("team", "opponent"), ("own", "enemy"), ("attacker", "defender"),
}  # fmt: skip
_FEWEST_PAIRS = 3


class DifferenceSettings(Settings):
    """The settings of `differences`. Without `prefixes`, the sides are found from the names."""

    prefixes: tuple[tuple[str, str], ...] = ()


@stored_as("Differences")
@dataclass(frozen=True, eq=False)
class Differences:
    features: tuple[Feature, ...]
    left: Integers
    right: Integers

    def apply(self, frame: Frame) -> Floats:
        return frame.numbers[self.left] - frame.numbers[self.right]

    def trends(self, number: int) -> list[int]:
        return list(map(int, (self.left == number).astype(int) - (self.right == number)))


def _by_prefix(
    names: dict[int, str], prefixes: tuple[tuple[str, str], ...]
) -> list[tuple[int, int]]:
    position = {fold_name(name): j for j, name in names.items()}
    pairs = []
    for left, right in prefixes:
        for name, j in position.items():
            twin = fold_name(right) + name.removeprefix(fold_name(left))
            if name.startswith(fold_name(left)) and twin in position:
                pairs.append((j, position[twin]))
    return pairs


def _unaided(names: dict[int, str], numbers: Floats) -> list[tuple[int, int]]:
    """Pair names that differ in one word.

    Two words are sides if they are known as such, or if they alone tell several pairs of columns
    apart, and those have like ranges.
    """
    alike: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for j, name in names.items():
        parts = words(name)
        for at, word in enumerate(parts):
            alike[(*parts[:at], "*", *parts[at + 1 :])][word] = j
    pairs, guesses = [], []
    for pattern, sides in alike.items():
        known = [(sides[a], sides[b]) for a, b in sorted(_SIDES) if a in sides and b in sides]
        pairs += known
        if not known and len(sides) == 2 and len(pattern) > 1 and pattern[0] == "*":
            (a, left), (b, right) = sorted(sides.items())
            spreads = np.nan_to_num(numbers[[left, right]]).std(axis=1)
            if spreads.max() <= 2 * spreads.min():
                guesses.append(((a, b), (left, right)))
    support = Counter(sides for sides, _ in guesses)
    return pairs + [pair for sides, pair in guesses if support[sides] >= _FEWEST_PAIRS]


def fit_differences(sample: Sample, settings: DifferenceSettings) -> Differences:
    features = sample.schema.numbers
    measured = {
        column.name for column in sample.schema.used if column.kind in ("number", "flag", "time")
    }
    names = {
        j: feature.name
        for j, feature in enumerate(features)
        if feature.name in measured and not names_an_id(feature.name)
        if not {"id", "code"} & set(words(feature.name))
    }
    found = (
        _by_prefix(names, settings.prefixes)
        if settings.prefixes
        else _unaided(names, sample.frame.numbers)
    )
    pairs = sorted(set(found))
    return Differences(
        tuple(Feature(f"{names[a]} - {names[b]}", (names[a], names[b])) for a, b in pairs),
        *np.array(pairs, np.int64).reshape(-1, 2).T.copy(),
    )


DIFFERENCES = Transform("differences", fit_differences, DifferenceSettings)
