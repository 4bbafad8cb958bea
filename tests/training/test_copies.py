"""Copied rows, and validation rows that overlap training, do not flatter the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ensemble_pipeline import UserError
from ensemble_pipeline.features.targets import inner_folds_of
from ensemble_pipeline.table import labelled as labelled
from ensemble_pipeline.table import usable
from tests.support import people, recipe_file

TREES = {"trees": {"learner": "xgboost", "settings": {"rate": 0.3}}}


def weak(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).round(4)).add_prefix("x")
    return table.assign(y=rng.random(rows) < expit(0.5 * table.x0))


def copied(table, times=3):
    return table.loc[table.index.repeat(times)].sample(frac=1, random_state=0)


@pytest.mark.parametrize("validation", [{}, {"large_rows": 1000}], ids=["folds", "large"])
def test_copies_stay_on_one_side_and_are_counted(lab, validation):
    table = copied(weak(1000)).assign(id=range(3000), heavy=np.arange(3000) % 3 + 1)
    recipe = recipe_file(lab.folder, TREES, validation=validation)
    trained = lab.train(table, recipe, id="id", weight="heavy")
    assert trained.row()["validation_auc"] < 0.7
    assert "2,000 rows are copies" in trained.figures.validation
    assert not any("--drop" in warning for warning in trained.figures.warnings)
    training, held_out = trained.folds.training(0), trained.folds.held_out(0)
    assert not set(table.index[training.number]) & set(table.index[held_out.number])
    parts = pd.Series(inner_folds_of(training.group, 0))
    assert parts.groupby(table.index[training.number]).nunique().max() == 1


def test_copies_are_found_from_a_sample_and_counted_in_full(lab, monkeypatch):
    monkeypatch.setattr(usable, "_SAMPLE_CELLS", 1)
    table = weak(4000)
    trained = lab.train(table.loc[table.index.repeat(2)])
    assert "4,000 rows are copies" in trained.figures.validation


def test_an_oversampled_class_is_kept_together(lab):
    table = weak(1500).assign(y=lambda t: t.index % 15 == 0)
    table = pd.concat([table, *[table[table.y]] * 6])
    trained = lab.train(table, recipe_file(lab.folder, TREES))
    assert trained.row()["validation_auc"] < 0.62


def moments(rng, rows):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**6, rows), "s")


VARYING = {
    "a timestamp": lambda rng, rows: {"at": moments(rng, rows)},
    "four days": lambda _, rows: {"at": [f"2024-0{1 + n % 4}-01" for n in range(rows)]},
    "noise": lambda rng, rows: {"noise": rng.normal(size=rows).round(2)},
    "a timestamp and a counter": lambda rng, rows: {
        "at": moments(rng, rows),
        "version": np.arange(rows) % 4,
    },
}


@pytest.mark.parametrize("varying", VARYING)
def test_copies_that_differ_in_a_few_columns_stay_on_one_side(lab, varying):
    table = weak(375).round(2)
    table = table.loc[table.index.repeat(4)]
    table = table.assign(**VARYING[varying](np.random.default_rng(1), len(table)))
    table = table.sample(frac=1, random_state=0)
    trained = lab.train(table, recipe_file(lab.folder, TREES))
    assert trained.row()["validation_auc"] < 0.7
    assert "1,125 rows are copies" in trained.figures.validation
    training, held_out = trained.folds.training(0), trained.folds.held_out(0)
    assert not set(table.index[training.number]) & set(table.index[held_out.number])


def test_near_copies_of_a_small_share_of_the_rows_are_left_alone(lab):
    table = weak(2000)
    table = pd.concat([table, table[:80]]).assign(at=moments(np.random.default_rng(1), 2080))
    assert not lab.split(table).labelled_parts.copies


def test_a_few_stores_that_decide_the_label_are_no_copies(lab):
    stores = weak(30)
    table = stores.loc[stores.index.repeat(40)].assign(amount=weak(1200, 1).x0.to_numpy())
    assert not lab.split(table).labelled_parts.copies


def categories(rows, levels, columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.integers(0, levels, (rows, columns))).add_prefix("c")


@pytest.mark.parametrize(
    ("table", "rate"),
    [
        (categories(600, 2, 2), lambda t: t.c0 != t.c1),
        (categories(900, 5, 4), lambda t: 0.03 + 0.94 * (t.sum(axis=1) % 2)),
        (categories(900, 3, 3).assign(a=lambda t: t.c0, b=lambda t: t.c1), lambda t: t.c0 == t.c2),
        (weak(300).loc[np.repeat(range(300), 4), "x0":"x3"], lambda t: expit(2 * t.x0)),
    ],
    ids=["exclusive or", "sparse", "dependent columns", "fresh labels"],
)
@pytest.mark.parametrize("stamped", [False, True])
def test_natural_repeats_are_left_alone(lab, table, rate, stamped):
    rng = np.random.default_rng(1)
    table = table.assign(y=rng.random(len(table)) < rate(table))
    if stamped:
        table = table.assign(at=moments(rng, len(table)))
    folds = lab.split(table).folds
    assert "stratified" in str(folds.scheme)


@pytest.mark.parametrize("role", ["group", "time"])
def test_a_group_or_a_time_comes_before_copies(lab, role):
    table = copied(weak()).assign(own=np.arange(1500) // 30)
    folds = lab.split(table, **{role: "own"}).folds
    training, held_out = folds.training(0), folds.held_out(0)
    assert not set(table.own.iloc[training.number]) & set(table.own.iloc[held_out.number])
    assert len(held_out) % 30 == 0


@pytest.mark.parametrize("validation", [{}, {"large_rows": 100}], ids=["small", "large"])
@pytest.mark.parametrize("role", ["group", "time"])
def test_given_rows_that_overlap_training_do_not_judge(lab, role, validation):
    table = people().assign(own=np.arange(400) // 10)
    given = people(200, 1).assign(own=np.arange(200) // 10 + 35)
    recipe = recipe_file(lab.folder, validation=validation)
    trained = lab.train(table, recipe, validation=given, **{role: "own"})
    assert trained.held_out.number.tolist() == list(range(450, 600))
    assert trained.figures.warnings[0].startswith("50 validation rows")
    with pytest.raises(UserError, match=r"--validation: 50 of 50 rows .*'own'"):
        lab.train(table, recipe, validation=given[:50], **{role: "own"})


def test_given_rows_that_copy_training_rows_do_not_judge(lab):
    table = weak()
    trained = lab.train(table, validation=pd.concat([table[:100], weak(150, 1)]))
    assert trained.held_out.number.tolist() == list(range(600, 750))
    assert "100 validation rows are copies of training rows" in trained.figures.warnings[0]
