"""The expressions of `--derive`."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ensemble_pipeline import UserError, stored
from ensemble_pipeline.features.derived import derive
from ensemble_pipeline.model.given import frame_of
from ensemble_pipeline.schema.column import Column
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.labels import Label
from tests.support import people, recipe_file

NAN = math.nan
KINDS = {"a": "number", "b": "number", "net pay": "number", "player.hp": "number", "gap": "number"}
KINDS |= {"plan": "category", "member": "flag", "start": "date", "end": "date"}
SCHEMA = Schema(
    (*map(Column, KINDS, KINDS.values()), Column("y", "flag", left_out="the label")),
    Label("y", "0", "1", ""),
)
ROW = {"a": 6, "b": 0, "net pay": 4, "player.hp": -2, "plan": "Monthly", "member": "yes"}
ROW |= {"start": "2024-02-28", "end": "2024-03-01"}


def value_of(text, rows=(ROW,)):
    step = stored.loads(stored.dumps(derive(SCHEMA, {"half": "a / 2", "x": text})))
    return step.apply(frame_of(SCHEMA, rows))[-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + `net pay` * player.hp", -2),
        ("(a - 1 - 2) / 2 / 3", 0.5),
        ("-a ** 2 + 2 ^ 3 ^ 2 + 2 ** -1", 476.5),
        ("A * 1e-1 + .5", 1.1),
        ("half + 1", 4),
        ("a / b", NAN),
        ("b / b", NAN),
        ("min(a / b, 1)", NAN),
        ("fill(a / b, 7)", 7),
        ("log(b)", NAN),
        ("sqrt(player.hp)", NAN),
        ("gap ** 0", NAN),
        ("log1p(a) + exp(b) + abs(player.hp)", math.log(7) + 3),
        ("floor(a / 4) + round(a / 3.7) + max(a, 9)", 12),
        ("(a > 5) + (a <= 5) + (b != 0)", 1),
        ("a > 5 and not b > 0 or a < 0", 1),
        ("gap > 0", NAN),
        ("empty(gap) + empty(plan)", 1),
        ("if(a > 5, half, gap)", 3),
        ("(plan == 'monthly') + 2 * ('yearly' != plan)", 3),
        ("member == 'yes'", 1),
        ("end - start", 2),
        ("start >= '2024-02-29'", 0),
    ],
)
def test_an_expression_has_the_value_worked_out_by_rule(text, expected):
    assert_allclose(value_of(text), [expected])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "cannot be read"),
        ("eval('1')", "no function 'eval'"),
        ("a.__class__", "no column"),
        ("a = 1", "Compare with =="),
        ("net pay + 1", "backticks"),
        ("'net pay' + 1", "backticks"),
        ("(a + 1", "closing bracket"),
        ("a + 1)", "not open"),
        ("start >= 2024-02-01", "date between quotes"),
        ("start >= 1/2/2024", "date between quotes"),
        ("a +", "at its end"),
        ("0 < a < 9", "twice in a row"),
        ("min(a)", "takes 2"),
        ("a * y", "the label"),
        ("plan + 1", "read as a category"),
        ("membre", "Did you mean 'member'"),
        ("1 + 1", "no column"),
        ("(" * 5000 + "a" + ")" * 5000, "over 200 parts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_expression_is_named(text, message):
    with pytest.raises(UserError, match=f"--derive x: .*{message}"):
        value_of(text)


def joined(inner):
    return st.one_of(
        st.builds(
            "({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "<", ">="]), inner
        ),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max", "fill"]), inner, inner),
        st.builds(
            "{}({})".format,
            st.sampled_from(["-", "abs", "log", "log1p", "sqrt", "exp", "floor", "round", "empty"]),
            inner,
        ),
    )


LEAVES = st.sampled_from(
    ["a", "a", "b", "0", "2", "abs(b)", "max(a, 1)", "max(a, 0)", "min(a, -1)"]
)


@settings(max_examples=600)
@given(st.recursive(LEAVES, joined, max_leaves=5).filter(lambda text: "(a" in text))
def test_a_proved_trend_holds_for_any_other_value(text):
    step = derive(SCHEMA, {"x": text})
    if (trend := step.trends(0)[0]) is None:
        return
    for b in (-3, 0, 0.5, 4, None):
        values = value_of(text, [{"a": a, "b": b} for a in (-900, -4, -1, -0.5, 0, 0.5, 1, 3, 900)])
        steps = np.diff(values)
        assert np.isnan(values).all() or (trend * steps >= 0 if trend else steps == 0).all()


def test_the_usual_ratios_are_proved():
    written = {
        "x": "a / abs(b)",
        "z": "abs(b) / max(a, 1)",
        "u": "a / b",
        "v": "log(max(a, 1)) - z",
    }
    assert derive(SCHEMA, written).trends(0) == [1, -1, None, 1]


def test_a_derived_feature_is_learned_and_applies_to_raw_rows(lab):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a.1", "b"])
    table["y"] = rng.logistic(size=1500) < 3 * table["a.1"] * table.b
    recipe = recipe_file(lab.folder, derive={"a.1 by b": "a.1 * b"})
    trained = lab.train(table, recipe, derive=["odd = b / 0"])
    assert trained.recipe.derive == {"a.1 by b": "a.1 * b", "odd": "b / 0"}
    assert trained.row()["validation_auc"] > 0.8 > 0.6 > lab.train(table).row()["validation_auc"]
    assert "The derived 'odd' is empty" in " ".join(trained.figures.warnings)
    high, low = trained.proba([{"a.1": -1, "b": -1}, {"a.1": -1, "b": 1}])
    assert high > 0.9 > 0.1 > low


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["Age=income"], "has a column of that name"),
        (["x=age", "x=income"], "twice"),
        (["age > 3"], "write it as in"),
        (["age == 3"], "write it as in"),
    ],
)
def test_a_bad_name_is_refused(lab, given, message):
    with pytest.raises(UserError, match=message):
        lab.train(people(), derive=given)
