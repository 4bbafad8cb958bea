"""The order of a table's rows changes nothing that matters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from ensemble_pipeline.table import labelled as labelled
from ensemble_pipeline.table import parts, usable
from tests.support import LOGISTIC, Lab, recipe_file

LARGE = {"large_rows": 5000, "held_out_rows": 1000, "shard_cells": 400_000}


def sales(rows, seed, stores=300):
    rng = np.random.default_rng(seed)
    store, price = rng.integers(0, stores, rows), rng.normal(size=rows)
    effect = np.random.default_rng(99).normal(size=stores)
    label = rng.random(rows) < expit(effect[store] + 0.5 * price)
    return pd.DataFrame({"store": [f"s{n:03}" for n in store], "price": price, "y": label})


@pytest.fixture
def small_samples(monkeypatch):
    """Samples and blocks that are as small a share of these tables as of one of millions."""
    monkeypatch.setattr(usable, "_SAMPLE_CELLS", 8000)
    monkeypatch.setattr(parts, "rows_per_part", lambda _: 512)


@pytest.mark.usefixtures("small_samples")
def test_a_large_table_sorted_by_store_learns_as_a_shuffled_one(lab):
    models = LOGISTIC | {"trees": {"learner": "xgboost", "settings": {"rate": 0.3, "depth": 3}}}
    recipe, table = recipe_file(lab.folder, models, validation=LARGE), sales(30_000, 0)
    shuffled, ordered = (
        lab.train(own, recipe, test=sales(5000, 1)) for own in (table, table.sort_values("store"))
    )
    for name in models:
        expected = shuffled.row(name)["test_logloss"]
        assert ordered.row(name)["test_logloss"] == pytest.approx(expected, rel=0.01)
    assert table.sort_values("store").store.iloc[ordered.held_out.number].nunique() > 270
    assert ordered.model.feature_set.categories[0].distinct > 290
    assert not shuffled.folds.shuffled


@pytest.mark.usefixtures("small_samples")
def test_a_sorted_table_gives_each_row_once_whatever_the_files_and_cores(lab, monkeypatch):
    monkeypatch.setattr("ensemble_pipeline.table.shuffling._BLOCKS_PER_SET", 7)
    table, recipe = sales(8000, 0).sort_values("price"), recipe_file(lab.folder, validation=LARGE)
    whole = Lab(lab.folder / "whole").train(table, recipe)
    files = [lab.write(table[at : at + 3000], f"part-{at}.csv") for at in range(0, 8000, 3000)]
    assert_allclose(lab.train(files, recipe, workers=3).proba(table), whole.proba(table), atol=1e-6)
    folds = whole.folds
    numbers = [*folds.read(folds.blocks(0), 0).number, *whole.held_out.number]
    assert sorted(numbers) == list(range(8000))


def test_leaves_learn_as_well_from_a_sorted_table(lab):
    table = sales(3000, 0, stores=1).assign(y=lambda t: t.y ^ (t.price.abs() > 1))
    recipe = recipe_file(lab.folder, {"leaves": {"learner": "leaves"}})
    shuffled, ordered = (
        lab.train(own, recipe, test=table).row("leaves")["test_logloss"]
        for own in (table, table.sort_values("price"))
    )
    assert ordered == pytest.approx(shuffled, rel=0.015)
