"""Free text: how it is found and cut, and what the learners make of it."""

import unicodedata
import zipfile
from collections import Counter
from io import BytesIO
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ensemble_pipeline import UserError, stored
from ensemble_pipeline.features.words import MOST_CHARACTERS, cut_texts, plain_text
from ensemble_pipeline.tokens import one_below_another, side_by_side
from tests.support import LOGISTIC, people, recipe_file

MODELS = LOGISTIC | {"trees": {"learner": "xgboost", "settings": {"rate": 0.3}}}
# The first letter, the two words that tell the outcome, and what stands between words.
SCRIPTS = {
    "Latin": (0x61, ("splendid", "wretched"), " "),
    "Cyrillic": (0x430, ("отлично", "ужасно"), " "),
    "Arabic": (0x628, ("ممتاز", "سيء"), " "),
    "Devanagari": (0x915, ("बढ़िया", "बुरा"), " "),
    "Chinese": (0x4E00, ("很好", "糟糕"), ""),
    "Thai": (0xE01, ("ดีมาก", "แย่"), ""),
}
WORDS = [start + end for start in ("ka", "lo", "mi", "nu", "pe") for end in "rstvwz"]


def remarks(rows=900, seed=0, script="Latin"):
    first, verdicts, gap = SCRIPTS[script]
    rng = np.random.default_rng(seed)
    outcome, notes = rng.random(rows) < 0.5, []
    for liked in outcome:
        letters = rng.integers(0, 12, (rng.integers(3, 9), 3))
        words = ["".join(map(chr, first + own)) for own in letters]
        words.insert(rng.integers(len(words)), verdicts[not liked])
        notes.append(gap.join(words))
    noisy = outcome ^ (rng.random(rows) < 0.1)
    return pd.DataFrame({"note": notes, "noise": rng.normal(size=rows).round(2), "y": noisy})


def train(lab, table, models=MODELS, keys=None, **given):
    return lab.train(table, recipe_file(lab.folder, models, **keys or {}), **given)


@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_found_and_learned_in_any_script(lab, script):
    trained = train(lab, remarks(script=script), test=remarks(seed=1, script=script))
    assert trained.model.schema["note"].kind == "text"
    assert min(trained.row(name)["test_auc"] for name in MODELS) > 0.85
    assert list(trained.importance) == ["note", "noise"]


@pytest.mark.parametrize(
    "form",
    ["user{n}@{site}.com", "https://{site}.com/item/{n}?a=1", "{site}.org/{n}", "/{site}/{n}"],
)
def test_addresses_are_text(lab, form):
    def visits(seed):
        table = remarks(seed=seed)
        sites = np.where(table.note.str.contains("splendid"), "library", "casino")
        return table.assign(note=[form.format(n=f"{seed}{n}", site=s) for n, s in enumerate(sites)])

    assert train(lab, visits(0), test=visits(1)).row()["test_auc"] > 0.85


@pytest.mark.parametrize(
    ("cells", "kind", "is_text"),
    [
        (lambda n: f"one of the {n % 20} usual answers", "category", False),
        (lambda n: f"title number {n % 300} here", "category", True),
        (lambda n: f"A{n:x}-{n * 7919:x}", None, False),
        (lambda n: f"March {1 + n % 28}, {1990 + n % 31}", "date", False),
        (lambda n: f"{WORDS[n % 30]} {WORDS[n // 30]}", "text", True),
        (lambda n: f"{WORDS[n % 30]}|{WORDS[n // 30]}", "text", True),
        (lambda n: f"{WORDS[n % 30]} {WORDS[n // 30]}".title(), None, False),
        (lambda n: f"GB{n % 97:02} NWBK {n * 7:04} {n * 11:04}", None, False),
        (lambda n: f"{n % 30} x {n // 30} x 7 cm", None, False),
        (lambda n: f"{1 + n % 8}.{n % 29}.{n % 30}", None, False),
    ],
    ids=[
        "answers",
        "titles",
        "ids",
        "dates",
        "two words",
        "tags",
        "names",
        "accounts",
        "sizes",
        "versions",
    ],
)
def test_what_is_text_and_what_is_not(lab, cells, kind, is_text):
    table = people(900).assign(own=[cells(n) for n in range(900)])
    column = lab.run(["schema"], table).schema["own"]
    assert (None if column.left_out else column.kind, column.is_text) == (kind, is_text)


@pytest.mark.parametrize("categorical", [[], ["code"]])
def test_text_names_a_column_that_would_not_be_found(lab, categorical):
    def parts(seed):
        table = remarks(seed=seed)
        family = np.where(table.pop("note").str.contains("splendid"), "XQ", "JZ")
        return table.assign(code=[f"{seed}{n}{own}{n}" for n, own in enumerate(family)])

    assert train(lab, parts(0)).model.schema["code"].left_out
    named = train(lab, parts(0), text=["CODE"], categorical=categorical, test=parts(1))
    assert named.row()["test_auc"] > 0.85


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text": ["nte"]}, "Did you mean 'note'"),
        ({"text": ["y"]}, "--text and --label both name"),
        ({"text": ["note"], "drop": ["note"]}, "--text and --drop both name"),
        ({"text": ["noise"], "number": ["noise"]}, "--text and --number both name"),
        ({"text": ["note"], "set": ["transforms.text=null"]}, "turns off"),
    ],
)
def test_a_column_that_cannot_be_text_is_refused(lab, given, message):
    with pytest.raises(UserError, match=message):
        train(lab, remarks(100), **given)


