"""Shapley values: how much of a row's log odds is due to each of the user's columns.

A column is taken out of a row by giving it a typical row's value. For each typical row, the row's
own values are put in one at a time, in a random order and again in its reverse. That is exact
for interactions of two columns, and always adds up. With few columns every order is taken.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Mask
from ensemble_pipeline.features.profile import TYPICAL
from ensemble_pipeline.features.space import FeatureSet, apply_steps
from ensemble_pipeline.schema.columns import DATE_PARTS, date_parts
from ensemble_pipeline.schema.frame import Frame, Items
from ensemble_pipeline.schema.names import whole_column
from ensemble_pipeline.tokens import no_tokens, one_below_another, starts_of

# Explaining a row scores about so many, unless the table is very wide.
SCORINGS = 1024
_FEWEST_TYPICAL = 4
_MOST_FOR_EVERY_ORDER = 5
_ORDERS_TRIED, _ORDERS_AVOIDED = 200, 15
_CELLS_AT_ONCE = 2**21


def explained_columns(feature_set: FeatureSet) -> list[str]:
    """In the table's order. All that comes from a list is one column."""
    read = {name for feature in feature_set.features for name in feature.columns}
    return list(
        dict.fromkeys(whole_column(name) for name in feature_set.schema.names if name in read)
    )


def _unrelated_orders(count: int, features: int) -> Iterator[Integers]:
    """Of some random orders, each feature takes that which least resembles those of the last few."""
    rng, last = np.random.default_rng(0), np.zeros((0, count))
    for _ in range(features):
        orders = rng.permuted(np.tile(np.arange(count), (_ORDERS_TRIED, 1)), axis=1)
        order = orders[np.argmin(((orders @ last.T) ** 2).sum(axis=1))]
        last = np.vstack([order - order.mean(), last[:_ORDERS_AVOIDED]])
        yield order


