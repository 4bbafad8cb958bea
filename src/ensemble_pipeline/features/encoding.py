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
from ensemble_pipeline.inputs import NO_TOKEN, Inputs
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.names import require_column
from ensemble_pipeline.stored import Settings, stored_as

_MOST_ONE_HOT = 32
# A value gets a one-hot input only if it is this common.
_ONE_HOT_ROWS = 5
_ONE_HOT_SHARE = 0.004
# With so few distinct values, bins add nothing to a plain number, nor targets to another encoding.
_TOO_FEW_TO_BIN = 3
_TOO_FEW_FOR_TARGETS = 4
_COUNTED_FROM = 16
_BLOCK_ROWS = 128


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

    @property
    def hashes(self) -> bool:
        return "hashed" in self.categories or "binned" in self.numbers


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
    for start in range(0, rows, _BLOCK_ROWS):  # Blocks keep the transposition within the cache.
        block, j = range(start, min(start + _BLOCK_ROWS, rows)), 0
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
    """Turns a frame of all features into one sub-model's inputs.

    The numbers are, in order: the `plain` features, flags for the `gaps` in them, flags for the
    `hot_keys` of the categories `hot`, and the `picks` among the `targets`' values. `hashed` gives
    the slots, and `token_salts` names the features that give the tokens. With `name_slots`, plain
    numbers and slots are folded into one dense vector, by the click paper's Algorithm 1.
    """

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
    token_salts: dict[int, int] = field(default_factory=dict)

    def _tokens(self, frame: Frame) -> Integers:
        blocks = []
        for feature, salt in self.token_salts.items():
            keys = frame.tokens[feature]
            slots = ((keys ^ np.uint64(salt)) % np.uint64(self.buckets)).astype(np.int32)
            blocks.append(np.where(keys == EMPTY, NO_TOKEN, slots))
        return np.hstack(blocks)

    def _inputs(self, frame: Frame, encoded: Floats) -> Inputs:
        dense = _dense(
            frame.numbers, frame.keys, self.plain, self.scaling, self.gaps,
            self.hot, self.hot_keys, encoded, self.picks,
        )  # fmt: skip
        tokens = self._tokens(frame) if self.token_salts else None
        no_slots = np.empty((len(dense), 0), np.int32)
        if self.hashed is None:
            return Inputs(dense, no_slots, tokens)
        slots = self.hashed.slots(frame, self.buckets)
        if self.name_slots is None:
            return Inputs(dense, slots, tokens)
        vector = np.zeros((len(dense), self.buckets), np.float32)
        np.add.at(vector, (np.arange(len(dense))[:, None], slots), 1)
        vector[:, self.name_slots] = dense[:, : len(self.plain)]
        return Inputs(np.hstack([vector, dense[:, len(self.plain) :]]), no_slots, tokens)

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
    if encoding.pairs == "auto":
        return []
    names = [feature.name for feature in feature_set.features]
    return [
        tuple(sorted(names.index(require_column(name, names, "pairs")) for name in pair))
        for pair in encoding.pairs
    ]


def choose_features(feature_set: FeatureSet, encoding: Encoding, fold: FoldFeatures) -> list[int]:
    among = fold.subsets.get(encoding.subset or "", range(len(feature_set.features)))
    return [
        j
        for j in among
        if feature_set.origins[j] not in encoding.without
        if encoding.columns in ("all", "numbers" if feature_set.is_number(j) else "categories")
    ]


def choose_tokens(feature_set: FeatureSet, encoding: Encoding) -> list[int]:
    """The features whose tokens a sub-model may take. A subset judges only their counts."""
    if encoding.columns != "all":
        return []
    return [j for j in feature_set.token_widths if feature_set.origins[j] not in encoding.without]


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


def _plain_and_binned(
    feature_set: FeatureSet, encoding: Encoding, features: list[int]
) -> tuple[list[int], list[int]]:
    numbers = [j for j in features if feature_set.is_number(j)]
    plain = numbers if "plain" in encoding.numbers else []
    binned = numbers if "binned" in encoding.numbers else []
    if plain:
        binned = [j for j in binned if feature_set.numbers[j].distinct > _TOO_FEW_TO_BIN]
    return plain, binned


def _one_hot(
    feature_set: FeatureSet, encoding: Encoding, features: list[int]
) -> tuple[Integers, Keys]:
    """For each one-hot input, its row among a frame's keys, and the key that it flags."""
    rows, keys = [], []
    for j in features:
        if "onehot" not in encoding.categories or feature_set.is_number(j):
            continue
        row = j - len(feature_set.numbers)
        profile = feature_set.categories[row]
        commonest = zip(profile.keys[:_MOST_ONE_HOT], profile.shares, strict=False)
        for key, share in [*commonest, (EMPTY, profile.shares[-1])]:
            if share * feature_set.sampled_rows >= _ONE_HOT_ROWS and share >= _ONE_HOT_SHARE:
                rows.append(row)
                keys.append(key)
    return _indices(rows), np.array(keys, np.uint64)


def _target_picks(
    feature_set: FeatureSet, encoding: Encoding, fold: FoldFeatures, fields: list[Field]
) -> list[int]:
    """Positions among the fold's target encodings, which are a log odds and a count for each field."""
    if not fold.targets or "target" not in encoding.categories:
        return []
    counted = [tuple(part[part >= 0]) for part in fold.targets.outer.fields.parts]
    picks = []
    for own in fields:
        distinct = np.prod([feature_set.profiles[j].distinct for j in own], dtype=float)
        if len(encoding.categories) > 1 and len(own) == 1 and distinct <= _TOO_FEW_FOR_TARGETS:
            continue
        log_odds = 2 * counted.index(own)
        picks.append(log_odds)
        if distinct > _COUNTED_FROM:
            picks.append(log_odds + 1)
    return picks


def _salts(feature_set: FeatureSet, features: list[int]) -> Keys:
    return name_keys([feature_set.features[j].name for j in features])


def make_encoder(
    feature_set: FeatureSet,
    encoding: Encoding,
    fold: FoldFeatures,
    *,
    scaled: bool,
    sparse: bool,
    takes_tokens: bool = False,
) -> Encoder:
    """The encoder of one sub-model on one fold. The flags are its learner's."""
    features = choose_features(feature_set, encoding, fold)
    fields = choose_fields(feature_set, encoding, fold, features)
    plain, binned = _plain_and_binned(feature_set, encoding, features)
    hot, hot_keys = _one_hot(feature_set, encoding, features)
    picks = _target_picks(feature_set, encoding, fold, fields)
    tokens = choose_tokens(feature_set, encoding) if takes_tokens else []
    hashed_fields = fields if "hashed" in encoding.categories else []
    hashed, buckets, name_slots = None, encoding.buckets or 0, None
    if hashed_fields or binned:
        hashed = make_fields(
            feature_set, hashed_fields, binned, encoding.bins, named=encoding.hash_names
        )
        if not sparse:
            name_slots = (_salts(feature_set, plain) % np.uint64(buckets)).astype(np.int64)
    return Encoder(
        features=tuple(features),
        plain=_indices(plain),
        scaling=_scaling(feature_set, plain, scaled),
        gaps=_indices([j for j in plain if scaled and feature_set.numbers[j].shares[-1] > 0]),
        hot=hot,
        hot_keys=hot_keys,
        targets=fold.targets.outer if fold.targets and picks else None,
        picks=_indices(picks),
        hashed=hashed,
        buckets=buckets if hashed or tokens else 0,
        name_slots=name_slots,
        token_salts=dict(zip(tokens, _salts(feature_set, tokens).tolist(), strict=True)),
    )
