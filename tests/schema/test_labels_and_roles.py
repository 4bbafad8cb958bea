from collections import Counter

import numpy as np
import pytest

from ensemble_pipeline import UserError
from ensemble_pipeline.schema.labels import decide_label
from tests.support import people, recipe_file


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("0", "1"), ("-1", "1"), ("no", "yes"), ("false", "TRUE"), ("0.0", "1.0")],
)
@pytest.mark.parametrize("counts", [(9, 1), (1, 9)])
def test_the_obvious_class_is_positive(negative, positive, counts):
    assert (
        decide_label(
            "y", Counter(dict(zip((negative, positive), counts, strict=True))), None
        ).positive
        == positive
    )


def test_otherwise_the_rarer_class_is_positive_and_the_model_says_so(lab):
    table = people().assign(y=lambda t: np.where(t.age > 55, "CT", "T"))
    model = lab.train(table).model
    assert model.classes == ("T", "CT")
    assert "rarer" in model.schema.label.reason
    assert lab.train(table, positive="T").model.classes == ("CT", "T")


def test_rows_with_an_empty_label_are_counted_and_left_out(lab):
    table = people()
    table.loc[:49, "y"] = ["", "NA"] * 25
    trained = lab.train(table)
    assert trained.held_out.number.tolist() == list(range(50, 400))
    assert "50 rows have an empty label" in trained.table_summary.notes[0]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 400, r"'a' \(400\)"),
        (["a", "a", "b", "c"] * 100, r"'a' \(200\), 'b' \(100\), 'c' \(100\)"),
    ],
)
def test_one_class_or_three_are_listed_with_their_counts(lab, labels, message):
    with pytest.raises(UserError, match=message):
        lab.train(people().assign(y=labels))


def test_a_test_file_with_another_spelling_is_refused(lab):
    with pytest.raises(UserError, match=r"'yes\.' \(\d+\)"):
        lab.train(people(), test=people(seed=1).assign(y=lambda t: t.y + "."))


def test_undeclared_ids_and_constants_are_no_features_and_neither_is_text_if_turned_off(lab):
    rng = np.random.default_rng(1)
    table = people().sort_values("y").assign(
        row=range(400), ticket_id=rng.choice(10**9, 400, replace=False), same="x", nothing="",
        remark=[f"called us about order {n}" for n in range(400)], revenue=rng.lognormal(18, 1, 400).round(),
    )  # fmt: skip
    schema = lab.train(table, set=["transforms.text=null"]).model.schema
    assert [column.name for column in schema.used] == [
        "age",
        "country",
        "income",
        "member",
        "revenue",
    ]
    assert [schema[name].left_out for name in ("same", "nothing", "remark")] == [
        "constant",
        "empty",
        "free text",
    ]


def test_a_weight_counts_as_that_many_copies(lab):
    table = people(2000).assign(w=lambda t: np.where(t.y == "yes", 3000, 1000))
    rate = np.average(table.y == "yes", weights=table.w)
    assert np.average(lab.train(table, weight="w").proba(table), weights=table.w) == pytest.approx(
        rate, abs=0.01
    )
    with pytest.raises(UserError, match="'w' is empty or negative"):
        lab.train(table.assign(w=-table.w), weight="w")


def test_a_long_run_of_rows_without_a_label_is_left_out(lab):
    table = people(6000).assign(tags=[["a"], []] * 3000)
    table.loc[1000:3999, "y"] = None
    recipe = recipe_file(lab.folder, validation={"large_rows": 1000})
    trained = lab.train(lab.write(table, "rows.parquet"), recipe, test=table.drop(columns="tags"))
    assert trained.row()["test_auc"] > 0.75


def test_rows_of_weight_0_do_not_decide_the_rarer_class(lab):
    table = people(400).assign(y=["fraud"] * 300 + ["legit"] * 100, w=[0] * 260 + [1] * 140)
    run = lab.split(table, weight="w")
    assert run.schema.label.positive == "fraud"
    assert (run.table_summary.negatives, run.table_summary.positives) == (100, 40)
    with pytest.raises(UserError, match="'w' is 0 wherever 'y' is 'fraud'"):
        lab.split(table[(table.w == 0) | (table.y == "legit")], weight="w")
