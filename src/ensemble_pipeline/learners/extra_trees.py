"""Extremely randomised trees (Geurts, Ernst and Wehenkel): each split is the best of a few random ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.inputs import Batch, Inputs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner
from ensemble_pipeline.learners.forest import Forest, merge_forests
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.stored import Settings, stored_as

_MOST_EDGES = 254
_EDGE_ROWS = 20_000
# Each tree draws its own rows. This bounds the size of the model.
_MOST_ROWS_OF_A_TREE = 8000
# A node's rate is pulled toward its parent's as if by so many rows.
_PULL = 1.0
# Fewer trees give probabilities near 0 and 1, so these are grown whatever the time.
_FEWEST_TREES = 8
_LEAST_RATE = 1e-4


class ExtraTreeSettings(Settings):
    """The settings of `extra_trees`. Each split tries the `column_share` of the inputs."""

    trees: int = Field(64, ge=1)
    depth: int = Field(24, ge=1, le=64)
    leaf_rows: int = Field(2, ge=2)
    column_share: float = Field(0.15, gt=0, le=1)


@stored_as("ExtraTrees")
@dataclass(frozen=True, eq=False)
class ExtraTrees:
    """A forest whose leaves add up to a probability."""

    forest: Forest

    def predict(self, inputs: Inputs) -> Floats:
        rate = np.clip(self.forest.predict(inputs), _LEAST_RATE, 1 - _LEAST_RATE)
        return np.log(rate / (1 - rate))


def _binned(numbers: Floats) -> tuple[Integers, Floats]:
    """Each input's bins, where 0 is empty, and the least value of each bin."""
    bins = np.empty(numbers.shape[::-1], np.uint8)
    floors = np.full((numbers.shape[1], _MOST_EDGES + 2), -np.finfo(np.float32).max, np.float32)
    for j, values in enumerate(numbers.T):
        known = np.sort(values[evenly(len(values), _EDGE_ROWS)])
        known = known[~np.isnan(known)]
        levels = np.unique(known)
        if len(levels) > _MOST_EDGES + 1:
            levels = np.unique(known[evenly(len(known), _MOST_EDGES + 1)])
        edges = levels[:-1] / 2 + levels[1:] / 2
        floors[j, 2 : 2 + len(edges)] = edges
        bins[j] = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values, "right"))
    return bins, floors


@compiled
def _best_split(
    bins: Integers, rows: Integers, positive: Floats, weight: Floats, tries: int, leaf_rows: int,
    order: Integers, rng: np.random.Generator,
) -> tuple[int, int]:  # fmt: skip
    """An input, and the first bin that goes right. The input is -1 if no split is possible."""
    positives, total = positive.sum(), weight.sum()
    best, most, own = (-1, 0), 0.0, np.empty(len(rows), np.uint8)
    for drawn in range(len(order)):
        if drawn >= tries and best[0] >= 0:
            break
        other = drawn + int(rng.random() * (len(order) - drawn))
        order[drawn], order[other] = order[other], order[drawn]
        column = bins[order[drawn]]
        low, high = np.uint8(255), np.uint8(0)
        for i in range(len(rows)):
            own[i] = column[rows[i]]
            low, high = min(low, own[i]), max(high, own[i])
        if low == high:
            continue
        cut = np.uint8(low + 1 + int(rng.random() * (high - low)))
        count, left_positives, left = 0, np.float32(0), np.float32(0)
        for i in range(len(rows)):
            goes_left = own[i] < cut
            count += goes_left
            left_positives += positive[i] * goes_left
            left += weight[i] * goes_left
        if min(count, len(rows) - count) >= leaf_rows and 0 < left < total:
            gain = (left_positives - left * positives / total) ** 2 / (left * (total - left))
            if gain > most:
                best, most = (order[drawn], int(cut)), gain
    return best


@compiled
def _grow(
    bins: Integers, floors: Floats, rows: Integers, label: Floats, weight: Floats,
    tries: int, most_depth: int, leaf_rows: int, rng: np.random.Generator,
) -> tuple[Integers, Floats, int]:  # fmt: skip
    """One tree's nodes and their rates, laid out as in `Forest`, and its depth."""
    size = 2 * len(rows) // leaf_rows + 1
    nodes, rates = np.zeros((size, 3), np.int32), np.empty(size, np.float32)
    # For each node: where its rows start and stop, its depth, and its parent.
    spans = np.zeros((size, 4), np.int64)
    spans[0, 1], rates[0] = len(rows), 0.5
    order, node, count = np.arange(len(bins)), 0, 1
    while node < count:
        start, stop, depth, parent = spans[node]
        own = rows[start:stop]
        weights = weight[own]
        positive = weights * label[own]
        rates[node] = (positive.sum() + _PULL * rates[parent]) / (weights.sum() + _PULL)
        column, cut = -1, 0
        if depth < most_depth and len(own) >= 2 * leaf_rows and 0 < positive.sum() < weights.sum():
            column, cut = _best_split(bins, own, positive, weights, tries, leaf_rows, order, rng)
        if column < 0:
            nodes[node, 1], nodes[node, 2] = np.float32(np.nan).view(np.int32), node
        else:
            nodes[node, 0], nodes[node, 2] = 2 * column, count
            nodes[node, 1] = np.float32(floors[column, cut]).view(np.int32)
            goes_left = bins[column][own] < cut
            middle = start + goes_left.sum()
            own[:] = np.concatenate((own[goes_left], own[~goes_left]))
            spans[count] = start, middle, depth + 1, node
            spans[count + 1] = middle, stop, depth + 1, node
            count += 2
        node += 1
    return nodes[:count], rates[:count], spans[count - 1, 2]


def fit_extra_trees(batches: Iterable[Batch], job: Job, settings: ExtraTreeSettings) -> Fitted:
    """In an update, new trees take the place of the oldest, in the share by which old rows fade."""
    batch, rng = join_batches(batches), np.random.default_rng(job.seed)
    bins, floors = _binned(batch.inputs.numbers)
    tries = max(1, round(settings.column_share * len(bins)))
    old = job.start.forest if isinstance(job.start, ExtraTrees) else None
    wanted = settings.trees
    if old:  # Rounded at random, so that many small updates renew as much as one large one.
        wanted = int((1 - job.fade) * len(old.trees) + rng.random())
    trees: list[Forest] = []
    while len(trees) < wanted and not (len(trees) >= _FEWEST_TREES and job.out_of_time):
        drawn = rng.choice(len(batch), min(len(batch), _MOST_ROWS_OF_A_TREE), replace=False)
        nodes, rates, depth = _grow(
            bins, floors, np.sort(drawn).astype(np.uint32), batch.label, batch.weight,
            tries, settings.depth, settings.leaf_rows, rng,
        )  # fmt: skip
        trees.append(Forest(0, nodes, np.array([[0, depth]]), rates))
    kept = [old.some_trees(len(trees), len(old.trees))] if old else []
    weights = [1.0] * len(kept) + [1 / len(old.trees if old else trees)] * len(trees)
    return Fitted(ExtraTrees(merge_forests(kept + trees, weights)))


def _seconds(settings: ExtraTreeSettings, rows: int, width: int) -> float:
    per_row = 4e-7 + 2e-8 * width * settings.column_share
    return 0.05 + 3e-8 * rows * width + settings.trees * min(rows, _MOST_ROWS_OF_A_TREE) * per_row


EXTRA_TREES = Learner(
    name="extra_trees",
    fit=fit_extra_trees,
    settings=ExtraTreeSettings,
    scaled=False,
    stops_early=lambda _: False,
    seconds=_seconds,
    takes_offset=False,
    takes_start=True,
)
