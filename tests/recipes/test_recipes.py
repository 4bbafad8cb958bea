from collections import Counter

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose

from ensemble_pipeline import UserError
from ensemble_pipeline.features.encoding import Encoding
from ensemble_pipeline.features.space import TRANSFORMS
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.recipes.files import dump_recipe, load_recipe
from ensemble_pipeline.recipes.recipe import Recipe, SubModel
from ensemble_pipeline.recipes.validation import Validation
from ensemble_pipeline.simulate.samples import sample_setting
from ensemble_pipeline.simulate.segments import switched_rows
from tests.support import ROOT, people, recipe_file


def test_extends_merges_sub_models_by_name(lab):
    text = """
    extends: hearthstone
    models:
      xgboost_all: {settings: {depth: 2}}
      network_small: null
      own: {learner: leaves}
    """
    models = load_recipe(lab.write(text, "own.yml")).models
    assert list(models) == [
        "logistic_small",
        "logistic_middle",
        "xgboost_small",
        "xgboost_all",
        "network_middle",
        "own",
    ]
    assert models["xgboost_all"].settings == load_recipe("hearthstone").models[
        "xgboost_all"
    ].settings | {"depth": 2}


def test_names_stay_as_typed(lab):
    recipe = load_recipe(
        lab.write(
            "roles: {id: 007, group: no}\nmodels: {a: {learner: logistic, structure: 'by(${x})'}}",
            "r.yml",
        )
    )
    assert (recipe.roles.id, recipe.roles.group, recipe.models["a"].structure) == (
        "007",
        "no",
        "by(${x})",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("models: {a: {learner: logistc}}", "Did you mean 'logistic'"),
        ("models: {a: {learner: xgboost, settings: {dept: 3}}}", "Did you mean 'depth'"),
        ("models: {a: {learner: xgboost, settings: {depth: 0}}}", r"models\.a: settings\.depth"),
        ("models: {a: {learner: logistic, structure: by(}}", "at character 4"),
        ("models: {a: {learner: logistic, features: {subset: s}}}", "not among `subsets`"),
        ("models: {a: {learner: logistic}, a: {learner: xgboost}}", "given twice"),
        ("models: {ensemble: {learner: logistic}}", "is taken"),
        ("models: {=SUM(1): {learner: logistic}}", "should match pattern"),
        ("modles: {}", "modles: there is no such setting"),
        ("extends: own.yml", "extends itself"),
        ("models: [", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(lab, text, message):
    with pytest.raises(UserError, match=f"(?s)own.yml.*{message}"):
        load_recipe(lab.write(text, "own.yml"))


def test_the_written_recipe_trains_the_same_model(lab):
    first = lab.train(people(), "auto")
    again = lab.train(people(), lab.write(dump_recipe(first.recipe), "again.yml"))
    assert again.recipe == first.recipe
    assert_allclose(again.proba(people()), first.proba(people()), atol=1e-6)


def test_generated_subsets_follow_the_rule_and_each_serve_two_sub_models(lab):
    table = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(300, 30)))
        .add_prefix("x")
        .assign(y=lambda t: t.x0 > 0)
    )
    models = {name: {"learner": "logistic", "features": {"subset": "rule"}} for name in "abcdef"}
    results = lab.train(
        table, recipe_file(lab.folder, models, subsets={"rule": {"k": 2, "t": 1}})
    ).figures
    assert Counter(entry.feature_count for entry in results.leaderboard[1:]) == {9: 2, 10: 2, 11: 2}
    assert len(results.subsets) == 3


@pytest.mark.parametrize("switch", [True, False])
def test_the_default_recipe_splits_only_where_slopes_differ(lab, switch):

    table, column = switched_rows(12_000, 0, switch=switch)
    recipe = lab.run(["recipe"], table.to_pandas(), "auto").recipe
    structures = {model.structure for model in recipe.models.values()}
    assert structures == ({"all", f"by({column})"} if switch else {"all"})


