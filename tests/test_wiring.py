"""The graph, the parameters and the cache, without Spark."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from ensemble_pipeline import EnsembleClassifier, UserError
from ensemble_pipeline.commands.main import train
from ensemble_pipeline.execution.fingerprints import digest
from ensemble_pipeline.parameters import SETTABLE, parse_parameters
from ensemble_pipeline.pipelines.wiring import product_pipelines
from tests.support import people, recipe_file


def test_the_papers_steps_are_nodes_that_say_what_they_do():
    nodes = {node.name: node for own in product_pipelines().values() for node in own.nodes}
    for word in (
        "differences",
        "count_cards",
        "kbest",
        "rfe",
        "select",
        "encode",
        "stack",
        "arithmetic",
    ):
        assert any(word in name for name in nodes)
    assert all(node.func.__doc__ and node.namespace for node in nodes.values())


def test_the_learners_are_siblings():
    layers = product_pipelines()["training"].grouped_nodes
    learners = {
        f"learn.training.fit_{name}" for name in ("logistic", "xgboost", "leaves", "network")
    }
    assert any(learners <= {node.name for node in layer} for layer in layers)


def test_every_option_is_a_parameter_of_kedro_and_of_the_estimator():
    options = {option.name for option in train.params} - {"data"}
    assert options <= set(SETTABLE)
    assert options <= set(EnsembleClassifier().get_params())


def recipe_with(**given):
    return parse_parameters(given, Path.cwd()).recipe


def test_set_changes_a_recipe_by_the_keys_that_mlflow_logs():
    changes = ["models.trees.settings.depth=4", "models.network.settings.hidden=[8, 4]"]
    changes += ["models.logistic=null", "models.own.learner=leaves", "validation.folds=3"]
    recipe = recipe_with(set=[*changes, "models.deep_trees.structure=shards(2, by(a))"])
    assert recipe.models["trees"].settings == {"depth": 4, "column_share": 0.4}
    assert recipe.models["network"].settings["hidden"] == [8, 4]
    assert recipe.models["deep_trees"].structure == "shards(2, by(a))"
    assert ("logistic" in recipe.models, recipe.models["own"].learner) == (False, "leaves")
    assert (recipe.validation.folds, recipe.validation_request.fold_by_time) == (3, False)


def test_a_name_with_dots_and_a_column_that_looks_like_a_variable_stay_whole(lab):
    models = {"v1.2": {"learner": "logistic", "structure": "by(a)"}}
    path = recipe_file(lab.folder, models, roles={"id": "${price}"})
    recipe = recipe_with(recipe=path, set="models.v1.2.settings.penalty=3")
    assert (recipe.models["v1.2"].settings, recipe.roles.id) == ({"penalty": 3}, "${price}")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("models.trees.settings.depth", "KEY=VALUE"),
        ("seed=1", "is an option"),
        ("modles.trees.spare=true", "Did you mean 'models'"),
        ("models.trees.settings.depth=deep", "depth: Input should be a valid integer"),
    ],
)
def test_a_bad_change_is_named(change, message):
    with pytest.raises(UserError, match=re.escape(message)):
        recipe_with(set=[change])


def test_set_params_takes_a_recipes_keys_and_clone_keeps_them():
    from sklearn.base import clone

    estimator = EnsembleClassifier().set_params(**{"models.trees.settings.depth": 4, "seed": 2})
    estimator = clone(estimator.set_params(models__trees__settings__rate=0.1, combine="stack"))
    recipe = recipe_with(set=estimator.set)
    assert recipe.models["trees"].settings == {"depth": 4, "column_share": 0.4, "rate": 0.1}
    assert (recipe.combine, estimator.seed) == ("stack", 2)
    with pytest.raises(ValueError, match="Invalid parameter"):
        estimator.set_params(sed=1)


@dataclass
class Given:
    values: object
    deadline: float = field(default=0, compare=False)


def test_a_digest_follows_all_that_a_value_holds_but_for_what_is_not_compared():
    long = np.zeros(10_000)
    changed = long.copy()
    changed[5000] = 1
    values = [
        long,
        changed,
        long.astype(np.float32),
        {"a": 1},
        {"a": "1"},
        [[1], 2],
        [1, [2]],
        None,
    ]
    assert len({digest(Given(own)) for own in values}) == len(values)
    assert digest(Given(long, 1)) == digest(Given(long.copy(), 2))


def test_braces_in_a_folders_name_are_no_pattern(lab):
    assert lab.train(people(), out=str(lab.folder / "{a} {0}")).fits.files
