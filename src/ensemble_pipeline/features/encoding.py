"""From a frame to the arrays that one sub-model's learner sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field as Bounded

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled
from ensemble_pipeline.features.fields import Field, Fields, make_fields, name_keys
from ensemble_pipeline.features.profile import LARGEST, MOST_BINS
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import InnerTargets, Targets
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.names import require_column
from ensemble_pipeline.stored import Settings, stored_as

_MOST_ONE_HOT = 32
_COUNTED_FROM = 16


@stored_as("Encoding")
class Encoding(Settings):
    """The `features` of a sub-model. docs/recipes.md explains each."""

    columns: Literal["all", "numbers", "categories"] = "all"
    subset: str | None = None
    without: tuple[str, ...] = ()
    numbers: tuple[Literal["plain", "binned"], ...] = ("plain",)
    categories: tuple[Literal["onehot", "target", "hashed"], ...] = ("onehot", "target")
    codes: bool = False
    pairs: Literal["auto"] | tuple[tuple[str, str], ...] = ()
    bins: int = Bounded(32, ge=2, le=MOST_BINS)
    buckets: int | None = Bounded(None, ge=2, le=2**28)
    hash_names: bool = True


@stored_as("FoldFeatures")
@dataclass(frozen=True)
class FoldFeatures:
    """All that is learned from a fold's training labels before any sub-model is fitted."""

    codes: tuple[Field, ...] = ()
    pairs: tuple[Field, ...] = ()
    subsets: dict[str, tuple[int, ...]] = field(default_factory=dict)
    targets: InnerTargets | None = None