@pytest.mark.parametrize(
    ("recipe", "sub_models", "auc"), [("hearthstone", 6, 0.75), ("clicks", 4, 0.58)]
)
def test_a_papers_recipe_learns_its_sample(lab, recipe, sub_models, auc):
    quick = lab.write(f"extends: {recipe}\nvalidation: {{folds: 2}}", "quick.yml")
    train, test = (str(ROOT / sample_setting(side, recipe)) for side in ("train", "test"))
    trained = lab.train(train, quick, test=test, label=sample_setting("label", recipe))
    assert len(trained.figures.leaderboard) == sub_models + 1
    assert trained.row()["test_auc"] > auc
    assert trained.row()["test_predicted_to_observed"] == pytest.approx(1, abs=0.1)


def test_the_game_recipe_runs_on_flat_rows_without_games_and_says_so(lab):
    table = people(900).rename(
        columns={
            "id": "gamestate_id",
            "y": "decision",
            "country": "player.hero_card_id",
            "member": "opponent.hero_card_id",
        }
    )
    trained = lab.train(
        table, "hearthstone", label="decision", only=["logistic_small", "logistic_middle"]
    )
    assert "optimistic" in trained.table_summary.notes[0]
    assert len(trained.figures.leaderboard) == 3
    assert list(lab.predict(trained.model, table.assign(decision=""))) == [
        "gamestate_id",
        "probability",
    ]


@pytest.mark.parametrize(
    ("learner", "settings", "large"),
    [("logistic", {"penalty": 3}, True), ("logistic", {"rate": 0.1}, False),
     ("logistic", {"passes": 2}, False), ("leaves", {"leaf_penalty": 3}, True),
     ("leaves", {"leaf_rate": 0.1}, False)],
)  # fmt: skip
def test_a_setting_that_cannot_apply_is_refused(lab, learner, settings, large):
    def train(large):
        models = {"own": {"learner": learner, "settings": settings}}
        validation = {"large_rows": 100} if large else {}
        return lab.train(people(), recipe_file(lab.folder, models, validation=validation))

    with pytest.raises(UserError, match=f"models.own.settings.{min(settings)} cannot apply"):
        train(large)
    assert train(not large).row()["validation_auc"] > 0.6


@pytest.mark.parametrize(
    ("key", "value", "remedy"),
    [
        ("pooling", False, {"structure": "by(country)"}),
        ("fewest_rows", 9, {"structure": "shards(2)"}),
        ("features.bins", 8, {"features.numbers": "binned"}),
        ("features.buckets", 64, {"features.numbers": "binned"}),
        ("features.hash_names", False, {"features.categories": "hashed"}),
        ("features.codes", True, {"features.categories": "target"}),
        ("features.pairs", "auto", {"features.categories": "hashed"}),
        ("features.numbers", "binned", {"features.columns": "all"}),
        ("settings.embedding", 4, {"features.categories": "hashed"}),
    ],
)
def test_a_key_that_can_have_no_effect_is_refused(lab, key, value, remedy):
    features = {"categories": "onehot", "columns": "categories" if "numbers" in key else "all"}
    file = recipe_file(lab.folder, {"own": {"learner": "network", "features": features}})
    with pytest.raises(UserError, match=f"models.own.{key} cannot apply"):
        load_recipe(file, {f"models.own.{key}": value})
    load_recipe(file, {f"models.own.{k}": v for k, v in (remedy | {key: value}).items()})


def test_a_written_recipe_trains_though_it_records_an_idle_setting(lab):
    written = yaml.safe_load(dump_recipe(lab.run(["recipe"], people()).recipe))
    written["models"]["logistic"]["features"]["bins"] = 16
    assert lab.train(people(), lab.write(yaml.safe_dump(written), "again.yml")).row()


@pytest.mark.parametrize("name", ["auto", "clicks"])
def test_the_written_recipe_spells_out_every_default(lab, name):
    written = yaml.safe_load(dump_recipe(lab.run(["recipe"], people(), name).recipe))
    assert set(written) == set(Recipe.model_fields)
    assert set(written["validation"]) == set(Validation.model_fields)
    assert set(written["transforms"]["counts"]) == set(TRANSFORMS["counts"].settings.model_fields)
    for model in written["models"].values():
        assert set(model) == set(SubModel.model_fields)
        assert set(model["features"]) == set(Encoding.model_fields)
        assert set(model["settings"]) == set(LEARNERS[model["learner"]].settings.model_fields)
