"""The wider contracts, from end to end, by the plugin that docs/extending.md shows and by others."""

import re
import sys
import zipfile
from dataclasses import replace
from importlib.metadata import version
from io import BytesIO
from types import ModuleType

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from ensemble_pipeline import UserError, stored
from ensemble_pipeline.features.space import TRANSFORMS
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.tracking.packaging import requirements
from tests.support import LOGISTIC, ROOT, people, recipe_file

PLUGIN = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)[1]
WORDS = {"words": {"column": "note"}, "text": None}


@pytest.fixture(autouse=True)
def words(monkeypatch):
    monkeypatch.setitem(sys.modules, "my_words", module := ModuleType("my_words"))
    exec(PLUGIN, vars(module))
    yield
    del TRANSFORMS["words"]


def notes(rows=1200, seed=0):
    """The label follows a word in the middle of the note, and less strongly its first word."""
    rng = np.random.default_rng(seed)
    greeting, verdict = rng.choice(["Hello", "Dear"], rows), rng.choice(["superb", "rotten"], rows)
    filler = [
        " ".join(f"wörd{n}" for n in rng.integers(0, 300, rng.integers(3, 9))) for _ in verdict
    ]
    logit = np.where(verdict == "superb", 2.5, -2.5) + np.where(greeting == "Dear", 1.5, -1.5)
    return pd.DataFrame({
        "note": [f"{a} {b} {c} bye" for a, b, c in zip(greeting, filler, verdict, strict=True)],
        "noise": rng.normal(size=rows).round(2),
        "y": rng.random(rows) < expit(logit),
    })  # fmt: skip


def train(lab, table, models=LOGISTIC, transforms=WORDS, validation=None, **given):
    recipe = recipe_file(
        lab.folder, models, transforms=transforms, validation=validation or {}, combine="average"
    )
    return lab.train(table, recipe, **given)


@pytest.mark.parametrize("validation", [{}, {"large_rows": 500}], ids=["in memory", "streamed"])
@pytest.mark.parametrize(
    "columns", [["note", "noise", "y"], ["note", "y"]], ids=["beside", "alone"]
)
def test_tokens_reach_a_learner_whole_or_as_a_score(lab, validation, columns):
    models = LOGISTIC | {
        "split": {"learner": "logistic", "structure": "shards(2)"},
        "trees": {"learner": "xgboost"},
        "blind": {"learner": "logistic", "features": {"columns": "categories"}},
    }
    trained = train(lab, notes(2000)[columns], models, validation=validation, test=notes(seed=1))
    aucs = {name: trained.row(name)["test_auc"] for name in models}
    assert min(aucs["logistic"], aucs["split"], aucs["trees"]) > 0.88
    assert 0.55 < aucs["blind"] < 0.72
    assert next(iter(trained.importance)) == "note"


@pytest.mark.parametrize("encoding", ["onehot", "target", "hashed"])
def test_a_derived_category_is_encoded_like_any_other(lab, encoding):
    features = {"columns": "categories", "categories": [encoding]}
    trained = train(lab, notes(), {"own": {"learner": "logistic", "features": features}})
    dear, hello = trained.proba([{"note": "Dear x", "noise": 0}, {"note": "Hello x", "noise": 0}])
    assert dear > hello + 0.1


@pytest.mark.parametrize("kind", ["text", "text with gaps", "category"])
def test_every_route_reads_the_same_text_and_the_model_keeps_none(lab, kind):
    table = notes()
    if kind == "text with gaps":
        table.loc[::20, "note"] = None
    trained = train(lab, table, categorical=["note"] if kind == "category" else [])
    assert trained.model.schema["note"].kind == kind.removesuffix(" with gaps")
    odd = [None, "", "42", "  Dear superb ", "Dear " + "superb " * 500]
    new = pd.concat([notes(20, 1), pd.DataFrame({"note": odd, "noise": 0.5})]).drop(columns="y")
    saved = stored.dumps(trained.model)
    model, records = stored.loads(saved), new.to_dict("records")
    expected = trained.proba(new)
    assert np.ptp(expected) > 0.8
    for scores in (
        model.predict_proba(records)[:, 1],
        [model.predict_proba([record])[0, 1] for record in records],
        model.predict_proba(pa.Table.from_pandas(new.rename(columns=str.upper)))[:, 1],
        lab.predict(model, new, explain=True).probability,
        lab.predict(model, lab.write(new, "new.parquet")).probability,
    ):
        assert_allclose(scores, expected, atol=1e-6)
    with zipfile.ZipFile(BytesIO(saved)) as archive:
        assert not any(re.search(b"superb|[Dd]ear", archive.read(n)) for n in archive.namelist())
    with pytest.raises(UserError, match="needs the column 'note'"):
        model.predict_proba(new.drop(columns="note"))


def test_the_feature_table_shows_what_was_derived(lab):
    recipe = recipe_file(lab.folder, transforms=WORDS)
    table = notes()
    shown = lab.run(["feature_table"], table, recipe).feature_table
    assert list(shown) == ["noise", "note length", "note words", "note first word"]
    assert list(shown["note words"]) == list(table.note.str.split().map(len))
    assert set(shown["note first word"]) == {"dear", "hello"}


def test_text_is_read_only_when_a_transform_asks(lab):
    trained = train(lab, notes(), transforms={"words": None, "text": None})
    assert trained.model.schema["note"].left_out == "free text"
    assert trained.proba([{"noise": 0}]).shape == (1,)


def test_only_equal_texts_make_rows_copies(lab):
    table = notes(600).assign(noise=lambda rows: rows.noise.round())
    assert train(lab, table).labelled_parts.copies is None
    assert train(lab, pd.concat([table, table])).labelled_parts.copies.count == 600


@pytest.mark.parametrize(
    ("column", "given", "message"),
    [
        ("y", {}, "is the label"),
        ("note", {"drop": ["note"]}, "is dropped"),
        ("noise", {}, "is a number"),
        ("nte", {}, "Did you mean 'note'"),
    ],
)
def test_a_column_that_cannot_give_text_is_refused(lab, column, given, message):
    with pytest.raises(UserError, match=f"transforms.words.*{message}"):
        train(lab, notes(200), transforms=WORDS | {"words": {"column": column}}, **given)


def declare(monkeypatch, **fields):
    monkeypatch.setitem(LEARNERS, "logistic", replace(LEARNERS["logistic"], **fields))


@pytest.mark.parametrize("keys", [{"negatives": 0.5}, {"structure": "shards(2, by(country))"}])
def test_what_needs_an_offset_is_refused_to_a_learner_without(lab, monkeypatch, keys):
    declare(monkeypatch, takes_offset=False)
    with pytest.raises(UserError, match="needs an offset"):
        load_recipe(recipe_file(lab.folder, {"own": {"learner": "logistic"} | keys}))
    unpooled = {"learner": "logistic", "structure": "by(country)", "pooling": False}
    load_recipe(recipe_file(lab.folder, {"own": unpooled}))


def test_what_a_learner_requires_joins_the_models_requirements(lab, monkeypatch):
    declare(monkeypatch, requires=("scipy", "numpy"))
    wanted = requirements(lab.train(people()).model)
    assert f"scipy=={version('scipy')}" in wanted
    assert len(set(wanted)) == len(wanted)
    declare(monkeypatch, requires=("no-such-library",))
    with pytest.raises(UserError, match="requires 'no-such-library'"):
        lab.train(people())
