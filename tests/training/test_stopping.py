"""No row decides where the fit that it judges stops."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import Fitted, Learner
from ensemble_pipeline.stored import stored
from tests.support import EVERY_LEARNER, people, recipe_file

TREES = {"learner": "xgboost", "settings": {"rate": 0.3}}
NO_BETTER = (
    "The model is no better than always predicting the base rate, "
    "as far as the validation rows can show."
)


def noise(rows, columns, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns)).round(2)).add_prefix("x")
    return table.assign(y=rng.permutation(rows) % 2)


@pytest.mark.parametrize(
    ("metric", "validation"), [("logloss", {}), ("auc", {}), ("logloss", {"large_rows": 100})]
)
def test_a_rows_own_label_does_not_move_its_held_out_logits(lab, metric, validation):
    models = EVERY_LEARNER | {"xgboost": TREES}
    models["network"] = {"learner": "network", "settings": {"hidden": [16]}}
    models["shards"] = {"learner": "logistic", "structure": "shards(2)"}
    recipe = recipe_file(lab.folder, models, validation=validation)
    table, given = people(600).drop(columns="country"), people(24, 1).assign(heavy=1)
    given.loc[0, "heavy"] = 100
    first, second = (
        lab.train(
            table.assign(heavy=1),
            recipe,
            validation=given.assign(y=[label, *given.y[1:]]),
            metric=metric,
            weight="heavy",
        ).held_out.logits
        for label in ("yes", "no")
    )
    assert_allclose(first[:, 0], second[:, 0], atol=1e-4)
    assert not np.allclose(first, second, atol=1e-4)


def test_a_rows_own_label_does_not_set_the_strength_of_its_pooling(lab):
    split = {"learner": "logistic", "structure": "by(country)", "settings": {"penalty": 1}}
    recipe = recipe_file(lab.folder, {"split": split})
    table, given = people(600).assign(heavy=1), people(24, 1).assign(heavy=[100] + [1] * 23)
    first, second = (
        lab.train(table, recipe, validation=given.assign(y=[label, *given.y[1:]]), weight="heavy")
        for label in ("yes", "no")
    )
    assert first.row("split")["pooling_strength"] != second.row("split")["pooling_strength"]
    assert first.held_out.logits[0, 0] == pytest.approx(second.held_out.logits[0, 0])


@stored
@dataclass(frozen=True)
class Direction:
    slopes: np.ndarray

    def predict(self, inputs):
        return inputs.numbers @ self.slopes


@stored
@dataclass(frozen=True)
class Count:
    rows: int

    def predict(self, inputs):
        return np.zeros(len(inputs))


def fit_luckiest(batches, job, settings):
    """A plugin that tries many directions, and keeps the best on the validation rows."""
    width = next(iter(batches)).inputs.numbers.shape[1]
    tried = [Direction(own) for own in np.random.default_rng(job.seed).normal(0, 0.1, (200, width))]
    if job.validation is None:
        return Fitted(tried[0])
    return Fitted(min(tried, key=lambda own: job.loss_of(own.predict(job.validation.inputs))))


@pytest.mark.parametrize("roles", [{}, {"group": "role"}, {"time": "role"}], ids=str)
def test_a_plugin_that_chooses_by_validation_finds_nothing_in_noise(lab, monkeypatch, roles):
    monkeypatch.setitem(LEARNERS, "luckiest", Learner("luckiest", fit_luckiest))
    recipe = recipe_file(lab.folder, {"own": {"learner": "luckiest"}}, folds=12)
    trained = lab.train(noise(600, 20, 0).assign(role=np.arange(600) // 3), recipe, **roles)
    assert trained.row("own")["validation_auc"] < 0.56
    assert NO_BETTER in trained.figures.warnings


def test_small_tables_of_noise_do_not_look_better_than_the_base_rate(lab):
    recipe = recipe_file(lab.folder, {"trees": TREES, "line": {"learner": "logistic"}}, folds=6)
    runs = [lab.train(noise(30 + 3 * seed, 10, seed), recipe) for seed in range(20)]
    assert sum(NO_BETTER not in run.figures.warnings for run in runs) <= 1
    assert np.mean([run.row()["validation_auc"] for run in runs]) < 0.52


def test_a_small_table_with_a_real_signal_is_not_doubted(lab):
    assert not lab.train(people(150)).figures.warnings


@pytest.mark.parametrize("time", [None, "day"])
def test_the_saved_model_of_a_chunk_has_learned_all_its_rows(lab, monkeypatch, time):
    def fit_count(batches, job, settings):
        return Fitted(Count(len(batches[0])))

    monkeypatch.setitem(LEARNERS, "count", Learner("count", fit_count))
    model = {"learner": "count", "structure": "by(member)", "pooling": False}
    table = people(1000).assign(day=np.arange(1000) // 10)
    given = () if time else people(50, 1).assign(day=0)
    trained = lab.train(table, recipe_file(lab.folder, {"own": model}), validation=given, time=time)
    (saved,) = trained.model.members[0].folds
    assert {term.model.rows for term in saved.terms} == {1000, *table.member.value_counts()}