def test_a_table_that_its_tokens_make_large_is_streamed_and_its_trees_stay_whole(lab):
    keys = {"validation": {"large_cells": 50_000, "shard_cells": 100_000}}
    trained = train(lab, remarks(3000), keys=keys, test=remarks(seed=1))
    routes = [(planned.route, planned.structure) for planned in trained.plan.models]
    assert routes == [("stream", "all"), ("shards", "all")]
    assert min(trained.row(name)["test_auc"] for name in MODELS) > 0.85


def test_a_table_with_text_can_be_split_by_a_column(lab):
    table = remarks().assign(shop=lambda t: t.index % 3)
    trained = train(lab, table, {"own": {"learner": "logistic", "structure": "by(shop)"}})
    assert trained.row()["validation_auc"] > 0.85


def test_text_that_says_nothing_gives_no_skill_even_if_every_row_is_there_twice(lab):
    table = remarks(700)[["note"]].assign(y=np.random.default_rng(5).random(700) < 0.5)
    trained = train(lab, pd.concat([table, table]))
    assert trained.labelled_parts.copies.count == 700
    for name in MODELS:
        assert trained.row(name)["validation_auc"] < 0.56


def test_texts_that_differ_in_a_number_are_copies(lab):
    table = remarks(700)[["note"]].assign(y=np.random.default_rng(5).random(700) < 0.5)
    table = pd.concat([table, table[:100], table[:100]], ignore_index=True)
    table["note"] += [f" ref {n * 7919} at 9:{n % 60}" for n in table.index]
    trained = train(lab, table)
    assert trained.labelled_parts.copies.count >= 195
    assert trained.row("logistic")["validation_auc"] < 0.57


def test_a_number_among_texts_scores_the_same_however_it_is_typed(lab):
    table = remarks()
    table.loc[table.y & (table.index % 9 == 0), "note"] = "5"
    trained = train(lab, table)
    rows = [{"note": own, "noise": 0} for own in ("5", 5, 5.0)]
    scores = [*trained.proba(rows), *trained.proba(pd.DataFrame(rows[2:]))]
    assert_allclose(scores, scores[0], atol=1e-6)


def test_sentences_among_numbers_point_to_the_option(lab):
    table = remarks().assign(note=lambda t: t.note.where(t.index % 3 == 0, t.index % 50))
    (note,) = lab.run(["table_summary"], table).table_summary.notes
    assert note.endswith("--text would read all its cells as free text.")


def test_words_that_give_the_label_away_are_named(lab):
    table = remarks().assign(y=lambda t: t.note.str.contains("splendid"))
    (warning,) = train(lab, table).figures.warnings
    assert warning.startswith("'note' alone predicts the label")


def test_a_text_scores_the_same_however_it_is_saved_and_the_model_keeps_no_word(lab):
    trained = train(lab, remarks(), keys={"combine": "average"})
    odd = ["", "NA", "42", "café splendid", "a b " * MOST_CHARACTERS]
    new = pd.concat([remarks(20, 1), pd.DataFrame({"note": odd, "noise": 0})]).drop(columns="y")
    saved, expected = stored.dumps(trained.model), trained.proba(new)
    model = stored.loads(saved)
    respelt = [
        unicodedata.normalize("NFD", note.upper()).replace(" ", " \r\n") for note in new.note
    ]
    for scores in (
        [model.predict_proba([row])[0, 1] for row in new.to_dict("records")],
        model.predict_proba(pd.read_csv(lab.write(new)))[:, 1],
        lab.predict(model, new.assign(note=respelt)).probability,
        lab.predict(model, lab.write(new, "new.parquet")).probability,
    ):
        assert_allclose(scores, expected, atol=1e-6)
    assert set(lab.predict(model, new[:20], explain=True).reason_1) == {"note"}
    with zipfile.ZipFile(BytesIO(saved)) as archive:
        assert not any(b"splendid" in archive.read(name) for name in archive.namelist())


def test_drift_watches_a_texts_length_and_emptiness(lab):
    model, new = train(lab, remarks()).model, remarks(seed=1)
    assert not lab.drift(model, new)
    for changed, words in ((new.note * 3, "has shifted"), ("", "is empty")):
        (shift,) = lab.drift(model, new.assign(note=changed))
        assert (shift.column, words in shift.description) == ("note", True)


@given(st.lists(st.lists(st.sampled_from(["ab", "c", "दुख", "好", "!"]), max_size=12), min_size=1))
def test_each_word_and_pair_is_counted(rows):
    words, _ = cut_texts([" ".join(own) for own in rows])
    for row, own in enumerate(rows):
        expected = Counter(own) + Counter(pairwise(own))
        assert sorted(words.take([row]).values) == sorted(expected.values())


@given(st.lists(st.text(), min_size=1, max_size=6))
def test_any_text_is_cut_the_same_alone_and_among_others(cells):
    texts = [plain_text(cell) for cell in cells]
    together = side_by_side(cut_texts(texts))
    alone = one_below_another([side_by_side(cut_texts([text])) for text in texts])
    for name in ("starts", "codes", "values"):
        assert_array_equal(getattr(together, name), getattr(alone, name))
