"""Arithmetic and combinations: what they find, and that no row meets its own label."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ensemble_pipeline import UserError, stored
from ensemble_pipeline.features.arithmetic import SIGNS, Arithmetic
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.schema.frame import Frame
from tests.support import people, recipe_file

TREES = {"learner": "xgboost", "settings": {"rate": 0.3, "depth": 4}}


def accounts(rows, seed, truth):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(size=(rows, 8)).round(3), columns=list("abcdefgh"))
    return table.assign(y=truth(table) ^ (rng.random(rows) < 0.02))


def with_and_without(lab, table, test, feature, learner=TREES, **keys):
    models = {"plain": learner, "rich": learner | {"features": {feature: True}}}
    trained = lab.train(table, recipe_file(lab.folder, models, **keys), test=test)
    return trained, trained.row("plain")["test_logloss"], trained.row("rich")["test_logloss"]


@pytest.mark.parametrize(
    ("truth", "formula"),
    [
        (lambda t: (t.a - t.b).abs() < 0.3, "a - b"),
        (lambda t: (t.c / t.f).between(0.7, 1.5), "c / f"),
        (lambda t: (t.d * t.h).between(0.7, 1.5), "d * h"),
        (lambda t: t.a + t.b + t.e > 4, "(a + b) + e"),
    ],
    ids=["difference", "ratio", "product", "sum of three"],
)
def test_arithmetic_finds_what_trees_can_only_approach(lab, truth, formula):
    table, test = accounts(1500, 0, truth), accounts(3000, 1, truth)
    trained, plain, rich = with_and_without(lab, table, test, "arithmetic")
    assert sorted(formula) in map(sorted, trained.figures.formulas)
    assert rich < 0.85 * plain


def test_a_formula_without_an_ordinary_result_is_empty_and_may_build_on_another():
    numbers = np.array([[6, 1, 0, np.nan, 1e25], [3, 0, 0, 1, 1e-25]])
    formulas = Arithmetic(np.array([[SIGNS.index("/"), 0, 1], [SIGNS.index("-"), 2, 1]]))
    results = formulas.numbers(Frame(numbers, np.zeros((0, 5), np.uint64)))
    assert_array_equal(results, [[2, *[np.nan] * 4], [-1, *[np.nan] * 4]])
    assert formulas.sources(2) == [(0, 1), (0, 1)]


def permissions(rows, seed):
    """Only three columns together say anything."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 6, (rows, 4))
    table = pd.DataFrame(codes, columns=["role", "site", "tool", "shift"]).map("v{}".format)
    table[["x", "z"]] = rng.normal(size=(rows, 2)).round(2)
    return table.assign(y=(codes[:, :3].sum(axis=1) % 2 == 1) ^ (rng.random(rows) < 0.1))


@pytest.mark.parametrize("validation", [{}, {"large_rows": 1000}], ids=["folds", "large"])
@pytest.mark.parametrize("learner", [TREES, {"learner": "network"}], ids=["trees", "network"])
def test_combinations_learn_what_no_pair_shows(lab, learner, validation):
    table, test = permissions(3000, 0), permissions(3000, 1)
    trained, _, rich = with_and_without(
        lab, table, test, "combinations", learner, validation=validation
    )
    assert rich < 0.45
    assert trained.row("rich")["validation_logloss"] == pytest.approx(rich, abs=0.08)


def test_a_learned_feature_reads_only_what_its_sub_model_may(lab):
    features = {"arithmetic": True, "combinations": True, "subset": "few"}
    models = {"own": TREES | {"features": features}}
    table = accounts(1500, 0, lambda t: t.a + t.b > 3)
    recipe = recipe_file(lab.folder, models, subsets={"few": {"size": 2, "method": "kbest"}})
    trained = lab.train(table, recipe)
    assert all(fold.encoder.learned for fold in trained.model.members[0].folds)
    assert {name for name, size in trained.importance.items() if size > 1e-12} == {"a", "b"}


@pytest.mark.parametrize("learner", ["xgboost", "network", "kernel"])
def test_a_saved_model_scores_a_row_alone_as_in_a_batch(lab, learner):
    models = {"own": {"learner": learner, "features": {"arithmetic": True, "combinations": True}}}
    trained = lab.train(people(), recipe_file(lab.folder, models))
    saved, new = stored.dumps(trained.model), people(300, 1).astype({"age": float})
    new.loc[:3, ["age", "income"]] = [[0, 0], [np.nan, 1], [1e300, 1e-300], [-1, np.nan]]
    model = stored.loads(saved)
    alone = [model.predict_proba([row])[0, 1] for row in new[:30].to_dict("records")]
    assert_allclose(alone, trained.proba(new)[:30], atol=1e-6, equal_nan=False)
    assert b"Inner" not in saved


def test_a_table_without_such_columns_trains_all_the_same(lab):
    models = {"own": TREES | {"features": {"arithmetic": True, "combinations": True}}}
    trained = lab.train(people()[["income", "y"]], recipe_file(lab.folder, models))
    assert not any(fold.encoder.learned for fold in trained.model.members[0].folds)


def test_giving_one_sub_model_arithmetic_refits_no_other(lab):
    before, after = (
        lab.train(people(), recipe_file(lab.folder, {"one": TREES, "two": TREES | own})).fits.files
        for own in ({}, {"features": {"arithmetic": True}})
    )
    assert before["one"] == after["one"]
    assert before["two"] != after["two"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TREES | {"features": {"arithmetic": True, "columns": "categories"}}, "number columns"),
        (TREES | {"features": {"text": "tokens"}}, "takes no tokens"),
    ],
)
def test_what_cannot_apply_is_refused(lab, model, message):
    with pytest.raises(UserError, match=message):
        load_recipe(recipe_file(lab.folder, {"own": model}))
