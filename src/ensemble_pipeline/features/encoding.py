"""From a frame to the arrays that one sub-model's learner sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field as Bounded

from ensemble_pipeline.arrays import Floats, Integers, Keys, compiled
from ensemble_pipeline.features.fields import Field, Fields, make_fields, name_keys
from ensemble_pipeline.features.learned import InnerRule, Learned, Picked, Rule
from ensemble_pipeline.features.profile import MOST_BINS
from ensemble_pipeline.features.scaling import scale_one, scaling_of
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import InnerTargets, Targets
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.names import require_column
from ensemble_pipeline.stored import Settings, stored_as
from ensemble_pipeline.tokens import Tokens, side_by_side

_MOST_ONE_HOT = 32
# A value gets a one-hot input only if it is this common.
_ONE_HOT_ROWS = 5
_ONE_HOT_SHARE = 0.004
# With so few distinct values, bins add nothing to a plain number, nor targets to another encoding.
_TOO_FEW_TO_BIN = 3
_TOO_FEW_FOR_TARGETS = 4
_COUNTED_FROM = 16
_BLOCK_ROWS = 128

# The kinds of learned feature.
Kind = Literal["arithmetic", "combinations", "text"]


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
    arithmetic: bool = False
    combinations: bool = False
    text: Literal["tokens", "score"] = "score"
    monotone: bool = True

    @property
    def hashes(self) -> bool:
        return "hashed" in self.categories or "binned" in self.numbers


@dataclass(frozen=True)
class Inner:
    """What encodes training rows, in place of the `targets` and `rules` that have seen their labels."""

    targets: InnerTargets | None
    rules: dict[Rule, InnerRule | None]


@stored_as("FoldFeatures")
@dataclass(frozen=True)
class FoldFeatures:
    """All that is learned from a fold's training labels before any sub-model is fitted."""

    codes: tuple[Field, ...] = ()
    pairs: tuple[Field, ...] = ()
    subsets: dict[str, tuple[int, ...]] = field(default_factory=dict)
    targets: InnerTargets | None = None
    learned: dict[Kind, tuple[Learned, ...]] = field(default_factory=dict)

    @property
    def inner(self) -> Inner:
        rules = {own.rule: own.inner for kind in self.learned.values() for own in kind}
        return Inner(self.targets, rules)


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
                out[row, j] = scale_one(numbers[feature, row], low, high, centre, scale, empty)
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
    `hot_keys` of the categories `hot`, the `picks` among the `targets`' values, and the `learned`
    ones. `hashed` gives the slots, and `token_salts` names the features that give the tokens. With
    `name_slots`, plain numbers and slots are folded into one dense vector, by the click paper's
    Algorithm 1. `directions` has that of each plain feature, if any is monotone.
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
    learned: tuple[Picked, ...] = ()
    directions: tuple[int, ...] = ()

    @property
    def monotone(self) -> tuple[int, ...]:
        """The direction of each of the numbers, as far as the last that may have one."""
        if self.name_slots is None or not self.directions:
            return self.directions
        folded = np.zeros(self.buckets, np.int64)
        folded[self.name_slots] = self.directions
        return tuple(folded.tolist())

    def _tokens(self, frame: Frame) -> Tokens:
        hashed = []
        for feature, salt in self.token_salts.items():
            own = frame.tokens[feature]
            salted = own.codes ^ np.uint32(salt >> 32)
            hashed.append(own.with_codes(salted % np.uint32(self.buckets)))
        return side_by_side(hashed)

    def _inputs(self, frame: Frame, encoded: Floats, learned: list[Floats]) -> Inputs:
        dense = _dense(
            frame.numbers, frame.keys, self.plain, self.scaling, self.gaps,
            self.hot, self.hot_keys, encoded, self.picks,
        )  # fmt: skip
        if learned:
            dense = np.ascontiguousarray(np.hstack([dense, *learned]))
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
        encoded = self.targets.encode(frame) if self.targets else _NO_TARGETS
        return self._inputs(frame, encoded, [own.encode(frame) for own in self.learned])

    def encode_training(self, rows: Rows, inner: Inner) -> Inputs:
        """No row meets its own label."""
        encoded = inner.targets.encode(rows) if self.targets and inner.targets else _NO_TARGETS
        learned = [own.encode_training(rows, inner.rules.get(own.rule)) for own in self.learned]
        return self._inputs(rows.frame, encoded, learned)


def standardise(feature_set: FeatureSet, frame: Frame) -> Floats:
    plain = _indices(range(len(feature_set.numbers)))
    return Encoder((), plain, scaling_of(feature_set.numbers, scaled=True)).encode(frame).numbers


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
        if j not in feature_set.directions or (encoding.monotone and feature_set.directions[j])
        if encoding.columns in ("all", "numbers" if feature_set.is_number(j) else "categories")
    ]


