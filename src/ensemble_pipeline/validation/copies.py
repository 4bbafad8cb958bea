"""Decide whether a table's equal or nearly equal rows are copies, and count them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import gammaincc

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.features.copies import (
    FEWEST_PAIRS,
    MOST_VARYING,
    Copies,
    by_gist,
    chance_of_each_row,
    differences_of_neighbours,
    natural_repeats,
    row_keys,
    varying_features,
)
from ensemble_pipeline.features.screening import fit_probe
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners.contract import Job
from ensemble_pipeline.learners.trees import TreeSettings, grow
from ensemble_pipeline.metrics import sigmoid
from ensemble_pipeline.schema.columns import DATE_PARTS
from ensemble_pipeline.schema.frame import Frame, Rows, evenly
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.parts import Block

_FEWEST_REPEATS = 5
# Copies are this many times as frequent as chance would have it, and disagree at most this often.
_OVER_CHANCE = 1.5
_DISAGREEMENT = 0.5
_SIGNIFICANCE = 0.01
# Of a table's rows. Many tables hold a few near copies by nature, and so few hardly flatter.
_NEAR_SHARE = 0.1
_TESTED_ROWS = 1000
_OTHER_ROWS = 10_000
_TREES = TreeSettings(rounds=40, depth=4, rate=0.2, column_share=1, bins=64)
_FOLDS = 3
_COUNTED_KEYS = 4_000_000


def has_repeats(frame: Frame) -> bool:
    """Whether enough rows are equal, or nearly so, for `find_copies` to be worth its time."""
    if len(frame) - len(np.unique(row_keys(frame))) >= _FEWEST_REPEATS:
        return True
    differing = differences_of_neighbours(frame).sum(axis=0)
    return bool((differing <= MOST_VARYING * len(DATE_PARTS)).sum() >= FEWEST_PAIRS)


def _predicted_rates(feature_set: FeatureSet, distinct: Rows) -> tuple[Keys, Floats]:
    """The numbers of the rows that were scored, and each one's rate by trees that did not see it."""
    probe = fit_probe(feature_set, replace(distinct, weight=np.ones(len(distinct))), seed=0)
    rows, ones = probe.rows, np.ones(len(probe.rows), np.float32)
    inputs = Inputs(np.ascontiguousarray(probe.matrix), np.zeros((len(rows), 0), np.int32))
    batch = Batch(inputs, rows.label.astype(np.float32), ones, 0 * ones)
    rates = np.empty(len(rows))
    for fold in range(_FOLDS):
        own = np.arange(len(rows)) % _FOLDS == fold
        forest = grow(batch.take(np.flatnonzero(~own)), Job(), _TREES)
        rates[own] = sigmoid(forest.predict(inputs.take(np.flatnonzero(own))))
    return rows.number, rates


def _too_few(disagreements: Floats, shares: Floats, rates: Floats | float) -> bool:
    """Whether equal rows disagree far less than rows with these rates would, by Poisson's law."""
    observed, expected = disagreements.sum(), (shares * (1 - rates) + (1 - shares) * rates).sum()
    chance = gammaincc(observed + 1, expected)
    return bool(observed < _DISAGREEMENT * expected and chance < _SIGNIFICANCE)


def _agree_too_well(feature_set: FeatureSet, rows: Rows, keys: Keys) -> bool:
    """Whether the labels of equal rows agree more than their predicted rates explain."""
    _, first, member, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    shares = np.bincount(member, rows.label) / sizes
    # For each distinct row, the share of its pairs whose labels differ.
    disagreements = 2 * shares * (1 - shares) * sizes / np.maximum(sizes - 1, 1)
    repeated = np.flatnonzero(sizes > 1)
    if not _too_few(disagreements[repeated], shares[repeated], float(shares.mean())):
        return False
    # Hashes are in no order, so these are fair samples. The trees see each distinct row once.
    repeated = repeated[evenly(len(repeated), _TESTED_ROWS)]
    chosen = np.union1d(repeated, evenly(len(sizes), _OTHER_ROWS))
    distinct = replace(rows.take(first[chosen]), number=chosen.astype(np.uint64))
    numbers, rates = _predicted_rates(feature_set, distinct)
    tested = np.isin(numbers, repeated)
    return _too_few(disagreements[numbers[tested]], shares[numbers[tested]], rates[tested])


def _copies(
    feature_set: FeatureSet, sample: Rows, table_rows: int, ignored: tuple[int, ...] = ()
) -> Copies | None:
    keys = row_keys(sample.frame, ignored)
    repeated = (np.unique(keys, return_counts=True)[1] > 1).sum()
    # A few large groups, such as stores with their attributes, will come again among new rows.
    if repeated < (FEWEST_PAIRS if ignored else 1):
        return None
    chance = chance_of_each_row(feature_set, sample.frame, ignored)
    copies = Copies(natural_repeats(feature_set, sample, chance * table_rows, ignored), 0, ignored)
    doubtful = copies.applies_to(keys)
    sizes = np.unique(keys[doubtful], return_counts=True)[1]
    count = int(doubtful.sum()) - len(sizes)
    # Repeats are rarer in a sample than in the whole, in proportion to its size.
    if ignored and count / len(sample) < _NEAR_SHARE * len(sample) / table_rows:
        return None
    if sizes @ (sizes - 1) <= _OVER_CHANCE * len(sample) * chance[doubtful].sum():
        return None
    if not _agree_too_well(feature_set, sample.where(doubtful), keys[doubtful]):
        return None
    return replace(copies, count=count)


def _exact_or_near(feature_set: FeatureSet, sample: Rows, table_rows: int) -> Copies | None:
    exact = _copies(feature_set, sample, table_rows)
    # Exact copies must not pass for evidence of near ones.
    first = np.unique(row_keys(sample.frame), return_index=True)[1]
    distinct = sample if len(first) == len(sample) else sample.take(np.sort(first))
    ignored = varying_features(feature_set, distinct.frame)
    near = _copies(feature_set, distinct, table_rows, ignored) if ignored else None
    if near is None:
        return exact
    keys = row_keys(sample.frame, ignored)
    keys = keys[near.applies_to(keys)]
    near = replace(near, count=len(keys) - len(np.unique(keys)))
    return exact if exact and exact.count >= near.count else near


def find_copies(feature_set: FeatureSet, sample: Rows, table_rows: int) -> Copies | None:
    """None if the table's equal and nearly equal rows are natural repeats, or too few to tell."""
    found = _exact_or_near(feature_set, sample, table_rows)
    texts = {name for j in feature_set.token_counts for name in feature_set.features[j].columns}
    if not texts:
        return found
    numbers = feature_set.features[: len(feature_set.numbers)]
    text_numbers = tuple(j for j, own in enumerate(numbers) if texts.intersection(own.columns))
    alike = _exact_or_near(feature_set, by_gist(sample, text_numbers), table_rows)
    if alike is None or (found and found.count >= alike.count):
        return found
    return replace(alike, text_numbers=text_numbers)


def _groups(labelled: LabelledTable, share: float, blocks: Sequence[Block]) -> Keys:
    groups = (labelled.read(block).group for block in blocks)
    return np.concatenate([own[uniform(own, "counted") < share] for own in groups])


def count_copies(runner: Runner, labelled: LabelledTable) -> int:
    """Exact up to some millions of rows. Beyond, a share of the groups is counted."""
    share = min(1, _COUNTED_KEYS / len(labelled.table))
    tasks = share_out(labelled.table.blocks(), runner.workers)
    groups = np.concatenate(runner.map(partial(_groups, labelled, share), tasks))
    return round((len(groups) - len(np.unique(groups))) / share)
