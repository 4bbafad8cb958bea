"""Boosted trees as flat arrays, so that bags merge and scoring needs no XGBoost."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled, compiled_in_place
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.stored import stored_as

_BLOCK = 256
_U = np.uint32
# A sweep tests about so many rows in the time in which a walk takes one row down a level.
_SWEPT_PER_STEP = 12
_FEWEST_ROWS_TO_SWEEP = 64


@compiled_in_place
def _without_gaps(numbers: Floats, block: Floats) -> None:
    """Write each number twice, an empty one as -inf and as +inf, so that a node only compares."""
    for j in range(numbers.shape[1]):
        for row in range(len(numbers)):
            value = numbers[row, j]
            block[2 * j, row] = -np.inf if np.isnan(value) else value
            block[2 * j + 1, row] = np.inf if np.isnan(value) else value


@compiled_in_place
def _walk(block: Floats, nodes: Integers, thresholds: Floats, depth: int, at: Integers) -> None:
    """Take all the rows down a tree level by level, with no branch to mispredict."""
    for _ in range(depth):
        for row in range(len(at)):
            node = _U(at[row])
            at[row] = nodes[node, 2] + (block[_U(nodes[node, 0]), row] >= thresholds[node, 1])


@compiled_in_place
def _sweep(block: Floats, nodes: Integers, thresholds: Floats, end: int, at: Integers) -> None:
    """Test all the rows at every node. That is more work, but the processor does many rows at once."""
    for node in range(at[0], end):
        own, left, threshold = np.int32(node), nodes[node, 2], thresholds[node, 1]
        if left == own:
            continue
        values, right = block[nodes[node, 0]], np.int32(left + 1)
        for row in range(len(at)):
            child = right if values[row] >= threshold else left
            at[row] = child if at[row] == own else at[row]


@compiled
def _score(
    numbers: Floats, nodes: Integers, trees: Integers, values: Floats, leaves: Integers
) -> Floats:
    """Sum the leaves' values, and note the leaves if there is room for them."""
    thresholds, sums = nodes.view(np.float32), np.zeros(len(numbers))
    block = np.empty((2 * max(numbers.shape[1], 1), min(_BLOCK, len(numbers))), np.float32)
    for start in range(0, len(numbers), _BLOCK):
        own = sums[start : start + _BLOCK]
        at = np.empty(len(own), np.int32)
        _without_gaps(numbers[start : start + _BLOCK], block)
        for tree in range(len(trees)):
            root, depth = trees[tree, 0], trees[tree, 1]
            end = trees[tree + 1, 0] if tree + 1 < len(trees) else len(nodes)
            at[:] = root
            if len(at) >= _FEWEST_ROWS_TO_SWEEP and (end - root) // 2 <= _SWEPT_PER_STEP * depth:
                _sweep(block, nodes, thresholds, end, at)
            else:
                _walk(block, nodes, thresholds, depth, at)
            for row in range(len(at)):
                own[row] += values[_U(at[row])]
            if len(leaves):
                leaves[start : start + len(at), tree] = at
    return sums


_NO_LEAVES = np.zeros((0, 0), np.int32)


@stored_as("Forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves' values add up to the logit.

    A node is (2 * feature + whether empty goes right, the threshold's bits, the left child).

    The right child follows the left. A leaf is its own left child, with NaN as its threshold.
    A tree is (its root, its depth). Its nodes lie together, each after its parent.

    Updates have `added` the last so many trees. If the leaves were weighed by a regression,
    `certainty` is that of each node's value, as in `Linear`.
    """

    intercept: float
    nodes: Integers
    trees: Integers
    values: Floats
    added: int = 0
    certainty: Floats | None = None

    def predict(self, inputs: Inputs) -> Floats:
        return (
            _score(inputs.numbers, self.nodes, self.trees, self.values, _NO_LEAVES) + self.intercept
        )

    def leaves(self, inputs: Inputs) -> Integers:
        """The node at which each row ends, in each tree."""
        leaves = np.empty((len(inputs), len(self.trees)), np.int32)
        _score(inputs.numbers, self.nodes, self.trees, self.values, leaves)
        return leaves

    def some_trees(self, start: int, stop: int) -> "Forest":
        """Without the intercept."""
        first, last = np.append(self.trees[:, 0], len(self.nodes))[[start, stop]]
        nodes, trees = self.nodes[first:last].copy(), self.trees[start:stop].copy()
        nodes[:, 2] -= first
        trees[:, 0] -= first
        return Forest(0, nodes, trees, self.values[first:last])


def merge_forests(forests: Sequence[Forest], weights: Sequence[float]) -> Forest:
    intercept, nodes, trees, values, start = 0.0, [], [], [], 0
    for forest, weight in zip(forests, weights, strict=True):
        intercept += forest.intercept * weight
        nodes.append(forest.nodes + np.array([0, 0, start]))
        trees.append(forest.trees + np.array([start, 0]))
        values.append(forest.values * np.float32(weight))
        start += len(forest.nodes)
    certainties = [forest.certainty for forest in forests if forest.certainty is not None]
    return Forest(
        float(intercept),
        np.vstack(nodes).astype(np.int32),
        np.vstack(trees).astype(np.int32),
        np.concatenate(values),
        sum(forest.added for forest in forests),
        np.concatenate(certainties) if certainties else None,
    )


def _from_tree(tree: dict[str, list[float]]) -> Forest:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    leaf = left < 0
    if (right != left + 1)[~leaf].any():
        raise ValueError("XGBoost no longer stores the two children of a node side by side")
    conditions = np.array(tree["split_conditions"], np.float32)
    feature = 2 * np.array(tree["split_indices"]) + 1 - np.array(tree["default_left"])
    nodes = np.column_stack([
        np.where(leaf, 0, feature),
        np.where(leaf, np.float32("nan"), conditions).view(np.int32),
        np.where(leaf, np.arange(len(left)), left),
    ])  # fmt: skip
    depth, node = 0, len(left) - 1  # Trees grow level by level, so the last node is a deepest one.
    while node:
        depth, node = depth + 1, int(tree["parents"][node])
    return Forest(0, nodes, np.array([[0, depth]]), conditions * leaf)


def from_xgboost(model_json: bytes | bytearray, intercept: float) -> Forest:
    trees = json.loads(model_json)["learner"]["gradient_booster"]["model"]["trees"]
    forest = merge_forests([_from_tree(tree) for tree in trees], [1] * len(trees))
    return Forest(intercept, forest.nodes, forest.trees, forest.values)