def choose_tokens(feature_set: FeatureSet, encoding: Encoding) -> list[int]:
    """The features whose tokens a sub-model may take. A subset judges only their counts."""
    if encoding.columns != "all":
        return []
    return [
        j
        for j in feature_set.token_counts
        if feature_set.origins[j] not in encoding.without and j not in feature_set.directions
    ]


def choose_fields(
    feature_set: FeatureSet, encoding: Encoding, fold: FoldFeatures, features: list[int]
) -> list[Field]:
    found = (
        *(fold.codes if encoding.codes else ()),
        *(fold.pairs if encoding.pairs == "auto" else ()),
    )
    allowed = set(features)
    fields = [
        *((j,) for j in features if not feature_set.is_number(j)),
        *(field for field in found if allowed.issuperset(field)),
        *listed_pairs(feature_set, encoding),
    ]
    return [field for field in fields if feature_set.directions.keys().isdisjoint(field)]


def _plain_and_binned(
    feature_set: FeatureSet, encoding: Encoding, features: list[int]
) -> tuple[list[int], list[int]]:
    """A monotone number is always plain, since bins have no order."""
    numbers = [j for j in features if feature_set.is_number(j)]
    if "binned" not in encoding.numbers:
        return numbers if encoding.numbers else [], []
    binned = [j for j in numbers if j not in feature_set.directions]
    if "plain" in encoding.numbers:
        return numbers, [j for j in binned if feature_set.numbers[j].distinct > _TOO_FEW_TO_BIN]
    return [j for j in numbers if j in feature_set.directions], binned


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


def learned_kinds(feature_set: FeatureSet, encoding: Encoding) -> list[Kind]:
    wanted: dict[Kind, bool] = {
        "arithmetic": encoding.arithmetic,
        "combinations": encoding.combinations,
        "text": encoding.text == "score" and bool(choose_tokens(feature_set, encoding)),
    }
    return [kind for kind, is_wanted in wanted.items() if is_wanted]


def _learned(
    feature_set: FeatureSet,
    encoding: Encoding,
    fold: FoldFeatures,
    features: list[int],
    *,
    scaled: bool,
) -> tuple[Picked, ...]:
    """The learned features that read only what the sub-model may read."""
    picked = []
    for kind in learned_kinds(feature_set, encoding):
        allowed = set(choose_tokens(feature_set, encoding) if kind == "text" else features)
        allowed -= feature_set.directions.keys()
        picked += [own.picked(allowed, scaled=scaled) for own in fold.learned.get(kind, ())]
    return tuple(filter(None, picked))


def _salts(feature_set: FeatureSet, features: list[int]) -> Keys:
    return name_keys([feature_set.features[j].name for j in features])


def make_encoder(
    feature_set: FeatureSet,
    encoding: Encoding,
    fold: FoldFeatures,
    *,
    scaled: bool,
    sparse: bool,
) -> Encoder:
    """The encoder of one sub-model on one fold. The flags are its learner's."""
    features = choose_features(feature_set, encoding, fold)
    fields = choose_fields(feature_set, encoding, fold, features)
    plain, binned = _plain_and_binned(feature_set, encoding, features)
    hot, hot_keys = _one_hot(feature_set, encoding, features)
    picks = _target_picks(feature_set, encoding, fold, fields)
    tokens = choose_tokens(feature_set, encoding) if encoding.text == "tokens" else []
    hashed_fields = fields if "hashed" in encoding.categories else []
    hashed, buckets, name_slots = None, encoding.buckets or 0, None
    if hashed_fields or binned:
        hashed = make_fields(
            feature_set, hashed_fields, binned, encoding.bins, named=encoding.hash_names
        )
        if not sparse:
            name_slots = (_salts(feature_set, plain) % np.uint64(buckets)).astype(np.int64)
    directions = tuple(feature_set.directions.get(j, 0) for j in plain)
    return Encoder(
        features=tuple(features),
        plain=_indices(plain),
        scaling=scaling_of((feature_set.numbers[j] for j in plain), scaled=scaled),
        gaps=_indices([j for j in plain if scaled and feature_set.numbers[j].shares[-1] > 0]),
        hot=hot,
        hot_keys=hot_keys,
        targets=fold.targets.outer if fold.targets and picks else None,
        picks=_indices(picks),
        hashed=hashed,
        buckets=buckets if hashed or tokens else 0,
        name_slots=name_slots,
        token_salts=dict(zip(tokens, _salts(feature_set, tokens).tolist(), strict=True)),
        learned=_learned(feature_set, encoding, fold, features, scaled=scaled),
        directions=directions if any(directions) else (),
    )
