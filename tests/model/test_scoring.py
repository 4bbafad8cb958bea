import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ensemble_pipeline
from ensemble_pipeline import UserError, stored
from tests.support import ROOT, command, people

TABLE = people(200, seed=5)
ROW = {"age": 40, "income": 2000.5, "country": "DE", "member": True}
FIXTURE = ROOT / "tests" / "fixtures" / "format-1"


@settings(max_examples=20)
@given(st.lists(st.integers(0, 199), min_size=1, max_size=30))
def test_order_batch_size_and_container_change_nothing(trained, rows):
    expected, chosen = trained.proba(TABLE)[rows], TABLE.iloc[rows]
    for container in (
        chosen,
        chosen.to_dict("records"),
        pa.Table.from_pandas(chosen),
        chosen.astype(str),
    ):
        assert_allclose(trained.proba(container), expected, atol=1e-6)


def test_a_batch_large_enough_for_threads_scores_as_small_ones(trained):
    assert_allclose(
        trained.proba(pd.concat([TABLE] * 50)), np.tile(trained.proba(TABLE), 50), atol=1e-6
    )
    assert trained.model.predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("age", [7, 7.0, "7", np.int8(7)]),
        ("member", [True, "true", "True", 1, "1"]),
        ("age", [None, "", np.nan, pd.NA, "?"]),
        ("country", ["Atlantis", "Mu"]),
    ],
)
def test_equal_values_score_equally(trained, column, values):
    rows = [ROW | {column: value} for value in values]
    scores = np.r_[trained.proba(rows), trained.proba(pd.DataFrame(rows))]
    assert np.ptp(scores) < 1e-6
    assert 0 < scores[0] < 1


def test_extra_and_reordered_columns_and_no_label_are_fine(trained):
    changed = TABLE.drop(columns=["y", "id"]).assign(extra=1).iloc[:, ::-1]
    assert_allclose(trained.proba(changed), trained.proba(TABLE), atol=1e-6)


@pytest.mark.parametrize(
    "broken", [TABLE.drop(columns="age"), TABLE.assign(age="old")], ids=["absent", "text"]
)
def test_an_absent_column_or_text_in_a_number_column_is_named(lab, trained, broken):
    with pytest.raises(UserError, match="'age'"):
        trained.proba(broken)
    with pytest.raises(UserError, match=r"new\.csv.*'age'"):
        lab.predict(trained.model, broken)
    assert not (lab.folder / "predictions.csv").exists()


def test_an_absent_key_or_an_empty_list_is_empty_alone_as_in_a_batch(lab):
    rng = np.random.default_rng(0)
    hands = [
        [{"id": int(card), "cost": int(card) % 3} for card in rng.integers(0, 5, rng.integers(4))]
        for _ in range(300)
    ]
    records = [
        {"p": {"hp": int(rng.integers(9)), "hand": hand}, "turn": n % 7, "y": len(hand) > 1}
        for n, hand in enumerate(hands)
    ]
    trained = lab.train(lab.write("\n".join(map(json.dumps, records)), "games.jsonl"))
    gaps = [{"turn": 1}, {"turn": 1, "p": {"hp": None, "hand": []}}, {"turn": 1, "p": None}]
    alone = [trained.proba([gap])[0] for gap in gaps]
    assert (
        np.ptp(
            np.r_[alone, trained.proba(records[:5] + gaps)[5:], trained.proba(pd.DataFrame(gaps))]
        )
        < 1e-6
    )
    assert_allclose(trained.proba(pa.Table.from_pylist(records)), trained.proba(records), atol=1e-6)
    with pytest.raises(UserError, match="needs the column 'turn'"):
        trained.proba(pd.DataFrame(records).drop(columns="turn"))
    with pytest.raises(UserError, match="none of the keys"):
        trained.proba([records[0], {"colour": "red"}])
    with pytest.raises(UserError, match="line 2 has none"):
        lab.predict(trained.model, lab.write('{"turn": 1}\n{"colour": "red"}', "new.jsonl"))


def test_predictions_never_overwrite_their_input(lab, trained):
    with pytest.raises(UserError, match="one of the input files"):
        lab.predict(trained.model, lab.write(TABLE, "rows.csv"), "rows.csv")
    assert (lab.folder / "rows.csv").read_text() == TABLE.to_csv(index=False)


@pytest.mark.parametrize("rows", [1, 40, 3000])
def test_drift_is_silent_on_like_rows(lab, trained, rows):
    assert lab.drift(trained.model, people(rows, seed=rows)) == ()


def test_drift_names_the_shifted_and_the_newly_empty(lab, trained):
    rows = people(1000, 9).assign(income=lambda t: t.income * 2, member=None)
    assert {shift.column: shift.description[:8] for shift in lab.drift(trained.model, rows)} == {
        "income": "has shif",
        "member": "is empty",
    }


@pytest.mark.parametrize("name", ["format-1", "format-1-cells", f"format-{stored.FORMAT}"])
def test_a_model_of_each_format_loads_and_scores_the_same(name):
    cases = json.loads((FIXTURE.with_name(name) / "expected.json").read_text())
    model = ensemble_pipeline.load(FIXTURE.with_name(name) / "ensemble.zip")
    for own in (model, stored.loads(stored.dumps(model))):
        assert_allclose(own.predict_proba(cases["rows"])[:, 1], cases["probabilities"], atol=1e-6)


def test_scoring_imports_no_heavy_library():
    script = (
        "import sys, ensemble_pipeline;"
        "ensemble_pipeline.load(sys.argv[1]).predict_proba([{'turn': 3}]);"
        "print({'pyspark', 'kedro', 'mlflow', 'xgboost', 'sklearn'} & set(sys.modules))"
    )
    assert command("python", "-c", script, FIXTURE / "ensemble.zip").stdout == "set()\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "Upgrade"),
        ({"objects": [{"class": "os:system", "fields": {}}]}, "plugin 'os'"),
        ({"objects": [{"class": "Popen", "fields": {}}]}, "damaged"),
        ({"objects": [{"array": "pickled.npy"}]}, "damaged"),
    ],
)
def test_a_newer_or_tampered_model_is_refused_and_runs_nothing(tmp_path, change, message):
    with zipfile.ZipFile(tmp_path / "ensemble.zip", "w") as archive:
        archive.writestr(
            "contents.json",
            json.dumps({"format": 1, "value": {"object": 0}, "objects": []} | change),
        )
        with archive.open("pickled.npy", "w") as file:
            np.save(file, np.array([print], object))
    with pytest.raises(UserError, match=message):
        ensemble_pipeline.load(tmp_path / "ensemble.zip")


def test_a_damaged_model_is_refused(lab, trained):
    data = stored.dumps(trained.model, compress=True)
    for damaged in (data[: len(data) // 2], data[:100] + bytes(2000) + data[2100:], b""):
        with pytest.raises(UserError, match="damaged"):
            ensemble_pipeline.load(lab.write(damaged, "ensemble.zip"))


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_a_fresh_process_loads_every_kind_of_part(fixture):
    file = ROOT / "tests" / "fixtures" / fixture / "ensemble.zip"
    program = "import sys, ensemble_pipeline; print(ensemble_pipeline.load(sys.argv[1]))"
    assert command("python", "-c", program, file).stdout.startswith("<Ensemble of")
