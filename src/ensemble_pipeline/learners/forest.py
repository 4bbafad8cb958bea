"""Boosted trees as flat arrays, so that bags merge and scoring needs no XGBoost."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.inputs import Inputs
from ensemble_pipeline.stored import stored_as

_BLOCK = 64
_U = np.uint32


@compiled
def _without_gaps(numbers: Floats, start: int, block: Floats) -> int:
    """Write each number twice, an empty one as -inf and as +inf, so that a node only compares."""
    rows = min(_BLOCK, len(numbers) - start)
    for row in range(rows):
        for j in range(numbers.shape[1]):
            value = numbers[start + row, j]
            block[2 * j * _BLOCK + row] = -np.inf if np.isnan(value) else value
            block[(2 * j + 1) * _BLOCK + row] = np.inf if np.isnan(value) else value
    return rows


@compiled
def _walk(
    numbers: Floats, nodes: Integers, trees: Integers, values: Floats, leaves: Integers
) -> Floats:
    """Sum the leaves' values, and note the leaves if there is room for them.

    A block of rows goes down each tree level by level, with no branch to mispredict.
    """
    flat = nodes.ravel()
    thresholds = flat.view(np.float32)
    sums = np.zeros(len(numbers))
    block = np.empty(2 * numbers.shape[1] * _BLOCK, np.float32)
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(numbers), _BLOCK):
        rows = _without_gaps(numbers, start, block)
        for tree in range(len(trees)):
            at[:rows] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                for row in range(rows):
                    node = _U(3 * at[row])
                    value = block[_U(flat[node] * _BLOCK + row)]
                    at[row] = flat[_U(node + 2)] + (value >= thresholds[_U(node + 1)])
            for row in range(rows):
                sums[start + row] += values[at[row]]
            if len(leaves):
                leaves[start : start + rows, tree] = at[:rows]
    return sums


_NO_LEAVES = np.zeros((0, 0), np.int32)


@stored_as("Forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves' values add up to the logit.

    A node is (2 * feature + whether empty goes right, the threshold's bits, the left child).

    The right child follows the left. A leaf is its own left child, with NaN as its threshold.
    A tree is (its root, its depth).
    """

    intercept: float
    nodes: Integers
    trees: Integers
    values: Floats

    def predict(self, inputs: Inputs) -> Floats:
        return (
            _walk(inputs.numbers, self.nodes, self.trees, self.values, _NO_LEAVES) + self.intercept
        )

    def leaves(self, inputs: Inputs) -> Integers:
        """The node at which each row ends, in each tree."""
        leaves = np.empty((len(inputs), len(self.trees)), np.int32)
        _walk(inputs.numbers, self.nodes, self.trees, self.values, leaves)
        return leaves


def merge_forests(forests: Sequence[Forest], weights: Sequence[float]) -> Forest:
    intercept, nodes, trees, values, start = 0.0, [], [], [], 0
    for forest, weight in zip(forests, weights, strict=True):
        intercept += forest.intercept * weight
        nodes.append(forest.nodes + np.array([0, 0, start]))
        trees.append(forest.trees + np.array([start, 0]))
        values.append(forest.values * np.float32(weight))
        start += len(forest.nodes)
    return Forest(
        float(intercept),
        np.vstack(nodes).astype(np.int32),
        np.vstack(trees).astype(np.int32),
        np.concatenate(values),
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
