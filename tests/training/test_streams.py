"""Merging many replicas, and the network of the click recipe."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss

from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners.contract import Job
from ensemble_pipeline.learners.online import start_online
from ensemble_pipeline.reading import reader
from ensemble_pipeline.table import parts, sharing
from ensemble_pipeline.training.streamed import merge_as_tree
from tests.support import InTurn, Lab, people, recipe_file

EFFECTS = np.random.default_rng(0).normal(0, 0.7, 4096)


def clicks(rows, seed):
    rng = np.random.default_rng(seed)
    slots = (rng.zipf(1.2, (rows, 4)) % 1024 + 1024 * np.arange(4)).astype(np.int32)
    label = (rng.random(rows) < expit(EFFECTS[slots].sum(axis=1))).astype(np.float32)
    ones = np.ones(rows, np.float32)
    return Batch(Inputs(np.zeros((rows, 0), np.float32), slots), label, ones, 0 * ones)


@pytest.mark.parametrize(("count", "tasks"), [(4, 1), (5, 2 + 1), (64, 16 + 4 + 1)])
def test_a_tree_of_merges_learns_what_one_merge_does(tmp_path, count, tasks):
    folder, start = str(tmp_path), start_online(clicks(5000, 1), Job(buckets=4096), 0.08)
    base = save(folder, start)
    replicas = [load(base) for _ in range(count)]
    for seed, replica in enumerate(replicas, 3):
        replica.advance(clicks(5000, seed))
    runner, new = InTurn(), clicks(50_000, 2)
    merged = merge_as_tree(runner, base, [save(folder, own) for own in replicas], folder)
    one, flat, tree = (
        log_loss(new.label, expit(state.model().predict(new.inputs)))
        for state in (replicas[0], start.merged(replicas), load(merged))
    )
    assert tree < flat + 0.05 * (one - flat)
    assert runner.tasks == tasks
    assert {str(file) for file in tmp_path.iterdir()} == {base, merged}


@pytest.mark.parametrize("large_rows", [10**6, 10_000])
def test_fh_dnn_adds_to_fh_lr_where_fields_interact(lab, large_rows):
    rng = np.random.default_rng(0)
    user, app, hour = rng.integers(0, 30, (3, 40_000))
    size, price = rng.normal(size=(2, len(user)))
    logit = rng.normal(size=(30, 30))[user, app] + np.tanh(size) * np.tanh(price) * 2
    rows = pd.DataFrame({"user": user, "app": app, "hour": hour}).map("v{}".format)
    rows = rows.assign(size=size, price=price, y=rng.random(len(user)) < expit(logit))
    changes = [f"validation.large_rows={large_rows}", "validation.folds=2"]
    trained = lab.train(rows, "clicks", only=["fh_lr", "fh_dnn"], set=changes)
    losses = [trained.row(name)["validation_logloss"] for name in ("fh_lr", "fh_dnn")]
    assert losses[1] < losses[0] - 0.005
    assert losses[0] < np.log(2) - 0.005  # Without the pair it would be that of a coin.


def test_a_stream_has_a_learning_curve_that_ends_at_its_figure(lab):
    models = {"net": {"learner": "network", "settings": {"epochs": 2}}}
    recipe = recipe_file(lab.folder, models, validation={"large_rows": 1000})
    entry = lab.train(people(8000), recipe).figures.leaderboard[1]
    steps, losses = zip(*sorted(entry.course.curve.losses.items()), strict=True)
    assert (len(steps), steps[0] < 20, steps[-1]) == (5, True, 200)
    assert losses[-1] < losses[0]
    assert losses[-1] == pytest.approx(entry.figures["validation_logloss"], rel=0.01)


def test_a_stream_is_the_same_wherever_parts_end_and_reads_shared_ones_once(lab, monkeypatch):
    monkeypatch.setattr(parts, "rows_per_part", lambda _: 256)
    monkeypatch.setattr(reader, "rows_per_part", lambda _: 256)
    monkeypatch.setattr(sharing, "_TASK_BYTES", 3000)
    table = people(20_000)
    file, recipe = (
        lab.write(table, "t.csv"),
        recipe_file(lab.folder, validation={"large_rows": 1000}),
    )
    whole, cut = Lab(lab.folder / "whole").train(file, recipe), lab.train(file, recipe, workers=3)
    assert_array_equal(cut.proba(table), whole.proba(table))
    stored = cut.folds.labelled.table
    assert stored.whole_parts() != whole.folds.labelled.table.whole_parts()
    assert stored.by_parts(stored.blocks()) == stored.whole_parts()
    apart = stored.blocks()[::2]
    steps = stored.by_parts(apart)
    assert [row for own in steps for row in range(*own)] == [
        r for own in apart for r in range(*own)
    ]