@compiled
def _dense(
    numbers: Floats, keys: Keys, plain: Integers, scaling: Floats, gaps: Integers,
    hot: Integers, hot_keys: Keys, encoded: Floats, picks: Integers,
) -> Floats:  # fmt: skip
    rows = numbers.shape[1]
    out = np.empty((rows, len(plain) + len(gaps) + len(hot) + len(picks)), np.float32)
    for start in range(0, rows, 128):  # Blocks keep the transposition within the cache.
        block, j = range(start, min(start + 128, rows)), 0
        for i, feature in enumerate(plain):
            low, high, centre, scale, empty = scaling[i]
            for row in block:
                value = numbers[feature, row]
                out[row, j] = (
                    empty if np.isnan(value) else (min(max(value, low), high) - centre) / scale
                )
            j += 1
        for feature in gaps:
            for row in block:
                out[row, j] = np.isnan(numbers[feature, row])
            j += 1
        for i, feature in enumerate(hot):
            for row in block:
                out[row, j] = keys[feature, row] == hot_keys[i]
            j += 1
        for pick in picks:
            for row in block:
                out[row, j] = encoded[pick // 2, row, pick % 2]
            j += 1
    return out


def _indices(values: Sequence[int] = ()) -> Integers:
    return np.array(values, np.int64)


_NO_TARGETS = np.zeros((0, 0, 2), np.float32)


@stored_as("Encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """`name_slots`, if set, folds numbers and slots into one dense vector, by Algorithm 1."""

    features: tuple[int, ...]
    plain: Integers
    scaling: Floats
    gaps: Integers = field(default_factory=_indices)
    hot: Integers = field(default_factory=_indices)
    hot_keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    targets: Targets | None = None
    picks: Integers = field(default_factory=_indices)
    hashed: Fields | None = None
    buckets: int = 0
    name_slots: Integers | None = None

    def _inputs(self, frame: Frame, encoded: Floats) -> Inputs:
        dense = _dense(
            frame.numbers, frame.keys, self.plain, self.scaling, self.gaps,
            self.hot, self.hot_keys, encoded, self.picks,
        )  # fmt: skip
        no_slots = np.empty((len(dense), 0), np.int32)
        if self.hashed is None:
            return Inputs(dense, no_slots)
        slots = self.hashed.slots(frame, self.buckets)
        if self.name_slots is None:
            return Inputs(dense, slots)
        vector = np.zeros((len(dense), self.buckets), np.float32)
        np.add.at(vector, (np.arange(len(dense))[:, None], slots), 1)
        vector[:, self.name_slots] = dense[:, : len(self.plain)]
        return Inputs(np.hstack([vector, dense[:, len(self.plain) :]]), no_slots)

    def encode(self, frame: Frame) -> Inputs:
        return self._inputs(frame, self.targets.encode(frame) if self.targets else _NO_TARGETS)

    def encode_training(self, rows: Rows, inner: InnerTargets | None) -> Inputs:
        return self._inputs(
            rows.frame, inner.encode(rows) if self.targets and inner else _NO_TARGETS
        )


def _scaling(feature_set: FeatureSet, plain: Sequence[int], scaled: bool) -> Floats:
    """For each number: the bounds, the centre, the scale, and what stands for an empty cell."""
    profiles = (feature_set.numbers[j] for j in plain)
    raw = (-LARGEST, LARGEST, 0, 1, np.nan)
    rows = [(p.low, p.high, p.centre, p.scale, 0) if scaled else raw for p in profiles]
    return np.array(rows, np.float64).reshape(-1, 5)


def standardise(feature_set: FeatureSet, frame: Frame) -> Floats:
    plain = list(range(len(feature_set.numbers)))
    return (
        Encoder((), _indices(plain), _scaling(feature_set, plain, scaled=True))
        .encode(frame)
        .numbers
    )


def listed_pairs(feature_set: FeatureSet, encoding: Encoding) -> list[Field]:
    names = [feature.name for feature in feature_set.features]
    pairs = () if encoding.pairs == "auto" else encoding.pairs
    return [
        tuple(sorted(names.index(require_column(n, names, "pairs")) for n in pair))
        for pair in pairs
    ]


def choose_features(feature_set: FeatureSet, encoding: Encoding, fold: FoldFeatures) -> list[int]:
    among = (
        fold.subsets[encoding.subset]
        if encoding.subset in fold.subsets
        else range(len(feature_set.features))
    )
    return [
        j
        for j in among
        if feature_set.origins[j] not in encoding.without
        if encoding.columns in ("all", "numbers" if feature_set.is_number(j) else "categories")
    ]


def choose_fields(
    feature_set: FeatureSet, encoding: Encoding, fold: FoldFeatures, features: list[int]
) -> list[Field]:
    found = (
        *(fold.codes if encoding.codes else ()),
        *(fold.pairs if encoding.pairs == "auto" else ()),
    )
    allowed = set(features)
    return [
        *((j,) for j in features if not feature_set.is_number(j)),
        *(field for field in found if allowed.issuperset(field)),
        *listed_pairs(feature_set, encoding),
    ]


def make_encoder(
    feature_set: FeatureSet, encoding: Encoding, fold: FoldFeatures, *, scaled: bool, sparse: bool
) -> Encoder:
    """`scaled` and `sparse` say whether the learner wants standardised numbers, and takes slots."""
    features = choose_features(feature_set, encoding, fold)
    numbers = [j for j in features if feature_set.is_number(j)]
    fields = choose_fields(feature_set, encoding, fold, features)
    binned = [j for j in numbers if "binned" in encoding.numbers]
    if plain := numbers if "plain" in encoding.numbers else []:
        binned = [j for j in binned if feature_set.numbers[j].distinct > 3]
    hot = [
        (j - len(feature_set.numbers), key)
        for j in features
        if "onehot" in encoding.categories and not feature_set.is_number(j)
        for profile in [feature_set.categories[j - len(feature_set.numbers)]]
        for key, share in [
            *zip(profile.keys[:_MOST_ONE_HOT], profile.shares, strict=False),
            (EMPTY, profile.shares[-1]),
        ]
        if share * feature_set.sampled_rows >= 5 and share >= 0.004
    ]
    picks = []
    if fold.targets and "target" in encoding.categories:
        counted = [tuple(part[part >= 0]) for part in fold.targets.outer.fields.parts]
        for own in fields:
            distinct = np.prod([feature_set.profiles[j].distinct for j in own], dtype=float)
            plainly_known = len(encoding.categories) > 1 and len(own) == 1 and distinct <= 4
            if not plainly_known:
                picks += [2 * counted.index(own) + k for k in range(1 + (distinct > _COUNTED_FROM))]
    hashed_fields = fields if "hashed" in encoding.categories else []
    hashed, buckets, name_slots = None, encoding.buckets or 0, None
    if hashed_fields or binned:
        hashed = make_fields(
            feature_set, hashed_fields, binned, encoding.bins, named=encoding.hash_names
        )
        if not sparse:
            keys = name_keys([feature_set.features[j].name for j in plain])
            name_slots = (keys % np.uint64(buckets)).astype(np.int64)
    return Encoder(
        features=tuple(features),
        plain=_indices(plain),
        scaling=_scaling(feature_set, plain, scaled),
        gaps=_indices([j for j in plain if scaled and feature_set.numbers[j].shares[-1] > 0]),
        hot=_indices([j for j, _ in hot]),
        hot_keys=np.array([key for _, key in hot], np.uint64),
        targets=fold.targets.outer if fold.targets and picks else None,
        picks=_indices(picks),
        hashed=hashed,
        buckets=buckets if hashed else 0,
        name_slots=name_slots,
    )
