"""Explanations against Shapley's formula."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from ensemble_pipeline.model.saving import load_model
from tests.fixtures.make import records
from tests.support import ROOT, people, recipe_file


def exact_shapley(model, row, background):
    names = list(background)
    sets = [own for size in range(len(names) + 1) for own in itertools.combinations(names, size)]
    mixed = pd.concat([background.assign(**row[list(own)]) for own in sets])
    logits = logit(model.predict_proba(mixed)[:, 1]).reshape(len(sets), -1)
    worth = dict(zip(map(frozenset, sets), logits.mean(axis=1), strict=True))
    return [
        sum(
            (worth[own | {name}] - worth[own]) / math.comb(len(names) - 1, len(own)) / len(names)
            for own in worth
            if name not in own
        )
        for name in names
    ]


@pytest.mark.parametrize("width", [3, 7])
def test_effects_are_near_the_exact_values_against_training_rows(lab, width):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, width)), columns=list("abcdefg"[:width]))
    truth = table.sum(axis=1) / 2 + table.a * table.b + (table.a > 0) * (table.b > 0) * table.c
    models = {"trees": {"learner": "xgboost", "settings": {"rounds": 60, "rate": 0.2, "depth": 4}}}
    labelled = table.assign(y=rng.random(3000) < expit(truth))
    model = lab.train(labelled, recipe_file(lab.folder, models, 2), derive="ab=a*b").model
    exact = [exact_shapley(model, row, table[:1000]) for _, row in table[:8].iterrows()]
    errors = np.abs(model.explain(table[:8])[table.columns].to_numpy() - exact)
    assert (errors.mean() < 0.05, errors.max() < 0.2, np.abs(exact).mean() > 0.3) == (True,) * 3


@pytest.mark.parametrize("fixture", ["format-1", "format-1-cells", "format-2"])
def test_every_kind_of_column_adds_up_alone_as_in_a_batch(fixture):
    folder = ROOT / "tests" / "fixtures" / fixture
    model = load_model(folder / "ensemble.zip")
    rows = json.loads((folder / "expected.json").read_text())["rows"][:6]
    explained = model.explain(rows)
    assert_allclose(expit(explained.sum(axis=1)), model.predict_proba(rows)[:, 1], atol=1e-5)
    assert_allclose(explained.base, explained.base[0], atol=1e-5)
    assert_allclose(model.explain(rows[3:4]), explained[3:4], atol=1e-5)


def test_a_list_and_a_text_are_one_column_each():
    model = load_model(ROOT / "tests/fixtures/format-2/ensemble.zip")
    row = records(1, 5)[0]
    explained = model.explain([row | {"tags": []}, row | {"tags": ["vip", "old"]}])
    assert list(explained) == ["base", *list(row)[:-1]]
    assert (explained.iloc[1] - explained.iloc[0]).idxmax() == "tags"


def test_the_frame_keeps_the_index_and_a_column_called_base(lab):
    table = people().rename(columns={"age": "base"})
    model = lab.train(table, id="id").model
    explained = model.explain(table[5:8])
    assert list(explained) == ["base", "base_", "income", "country", "member"]
    assert (list(explained.index), len(model.explain(table[:0]))) == ([5, 6, 7], 0)


def test_the_file_has_the_largest_effects_with_their_cells_and_adds_up(lab, trained):
    rows = people(2).assign(age=[-18, 44], country=["DE", "NA"], income=1800)
    explained = lab.predict(trained.model, rows, explain=True)
    assert list(explained)[:4] == ["id", "probability", "reason_1", "effect_1"]
    assert explained.reason_1.tolist() == ["age", "country"]
    assert explained.value_1.tolist() == ["-18", "NA"]
    assert explained.effect_1[0] < -1 < 1 < explained.effect_1[1]
    total = explained.filter(regex="effect|base").sum(axis=1)
    assert_allclose(expit(total), explained.probability, atol=1e-5)
    assert next(iter(trained.importance)) == "age"


def test_a_cell_like_a_formula_stays_text(lab):
    table = people().replace({"country": {"NA": "=cmd()"}})
    explained = lab.predict(lab.train(table).model, table[:50], explain=True)
    assert "'=cmd()" in set(explained.value_1)
