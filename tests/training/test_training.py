from dataclasses import replace

import pytest

from ensemble_pipeline import UserError
from ensemble_pipeline.evaluation.results import as_trained
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.simulate.segments import switched_rows
from tests.support import EVERY_LEARNER, LOGISTIC, people, recipe_file


def test_a_large_table_is_streamed_or_sharded_and_learns_as_well(lab):
    models = EVERY_LEARNER | {"split": {"learner": "logistic", "structure": "by(country)"}}
    models["thin"] = {"learner": "logistic", "negatives": 0.25}
    table, test = people(30_000), people(5000, 1)
    exact = lab.train(table, test=test).row()["test_logloss"]
    recipe = recipe_file(
        lab.folder, models, validation={"large_rows": 5000, "shard_cells": 200_000}
    )
    trained = lab.train(table.sort_values("y"), recipe, test=test)
    assert {
        planned.name: (planned.route, planned.structure) for planned in trained.plan.models
    } == {
        "logistic": ("stream", "all"),
        "leaves": ("stream", "all"),
        "wide_and_deep": ("stream", "all"),
        "network": ("stream", "all"),
        "thin": ("stream", "all"),
        "xgboost": ("shards", "shards(4)"),
        "extra_trees": ("shards", "shards(4)"),
        "kernel": ("shards", "shards(4)"),
        "split": ("shards", "shards(4, by(country))"),
    }
    assert len(trained.held_out.label) == pytest.approx(3000, rel=0.1)
    for entry in trained.figures.leaderboard:
        assert entry.figures["test_logloss"] < exact * 1.06, entry.model
        assert entry.figures["test_predicted_to_observed"] == pytest.approx(1, abs=0.06), (
            entry.model
        )


def test_a_large_table_with_its_few_positives_first_comes_out_calibrated(lab):
    table = people(120_000)
    table = table[(table.y == "no") | (table.index % 40 == 0)]
    models = LOGISTIC | {"trees": {"learner": "xgboost"}}
    recipe = recipe_file(lab.folder, models, validation={"large_rows": 5000, "held_out_rows": 5000})
    for entry in lab.train(
        table.sort_values("y", ascending=False), recipe, test=table
    ).figures.leaderboard:
        # The stack's level rests on some 140 held-out positives, which leave it 9% of noise.
        slack = 0.2 if entry.model == "ensemble" else 0.1
        assert entry.figures["test_predicted_to_observed"] == pytest.approx(1, abs=slack)
        assert entry.figures["test_auc"] > 0.75


def test_a_large_table_gives_every_row_to_the_learner_once(lab, monkeypatch):
    seen, logistic = [], LEARNERS["logistic"]

    def start(opening, job, settings):
        state = logistic.streaming.start(opening, job, settings)
        monkeypatch.setattr(type(state), "advance", lambda _, batch: seen.append(len(batch)))
        seen.append(len(opening))
        return state

    monkeypatch.setitem(
        LEARNERS, "logistic", replace(logistic, streaming=replace(logistic.streaming, start=start))
    )
    trained = lab.train(people(20_000), recipe_file(lab.folder, validation={"large_rows": 5000}))
    assert (sum(seen), seen[-1]) == (20_000, len(trained.held_out.label))


def test_fewer_negatives_leave_the_probabilities_calibrated(lab):
    able = [name for name, learner in LEARNERS.items() if learner.takes_offset]
    models = {name: {"learner": name, "negatives": 0.2} for name in able}
    for entry in lab.train(people(5000), recipe_file(lab.folder, models)).figures.leaderboard:
        assert entry.figures["validation_predicted_to_observed"] == pytest.approx(1, abs=0.05), (
            entry.model
        )


def test_only_a_changed_sub_model_is_refitted_and_changed_rows_refit_all(lab):
    def fits(table, depth):
        models = LOGISTIC | {"trees": {"learner": "xgboost", "settings": {"depth": depth}}}
        return lab.train(table, recipe_file(lab.folder, models)).fits.files

    first, deeper, other_rows = (
        fits(people(), 2),
        fits(people(), 3),
        fits(people().replace({"age": {30: 31}}), 3),
    )
    assert (deeper["logistic"] == first["logistic"], deeper["trees"] == first["trees"]) == (
        True,
        False,
    )
    assert not {*other_rows["logistic"], *other_rows["trees"]} & {
        *deeper["logistic"],
        *deeper["trees"],
    }


def test_a_tight_limit_keeps_the_first_sub_model_and_says_what_was_cut(lab):
    dear = {"learner": "network", "settings": {"hidden": [4000] * 9, "epochs": 999}}
    models = LOGISTIC | {"dear": dear, "spare": dear | {"spare": True}}
    run = lab.train(people(), recipe_file(lab.folder, models), time_limit=30)
    assert [str(entry.status) for entry in run.figures.leaderboard[1:]] == [
        "used",
        "cut: no time left",
        "cut: no time left",
    ]
    assert list(as_trained(run.recipe, run.figures).models) == ["logistic"]


def test_a_limit_too_short_for_any_model_says_so(lab):
    with pytest.raises(UserError, match="--time-limit 1 is too short"):
        lab.train(people(), time_limit=1)


def test_the_metric_orders_the_leaderboard(lab):
    run = lab.train(people(), recipe_file(lab.folder, EVERY_LEARNER), metric="auc")
    aucs = [entry.figures["validation_auc"] for entry in run.figures.leaderboard]
    assert aucs[1:] == sorted(aucs[1:], reverse=True)
    assert aucs[0] == pytest.approx(1 - min(run.stacking_weights.losses.values()), abs=0.02)


@pytest.mark.parametrize("switch", [True, False])
def test_the_search_finds_a_planted_column_or_says_no_split(lab, switch):
    table, column = switched_rows(10_000, 11, switch=switch)
    run = lab.run(["recipe"], table.to_pandas(), pipeline="search")
    recipe, found = run.recipe, run.search_trials
    assert found.structure == (f"by({column})" if switch else "all")
    assert ("no split" in str(found)) != switch
    assert ("searched_logistic" in recipe.models) == switch
    assert len([trial for trial in found.trials if trial.folds == 1]) >= 10


def test_a_search_without_time_left_changes_nothing(lab):
    found = lab.run(["recipe"], people(), pipeline="search", time_limit=1e-3).search_trials
    assert (found.structure, found.trials) == ("all", ())
