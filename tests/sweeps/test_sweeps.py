"""Sweeps, and the papers' recipes, without Spark or MLflow."""

import re
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ensemble_pipeline import UserError
from ensemble_pipeline.parameters import parse_parameters
from ensemble_pipeline.pipelines.sweep.settings import list_settings
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.report.tables import leaderboard_frame, sweep_frame
from ensemble_pipeline.simulate.segments import switched_rows
from ensemble_pipeline.training import fitting
from tests.support import ROOT, people, recipe_file

PENALTY = "models.logistic.settings.penalty"
TWO = {"logistic": {"learner": "logistic"}, "trees": {"learner": "xgboost"}}
PAPERS = sorted(path.stem for path in (ROOT / "conf/recipes/papers").glob("*.yml"))


def sweep(lab, data, vary, recipe=None, **given):
    run = lab.run(["sweep_figures"], data, recipe, pipeline="sweep", vary=vary, **given)
    run.table = sweep_frame(run.sweep_figures)
    return run


def test_each_row_is_what_train_gives_and_the_best_is_kept(lab):
    rows, test = people(600), people(300, 1)
    run = sweep(lab, rows, [f"{PENALTY}={own}" for own in (5000, 1, 500)], test=test)
    table = run.table
    assert table[PENALTY].tolist() == ["5000", "1", "500"]
    assert table.status.tolist() == ["not saved", "saved", "not saved"]
    alone = lab.train(rows, set={PENALTY: 1}, test=test)
    assert set(leaderboard_frame(alone.figures.leaderboard)) <= set(table)
    assert table.validation_logloss[1] == pytest.approx(alone.row()["validation_logloss"])
    assert run.best_ensemble.predict_proba(test)[:, 1] == pytest.approx(alone.proba(test))
    for gap, loss in (("gap", "validation_logloss"), ("test_gap", "test_logloss")):
        assert table[gap].tolist() == pytest.approx((table[loss] - table[loss][0]).tolist())


def test_the_interval_is_that_of_the_paired_losses(lab):
    rows = people(1500)
    recipe = recipe_file(lab.folder, combine="average")
    table = sweep(lab, rows, {PENALTY: [1000, 1]}, recipe).table
    losses = []
    for penalty in (1000, 1):
        held_out = lab.train(rows, recipe, set={PENALTY: penalty}).held_out
        losses.append(np.logaddexp(0, held_out.logits[0] * (1 - 2 * held_out.label)))
    error = np.std(losses[1] - losses[0]) / len(rows) ** 0.5
    assert table.gap_high[1] - table.gap_low[1] == pytest.approx(2 * 1.96 * error, rel=0.15)
    assert table.verdict.tolist() == ["the first", "better"]


def test_keys_make_a_grid_in_which_no_fit_is_made_twice(lab, monkeypatch):
    fitted, fit = [], fitting.fit_in_chunks
    monkeypatch.setattr(fitting, "fit_in_chunks", lambda *given: fitted.append(1) or fit(*given))
    vary = {PENALTY: [1, 10], "models.trees.settings.depth": [1, 2, 3]}
    table = sweep(lab, people(), vary, recipe_file(lab.folder, TWO)).table
    assert table.iloc[:4, :2].to_numpy().tolist() == [
        ["1", "1"],
        ["1", "2"],
        ["1", "3"],
        ["10", "1"],
    ]
    assert len(fitted) == (2 + 3) * 3


