"""Validation figures must not promise more than new rows will give."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ensemble_pipeline.features.targets import inner_folds_of
from tests.support import EVERY_LEARNER, Lab, people, recipe_file

LARGE = {"large_rows": 1000}


def test_random_labels_give_no_skill_with_selection_and_encoding_on(lab):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2000, 200)).round(2)).add_prefix("x")
    table = table.assign(
        text=[f"t{n}" for n in rng.integers(0, 3000, 2000)],
        code=rng.integers(0, 300, 2000),
        part=rng.choice(list("abcdef"), 2000),
    )
    features = {"subset": "few", "categories": ["target"], "codes": True, "pairs": "auto"}
    features |= {"arithmetic": True, "combinations": True}
    models = {name: model | {"features": features} for name, model in EVERY_LEARNER.items()}
    models["split"] = {"learner": "logistic", "structure": "by(part)", "features": features}
    trained = lab.train(
        table.assign(y=rng.random(2000) < 0.3),
        recipe_file(lab.folder, models, subsets={"few": {"size": 10}}),
    )
    assert "text" in [column.name for column in trained.model.schema.used]
    for entry in trained.figures.leaderboard:
        assert entry.figures["validation_auc"] == pytest.approx(0.5, abs=0.04), entry.model
    assert trained.row()["validation_normalised_entropy"] > 0.997


def twins(groups=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(groups, 5))).add_prefix("x")
    table = table.assign(
        game=range(groups), name=[f"n{n}" for n in range(groups)], y=rng.random(groups) < 0.5
    )
    return table.loc[rng.permutation(table.index.repeat(8))].assign(
        day=lambda t: rng.integers(0, 40, len(t))
    )


@pytest.mark.parametrize("validation", [{}, LARGE], ids=["folds", "large"])
@pytest.mark.parametrize("time", [None, "day"])
def test_no_group_is_on_both_sides_and_no_fold_learns_from_the_future(lab, validation, time):
    folds = lab.split(
        twins(), recipe_file(lab.folder, validation=validation), group="game", time=time
    ).folds
    for fold in range(folds.scheme.count):
        training = folds.training(fold)
        fits, stops = folds.scheme.stopping_split(training)
        for before, after in (
            (training, folds.held_out(fold)),
            (training.where(fits), training.where(stops)),
        ):
            assert not set(before.group) & set(after.group)
            assert not time or before.time.max() < after.time.min(initial=np.inf)
        assert (
            pd.Series(inner_folds_of(training.group, 0)).groupby(training.group).nunique().max()
            == 1
        )


def test_near_copies_do_not_flatter_validation_with_or_without_their_group(lab):
    recipe = recipe_file(lab.folder, {"trees": {"learner": "xgboost", "settings": {"rate": 0.3}}})
    table = twins().assign(jitter=np.random.default_rng(1).normal(size=2400))
    assert lab.train(table, recipe, drop=["game"]).row()["validation_auc"] < 0.6
    assert lab.train(table, recipe, group="game").row()["validation_auc"] < 0.6


def test_folds_are_stratified_and_even(lab):
    held_out = lab.train(people(600).assign(y=lambda t: t.index % 20 == 0)).held_out
    assert np.bincount(held_out.fold).tolist() == [200] * 3
    assert np.bincount(held_out.fold, held_out.label).tolist() == [10] * 3


@pytest.mark.parametrize("validation", [{}, LARGE], ids=["folds", "large"])
def test_with_time_the_saved_model_knows_a_category_of_the_last_day(lab, validation):
    table = people(4000).assign(
        day=lambda t: pd.Timestamp("2024-01-01") + pd.to_timedelta(t.index // 400, "D")
    )
    table.loc[3800:, ["country", "y"]] = "new", "yes"
    trained = lab.train(table, recipe_file(lab.folder, validation=validation), time="day")
    known, unknown = trained.proba(
        [{"age": 30, "country": "new"}, {"age": 30, "country": "unheard of"}]
    )
    assert known > unknown + 0.2
    assert trained.held_out.number.min() >= 1600


@pytest.mark.parametrize(
    ("model", "validation"),
    [
        ({"learner": "logistic"}, LARGE),
        ({"learner": "network", "features": {"categories": ["hashed"]}}, LARGE),
        ({"learner": "xgboost"}, LARGE),
        ({"learner": "xgboost"}, LARGE | {"shard_cells": 30_000}),
        ({"learner": "logistic", "structure": "by(country)"}, LARGE),
    ],
    ids=["stream", "network", "whole", "shards", "chunks"],
)
def test_the_saved_model_of_a_large_table_has_learned_the_held_out_rows(lab, model, validation):
    """They alone show what the column `rare` means, so they are judged without knowing it."""
    table = people(6000)
    recipe = recipe_file(lab.folder, {"own": model}, validation=validation, combine="average")
    held_out = table.index.isin(lab.split(table, recipe).folds.all_held_out().number)
    table["rare"] = np.where(held_out, np.where(table.y == "yes", 1, -1), 0)
    trained = lab.train(table, recipe)
    high, low = trained.proba([{"age": 40, "country": "DE", "rare": own} for own in (1, -1)])
    assert high > low + 0.05
    assert trained.row()["validation_auc"] < 0.9


def test_given_validation_rows_judge_and_are_not_trained_on(lab):
    recipe = recipe_file(lab.folder, {"own": {"learner": "logistic", "settings": {"penalty": 1}}})
    first, second = (lab.train(people(), recipe, validation=people(150, seed)) for seed in (1, 2))
    assert first.held_out.number.tolist() == list(range(400, 550))
    assert first.row()["validation_auc"] != second.row()["validation_auc"]
    assert_allclose(first.proba(people()), second.proba(people()), atol=0)


@pytest.mark.parametrize(
    "validation", [{}, LARGE | {"shard_cells": 20_000}], ids=["folds", "large"]
)
def test_cores_and_files_change_nothing(lab, validation):
    table, recipe = people(3000), recipe_file(lab.folder, EVERY_LEARNER, validation=validation)
    whole = Lab(lab.folder / "whole").train(table, recipe)
    files = [
        lab.write(table[start : start + 700], f"part-{start}.csv") for start in range(0, 3000, 700)
    ]
    split = lab.train(files, recipe, workers=3)
    assert split.held_out.number.tolist() == whole.held_out.number.tolist()
    assert_allclose(split.held_out.logits, whole.held_out.logits, atol=1e-6)
    assert_allclose(split.proba(table), whole.proba(table), atol=1e-6)


@pytest.mark.parametrize(
    "leak",
    [
        lambda t: t.y.str.upper(),
        lambda t: (t.y == "yes") * 9 + t.income / 1e4,
        lambda t: t.age.where(t.y == "no"),
    ],
)
def test_a_column_that_gives_the_label_away_is_named(lab, leak):
    (warning,) = lab.train(people().assign(refund=leak)).figures.warnings
    assert warning.startswith("'refund' alone predicts the label")
