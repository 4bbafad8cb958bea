"""No step the wrong way, for any learner, feature, structure or route."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from ensemble_pipeline import UserError
from tests.support import EVERY_LEARNER, Lab, people, recipe_file

DIRECTIONS = {"debt": 1, "age": -1, "home_score": 1, "away_score": 1, "since": -1}
MONOTONE = {name: "up" if way > 0 else "down" for name, way in DIRECTIONS.items()}
DERIVE = {"load": "debt / max(income, 1)", "wave": "debt * income", "young": "age < 30"}
EVERYTHING = {"codes": True, "arithmetic": True, "combinations": True, "pairs": [["age", "town"]]}
MODELS = EVERY_LEARNER | {
    "rich_trees": {"learner": "xgboost", "features": EVERYTHING},
    "hashed_trees": {"learner": "xgboost", "features": {"categories": "hashed", "buckets": 7}},
    "binned": {"learner": "logistic", "features": {"numbers": "binned"} | EVERYTHING},
    "pooled": {"learner": "logistic", "structure": "shards(2, by(town))"},
    "by_age": {"learner": "logistic", "structure": "by(age)"},
}
# Products of 32-bit matrices round differently from row to row, even where the rows are equal.
ROUNDING = 5e-5


def loans(rows, seed=0):
    """The truth goes up and down along every constrained column."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({
        "debt": rng.normal(5, 4, rows).round(1),
        "income": rng.normal(3, 3, rows).round(1),
        "age": rng.integers(18, 40, rows),
        "home_score": rng.integers(0, 6, rows),
        "away_score": rng.integers(0, 6, rows),
        "since": rng.integers(0, 400, rows),
        "town": rng.choice(list("abc"), rows),
    })  # fmt: skip
    logit = table.debt / 4 + np.sin(table.debt) + table.age % 2 - table.age / 10 + table.income / 3
    logit += (table.home_score - table.away_score) / 3 + (table.since % 7 > 4) + (table.town == "a")
    table.loc[::20, "debt"] = np.nan
    return with_dates(table.assign(y=rng.random(rows) < expit(logit - 0.5)))


def with_dates(table):
    return table.assign(since=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.since, "D"))


@pytest.fixture(scope="module", params=["in memory", "large"])
def models(request, tmp_path_factory):
    """A trained model and its update."""
    lab = Lab(tmp_path_factory.mktemp("monotone"))
    validation = {"large_rows": 1000} if request.param == "large" else {}
    recipe = recipe_file(lab.folder, MODELS, 2, combine="average", validation=validation)
    trained = lab.train(loans(2500), recipe, monotone=MONOTONE, derive=DERIVE, metric="auc")
    return trained, lab.update(trained.model, loans(1500, 1))


def wrong_steps(model, row, column, values):
    """The largest of each sub-model, and last the ensemble's."""
    rows = with_dates(pd.DataFrame([row | {column: value} for value in sorted(values)]))
    members = model.member_logits(model.feature_set.derive(model.frame(rows)))
    logits = np.vstack([members, model.combine(members)])
    return (-DIRECTIONS[column] * np.diff(logits)).max(axis=1)


NUMBERS = st.integers(-20, 60) | st.floats(-500, 500)
ROWS = st.fixed_dictionaries(
    {name: NUMBERS | st.just(np.nan) for name in ("income", *DIRECTIONS)}
    | {"town": st.sampled_from(["a", "b", "new", None])}
)


@given(ROWS, st.sampled_from(list(DIRECTIONS)), st.lists(NUMBERS, max_size=10))
def test_no_learner_takes_a_step_the_wrong_way(models, row, column, values):
    for run in models:
        assert wrong_steps(run.model, row, column, [*values, *range(-5, 45)]).max() < ROUNDING


def test_the_sweep_finds_wrong_steps_where_nothing_forbids_them(lab):
    model = lab.train(loans(2500), recipe_file(lab.folder, EVERY_LEARNER, 2)).model
    row = dict.fromkeys(["income", *DIRECTIONS], 3) | {"town": "a"}
    assert (wrong_steps(model, row, "away_score", range(6)) > 0.01).all()


def test_the_columns_are_still_used_and_the_run_says_what_went(models):
    trained = models[0]
    assert [member.name for member in trained.model.members] == list(MODELS)[:-1]
    assert str(trained.figures.leaderboard[-1].status) == "cut: it splits by a monotone column"
    notes = " ".join(trained.figures.notes)
    assert "go without the monotone columns: leaves, extra_trees, kernel." in notes
    for feature in ("'wave'", "'home_score - away_score'", "'since (weekday)'"):
        assert feature in notes
    assert "'load'" not in notes
    rows = loans(200, 2)
    features = trained.model.feature_set
    low, high = (features.derive(trained.model.frame(rows.assign(debt=own))) for own in (0, 10))
    for member in trained.model.members:
        rise = (member.logits(high) - member.logits(low)).mean()
        assert rise == 0 if member.name in ("leaves", "extra_trees", "kernel") else rise > 0.2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"monotone": ["country=up"]}, "has no order"),
        ({"monotone": ["agee=up"]}, "Did you mean 'age'"),
        ({"monotone": ["age=rising"]}, "'up' or 'down'"),
        ({"monotone": ["age"]}, "age=up"),
        ({"monotone": ["age=up", "AGE=down"]}, "both up and down"),
        ({"monotone": ["age=up"], "drop": "age"}, "left out"),
        ({"monotone": ["x=up"], "derive": "x=age/2"}, "is derived"),
        (
            {"monotone": ["age=up"], "set": "models.logistic.structure=by(age)"},
            "leaves no sub-model",
        ),
    ],
)
def test_a_constraint_that_cannot_be_kept_is_refused(lab, given, message):
    with pytest.raises(UserError, match=message):
        lab.train(people(), **given)
