"""Probabilities come true, whatever the metric and the way of combining."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from ensemble_pipeline import stored
from tests.support import LOGISTIC, people, recipe_file

TREES = {"trees": {"learner": "xgboost"}}
SIDES = [{"side": "a", "day": 0}, {"side": "b", "day": 0}]


def two_rates(share=0.5, rows=3000):
    rng = np.random.default_rng(0)
    high = rng.random(rows) < share
    label = rng.random(rows) < np.where(high, 0.9, 0.1)
    return pd.DataFrame({"side": np.where(high, "a", "b"), "day": np.arange(rows) % 50, "y": label})


@pytest.mark.parametrize("combine", ["best", "stack", "average"])
@pytest.mark.parametrize("models", [TREES, TREES | LOGISTIC], ids=["alone", "two"])
def test_auc_as_the_metric_leaves_every_model_calibrated(lab, models, combine):
    table = two_rates(0.3).drop(columns="day")
    recipe = recipe_file(lab.folder, models, combine=combine)
    trained = lab.train(table, recipe, test=table, metric="auc")
    saved = stored.loads(stored.dumps(trained.model))
    assert_allclose(saved.predict_proba(SIDES)[:, 1], [0.9, 0.1], atol=0.03)
    for entry in trained.figures.leaderboard:
        assert max(entry.figures["validation_logloss"], entry.figures["test_logloss"]) < 0.35


@pytest.mark.parametrize(
    ("time", "validation"), [("day", {}), (None, {"large_rows": 1000})], ids=["time", "large"]
)
def test_auc_as_the_metric_is_calibrated_in_every_scheme(lab, time, validation):
    recipe = recipe_file(lab.folder, TREES, validation=validation)
    table = two_rates(rows=8000)
    table = table[(table.day < 40) | (table.side == "b") | (table.index % 3 == 0)]
    trained = lab.train(table, recipe, metric="auc", time=time, drop=[] if time else ["day"])
    assert_allclose(trained.proba(SIDES), [0.9, 0.1], atol=0.04)


def test_a_timid_member_is_calibrated_unless_the_mean_logit_is_asked_for(lab):
    timid = {"trees": {"learner": "xgboost", "settings": {"rounds": 3}}}
    best, average = (
        lab.train(two_rates(), recipe_file(lab.folder, timid, combine=combine), drop=["day"])
        for combine in ("best", "average")
    )
    assert_allclose(best.proba(SIDES), [0.9, 0.1], atol=0.03)
    assert (average.model.members[0].weight, average.model.intercept) == (1, 0)


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_that_goes_on_through_its_held_out_rows_keeps_its_level(lab, seed):
    """The high rate makes the level wander as it does among many common categories."""
    models = {"quick": {"learner": "logistic", "settings": {"rate": 3}}}
    recipe = recipe_file(lab.folder, models, validation={"large_rows": 1000})
    table, new = (people(20_000, own).drop(columns="id") for own in (0, 1))
    trained = lab.train(table, recipe, seed=seed)
    updated = lab.update(trained.model, new)
    for run, rows, held_out in (
        (trained, table, trained.held_out),
        (updated, new, updated.new_held_out_logits),
    ):
        (member,) = run.model.members
        saved = (logit(run.proba(rows.iloc[held_out.number])) - run.model.intercept) / member.weight
        assert expit(saved).mean() == pytest.approx(expit(held_out.logits[0]).mean(), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("roles", [{"time": "day"}, {}])
def test_a_stream_predicts_the_rate_of_its_rows(lab, seed, roles):
    models = {"quick": {"learner": "logistic", "settings": {"rate": 3}}}
    recipe = recipe_file(lab.folder, models, validation={"large_rows": 1000})
    table = people(20_000).drop(columns="id").assign(day=np.arange(20_000) % 50)
    trained = lab.train(table, recipe, seed=seed, test=table, **roles)
    assert trained.row("quick")["test_predicted_to_observed"] == pytest.approx(1, abs=0.01)