@pytest.mark.parametrize("group", [None, "game"])
def test_the_folds_are_the_same_where_only_the_wider_setting_is_large(lab, group):
    rng = np.random.default_rng(0)
    names = [f"{side}_{name}" for side in ("home", "away") for name in "abc"]
    rows = pd.DataFrame(rng.normal(size=(3000, 6)), columns=names)
    rows["y"] = rows.home_a - rows.away_a + rng.normal(size=3000) > 0
    rows = rows.assign(game=np.arange(3000) // 3) if group else rows
    recipe = recipe_file(lab.folder, validation={"large_cells": 20_000})
    run = sweep(
        lab, rows, ["transforms.differences=null", "transforms.differences={}"], recipe, group=group
    )
    narrow, wide = run.sweep_figures.outcomes
    assert narrow.tables == wide.tables
    assert run.table.feature_count.tolist() == [6, 9]
    assert narrow.leaderboard[1].course.chose.keys() == {"passes"}


def test_samples_are_paired_on_the_rows_that_they_share_and_only_the_largest_is_saved(lab):
    run = sweep(lab, people(1000), {"sample": [1, 0.05, 0.1, 0.2, 0.3]})
    sizes = [own.tables["training"].rows for own in run.sweep_figures.outcomes]
    assert run.table.gap_rows.tolist() == sizes
    assert run.table.status[0] == "saved"
    assert f"as few as {sizes[1]}" in run.sweep_figures.notes[1]


def test_a_time_limit_is_shared_out(lab):
    ticks, models = count(0, 0.01), {"trees": {"learner": "xgboost", "settings": {"rounds": 9000}}}
    given = {"time_limit": 30, "clock": lambda: next(ticks)}
    vary = {"models.trees.settings.depth": [1, 2, 3]}
    run = sweep(lab, people(), vary, recipe_file(lab.folder, models), **given)
    seconds = [end - start for start, end in (own.span for own in run.sweep_figures.outcomes)]
    assert 15 < sum(seconds) < 30
    assert max(seconds) - min(seconds) < 1
    assert run.table.status.str.endswith("short of time").all()
    with pytest.raises(UserError, match="--time-limit 4 leaves each setting too little"):
        sweep(lab, people(), vary, recipe_file(lab.folder, models), **given | {"time_limit": 4})


def test_a_setting_with_nothing_to_work_on_is_not_called_noise(lab):
    table = sweep(lab, people(), ["transforms.counts=null", "transforms.counts={}"]).table
    assert table.verdict[1] == "identical"


def test_a_value_like_a_formula_stays_text(lab):
    table = sweep(lab, people(), ["derive.own=-age", "derive.own=age*age"]).table
    assert table["derive.own"].tolist() == ["'-age", "age*age"]


@pytest.mark.parametrize(
    ("vary", "given", "message"),
    [
        ([], {}, "needs two settings"),
        ([f"{PENALTY}=1,2"], {}, "once for each value"),
        ([PENALTY], {}, "write KEY=VALUE"),
        ([f"{PENALTY}=1"] * 2, {}, "'1' twice"),
        ([f"{PENALTY}=1", f"{PENALTY}=high"], {}, "penalty=high: recipe"),
        (["validation.folds=2", "validation.folds=3"], {}, "same columns and folds"),
        (["seed=1", "seed=2"], {}, "only 'sample', 'only' can vary"),
        ({PENALTY: [1, 2]}, {"set": {PENALTY: 3}}, "both set and varied"),
        ({PENALTY: list(range(1, 202))}, {}, "the limit is 200"),
        ({PENALTY: [1, 2]}, {"only": "trees"}, "changes nothing that is trained"),
        ({"models.trees.structure": ["all", "by(absent)"]}, {}, "structure=by(absent): sub-model"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_fit(lab, monkeypatch, vary, given, message):
    monkeypatch.delattr(fitting, "fit_in_chunks")
    with pytest.raises(UserError, match=re.escape(message)):
        sweep(lab, people(), vary, recipe_file(lab.folder, TWO), **given)


@pytest.mark.parametrize("recipe", PAPERS)
def test_every_experiment_is_valid_and_has_its_command_in_the_manual(recipe):
    assert f"`{recipe}`" in (ROOT / "docs/papers.md").read_text()
    given = parse_parameters({"recipe": recipe}, Path.cwd()).for_nodes()
    if not recipe.endswith("literal"):
        assert len(list_settings(given["invocation"], {}, given["vary"])) > 1


def test_a_users_columns_stand_in_for_the_heroes(lab):
    table, planted = switched_rows(20_000, 3, switch=True)
    rows = table.to_pandas().rename(columns={planted: "sales region"})
    other = next(name for name in rows if name.startswith("g"))
    own = {"roles.segments.player": "sales region", "roles.segments.opponent": other}
    found = sweep(lab, rows, None, "hearthstone_splits", set=own | {"validation.folds": 2}).table
    assert found["models.logistic.structure"][1:3].tolist() == [
        'by("sales region")',
        f"by({other})",
    ]
    assert found.verdict[1:3].tolist() == ["better", "worse"]
    with pytest.raises(UserError, match=r"Did you mean '\$player'"):
        load_recipe("hearthstone", {"roles.segments.playr": "region"})
    with pytest.raises(UserError, match=r"--set roles\.segments\.player=COL"):
        sweep(lab, people(), None, "hearthstone_splits")