def _typical_rows(feature_set: FeatureSet, count: int) -> Frame:
    """Each feature's quantiles, each in an order of its own. None of these is a training row."""
    orders = _unrelated_orders(count, len(feature_set.profiles))
    drawn = [
        profile.typical[(2 * order + 1) * len(profile.typical) // (2 * count)]
        for profile, order in zip(feature_set.profiles, orders, strict=True)
    ]
    split = len(feature_set.numbers)
    numbers = np.array(drawn[:split], np.float64).reshape(-1, count)
    sources = [feature.columns for feature in feature_set.schema.numbers]
    for column in feature_set.schema.used:
        if column.kind == "date":
            days = sources.index((column.name,))
            numbers[days : days + len(DATE_PARTS)] = date_parts(np.round(numbers[days] * 86400))
    return Frame(numbers, np.array(drawn[split:], np.uint64).reshape(-1, count))


def items_at(items: Items, total: int, rows: Integers, kept: Mask) -> Items:
    """The lists of these of the `total` rows, empty where they are not `kept`."""
    starts = starts_of(np.bincount(items.rows, minlength=total))
    sizes = np.diff(starts)[rows] * kept
    places = np.arange(sizes.sum()) + np.repeat(starts[rows] - starts_of(sizes)[:-1], sizes)
    return Items(np.repeat(np.arange(len(rows)), sizes), items.keys[places])


class Explainer:
    """Explains a function from features to logits, at the price of about so many `scorings` a row."""

    def __init__(
        self, feature_set: FeatureSet, logits: Callable[[Frame], Floats], scorings: int = SCORINGS
    ) -> None:
        self._feature_set, self._logits = feature_set, logits
        self.columns = explained_columns(feature_set)
        self._places = {name: place for place, name in enumerate(self.columns)}
        width = len(self.columns)
        per_typical = 2**width if width <= _MOST_FOR_EVERY_ORDER else 2 * width
        count = 2 ** int(math.log2(np.clip(scorings / per_typical, _FEWEST_TYPICAL, TYPICAL)))
        self._typical = _typical_rows(feature_set, count)
        self._plan(count, width)
        # What comes from one list or text has typical values of its own. The rest is derived anew.
        whole = {*feature_set.schema.lists, *feature_set.schema.texts}
        self._following = {
            j
            for j, feature in enumerate(feature_set.features)
            if feature_set.origins[j]
            and (len(feature.columns) != 1 or feature.columns[0] not in whole)
        }
        self._owners = np.array([
            self._places[whole_column(feature.columns[0])] if feature.columns else 0
            for feature in feature_set.features
        ])  # fmt: skip

    def _plan(self, count: int, width: int) -> None:
        """The mixed rows to score: each one's typical row, and the columns that it has of its own.

        `_paths` has, for each order, the mixed row after each step. `_ranks` has each column's step.
        """
        rng = np.random.default_rng(1)
        if width <= _MOST_FOR_EVERY_ORDER:
            ranks = np.array([list(itertools.permutations(range(width)))] * count)
            own = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
            own = np.tile(own, (count, 1, 1))
            paths = (ranks[:, :, None, :] < np.arange(width + 1)[:, None]) @ 2 ** np.arange(width)
        else:
            forward = np.array([rng.permutation(width) for _ in range(count)])
            ranks = np.stack([forward, width - 1 - forward], axis=1)
            own = forward[:, None, :] < np.arange(width + 1)[:, None]
            own = np.concatenate([own, ~own[:, 1:-1]], axis=1)
            back = np.r_[0, 2 * width - 1 : width - 1 : -1]
            paths = np.tile([np.arange(width + 1), back], (count, 1, 1))
        self._own, self._against = own.reshape(-1, width), np.repeat(np.arange(count), own.shape[1])
        self._paths = (paths + own.shape[1] * np.arange(count)[:, None, None]).reshape(
            -1, width + 1
        )
        self._ranks = ranks.reshape(-1, width)

    def _derive_anew(self, mixed: Frame, frame: Frame, rows: Integers, own: Mask) -> None:
        feature_set, schema = self._feature_set, self._feature_set.schema
        names = {feature_set.origins[j] for j in self._following}
        steps = {name: step for name, step in feature_set.steps.items() if name in names}

        def kept(name: str) -> Mask:
            place = self._places.get(whole_column(name))
            return np.zeros(len(rows), bool) if place is None else own[:, place]

        lists = zip(schema.lists, frame.lists, strict=True)
        stored = Frame(
            mixed.numbers[: len(schema.numbers)],
            mixed.keys[: len(schema.categories)],
            tuple(items_at(items, len(frame), rows, kept(name)) for name, items in lists),
            {
                name: np.where(kept(name), np.array(cells, object)[rows], "").tolist()
                for name, cells in frame.texts.items()
            },
        )
        derived = apply_steps(stored, steps)
        made = [j for j, origin in enumerate(feature_set.origins) if not origin or origin in steps]
        for i, (j, values) in enumerate(zip(made, (*derived.numbers, *derived.keys), strict=True)):
            if j in self._following:
                feature_set.values(mixed, j)[:] = values
                mixed.tokens.update({j: derived.tokens[i]} if i in derived.tokens else {})

    def _mixed_logits(
        self, frame: Frame, features: Frame, rows: Integers, mixes: Integers
    ) -> Floats:
        own, against = self._own[mixes], self._against[mixes]
        has = own.T[self._owners]
        split, typical = len(features.numbers), self._typical
        tokens = {
            j: one_below_another([all_own, no_tokens(1)]).take(np.where(has[j], rows, len(frame)))
            for j, all_own in features.tokens.items()
        }
        mixed = Frame(
            np.where(has[:split], features.numbers.take(rows, 1), typical.numbers.take(against, 1)),
            np.where(has[split:], features.keys.take(rows, 1), typical.keys.take(against, 1)),
            tokens=tokens,
        )
        if self._following:
            self._derive_anew(mixed, frame, rows, own)
        return self._logits(mixed)

    @cached_property
    def _at_once(self) -> int:
        return max(1, _CELLS_AT_ONCE // self._feature_set.width)

    def explain(self, frame: Frame) -> tuple[Floats, Floats]:
        """For each row of a schema's frame: the typical rows' mean logit, and each column's effect."""
        features, per_row = self._feature_set.derive(frame), len(self._own)
        bases, effects = np.empty(len(frame)), np.empty((len(frame), len(self.columns)))
        step = max(1, self._at_once // per_row)
        for start in range(0, len(frame), step):
            rows = np.arange(start, min(start + step, len(frame)))
            row, mix = np.divmod(np.arange(len(rows) * per_row), per_row)
            slices = np.array_split(np.arange(len(row)), math.ceil(len(row) / self._at_once))
            logits = [self._mixed_logits(frame, features, rows[row[at]], mix[at]) for at in slices]
            along = np.concatenate(logits).reshape(len(rows), per_row)[:, self._paths]
            bases[rows] = along[:, :, 0].mean(axis=1)
            effects[rows] = np.take_along_axis(np.diff(along), self._ranks[None], 2).mean(axis=1)
        return bases, effects
