"""An update learns the new rows, keeps the old ones, and stays small."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

from ensemble_pipeline import UserError, stored
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.reading import fingerprints
from ensemble_pipeline.updating.recounting import all_targets
from tests.fixtures.make import records
from tests.support import EVERY_LEARNER, ROOT, people, recipe_file

MODELS = EVERY_LEARNER | {
    "combined": {"learner": "xgboost", "features": {"combinations": True}},
    "pooled": {"learner": "logistic", "structure": "by(shop)"},
    "split": {"learner": "xgboost", "structure": "by(shop)", "pooling": False},
    "thin": {"learner": "logistic", "negatives": 0.5},
}


def sales(rows, seed, *, later=False):
    """Later, a shop opens that sells far more, and the price matters less."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({
        "price": rng.normal(size=rows).round(3),
        "size": rng.normal(size=rows).round(3),
        "shop": rng.choice([*"abcdef", *["new"] * 2 * later], rows),
        "till": rng.choice(list("uvwxyz"), rows),
    })  # fmt: skip
    logit = table["size"] - table.price * (0.7 if later else 1.5) + (table.shop == "a") - 1
    return table.assign(y=rng.random(rows) < expit(logit + 3 * (table.shop == "new")))


def losses(model, rows):
    members = model.member_logits(model.feature_set.derive(model.frame(rows)))
    logits = {member.name: own for member, own in zip(model.members, members, strict=True)}
    logits["ensemble"] = model.combine(members)
    return pd.Series({name: log_loss(rows.y, expit(own)) for name, own in logits.items()})


def trained_on(lab, table, models=MODELS, validation=None, **given):
    recipe = recipe_file(lab.folder, models, 2, combine="average", validation=validation or {})
    return lab.train(table, recipe, **given).model


@pytest.mark.parametrize("large_rows", [10**6, 3500], ids=["in memory", "large"])
def test_every_sub_model_learns_a_new_category_and_a_new_slope(lab, large_rows):
    old = trained_on(lab, sales(3000, 0), validation={"large_rows": large_rows})
    run = lab.update(old, sales(8000, 1, later=True))
    routes = {planned.route for planned in run.new_fits.plan.models}
    assert ("stream" in routes) == (large_rows < 8000)
    rows = sales(5000, 2, later=True)
    before, after = losses(old, rows), losses(run.model, rows)
    assert (before - after).min() > 0.03, before - after
    figures = run.new_figures.ensemble.figures
    assert figures["validation_logloss"] == pytest.approx(after["ensemble"], abs=0.04)
    assert figures["parent_validation_logloss"] == pytest.approx(before["ensemble"], abs=0.06)
    assert "In the new rows, 'shop' has shifted" in " ".join(run.new_figures.warnings)


@pytest.mark.parametrize("given", [{}, {"metric": "auc"}], ids=str)
def test_a_few_new_rows_undo_nothing(lab, given):
    old = model = trained_on(lab, sales(6000, 0), **given)
    for seed in (1, 2):
        model = lab.update(model, sales(100, seed)).model
    worse = losses(model, rows := sales(5000, 9)) - losses(old, rows)
    assert worse.max() < 0.01, worse.to_dict()
    assert worse["ensemble"] < 0.003


def test_thirty_updates_at_most_double_a_model(lab):
    def visits(seed):
        rng = np.random.default_rng(seed)
        table = sales(2000, seed).assign(user=[f"{seed}-{n}" for n in rng.integers(0, 700, 2000)])
        return table.assign(y=table.y ^ (table.shop == "abcdef"[seed % 6]))

    names = ("logistic", "xgboost", "leaves", "extra_trees")
    first = model = trained_on(lab, visits(0), {name: {"learner": name} for name in names})
    for seed in range(1, 31):
        model = lab.update(model, visits(seed), ["new_ensemble"]).model
    for old, new in zip(first.members, model.members, strict=True):
        assert len(stored.dumps(new, compress=True)) < 2 * len(stored.dumps(old, compress=True))
    assert len(all_targets(model)) == len(all_targets(first))
    assert losses(model, visits(36))["ensemble"] < 0.65


def test_counts_add_up_and_fade(lab):
    def counts(model):
        (targets, _) = all_targets(model)
        keys = targets.fields.keys(model.feature_set.derive(model.frame(shops)))[0]
        return targets.counts()[targets.vocabulary.find(keys)]

    shops = sales(2, 0).assign(shop=["a", "new"])
    old = trained_on(lab, sales(2000, 0), {"trees": {"learner": "xgboost"}})
    rows = sales(1000, 1, later=True)
    added = rows.groupby("shop").y.agg(["sum", "size"]).loc[shops.shop].to_numpy()
    new = lab.update(old, rows, half_life=1000).model
    assert_allclose(counts(new), counts(old) / 2 + added, atol=0.01)


def test_no_new_row_meets_its_own_label(lab):
    def noise(seed):
        rng = np.random.default_rng(seed)
        users = [f"{seed}-{n}" for n in rng.integers(0, 600, 2000)]
        return sales(2000, seed).assign(user=users, y=rng.random(2000) < 0.5)

    run = lab.update(trained_on(lab, noise(0)), noise(1))
    for entry in run.new_figures.leaderboard:
        assert entry.figures["validation_auc"] < 0.58, entry.model
    again = noise(1).assign(y=np.random.default_rng(5).random(2000) < 0.5)
    assert losses(run.model, again)["ensemble"] < np.log(2) + 0.01


@pytest.mark.parametrize(("days", "scheme"), [(1, "one stratified"), (8, "one forward-in-time")])
def test_the_newest_rows_judge_and_are_then_learned_too(lab, days, scheme):
    old = trained_on(lab, sales(2000, 0).assign(day=range(2000)), EVERY_LEARNER, time="day")
    rows = sales(2000, 1, later=True).assign(day=3000 + np.arange(2000) % days)
    newest = (rows.day == rows.day.max()) & (rows.till == "u")
    run = lab.update(old, rows.assign(till=rows.till.mask(newest, "last"), y=rows.y | newest))
    assert run.new_figures.validation.startswith(scheme)
    probes = sales(200, 3)
    gain = run.proba(probes.assign(till="last")) - run.proba(probes.assign(till="unseen"))
    assert gain.mean() > 0.05


def test_weights_count_against_those_of_the_first_training(lab):
    old = trained_on(lab, sales(2000, 0).assign(w=100), {"l": {"learner": "logistic"}}, weight="w")
    rows = sales(1000, 1, later=True)
    assert lab.update(old, rows.assign(w=50)).new_held_out_logits.weight.mean() == 0.5
    with pytest.raises(UserError, match="trained with the column 'w'"):
        lab.update(old, rows)


def test_rows_that_were_learned_are_refused_under_any_name_or_format(lab):
    first, second, third = (people(300, seed) for seed in range(3))
    empty = lab.write(first[:0], "empty.csv")
    model = lab.train([lab.write(first, "a.csv"), lab.write(second, "b.csv"), empty]).model
    model = lab.update(model, third).model
    for files in (
        [lab.write(people(300, 4), "d.csv"), lab.write(second, "renamed.csv")],
        lab.write(gzip.compress(third.to_csv(index=False).encode()), "c.csv.gz"),
        [
            lab.write(people(300, 4), "d.csv"),
            lab.write(gzip.compress(second.to_csv(index=False).encode()), "renamed.csv.gz"),
        ],
        lab.write(third[::-1], "c.parquet"),
    ):
        with pytest.raises(UserError, match=r"has already learned the rows of .*(renamed|/c\.)"):
            lab.update(model, files)
    with pytest.raises(UserError, match="hold the same rows"):
        lab.update(model, [lab.write(people(300, 4), name) for name in ("d.csv", "d (1).csv")])
    overlapping = lab.write(pd.concat([third, people(1, 5)]), "longer.csv")
    assert lab.update(model, [overlapping, empty]).model.history.updates == 2


def test_a_copy_of_a_large_file_is_known(lab, monkeypatch):
    monkeypatch.setattr(fingerprints, "_HASHED_WHOLE", 2000)
    monkeypatch.setattr(fingerprints, "_END_BYTES", 1000)
    model = lab.train([lab.write(people(), "a.csv"), lab.write(people(400, 1), "b.csv")]).model
    with pytest.raises(UserError, match="already learned"):
        lab.update(model, lab.write(people(), "copy.csv"))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (people(5, 1), "at least 10"),
        (people(50, 1).assign(y="no"), "together with the next"),
        (people(50, 1).assign(y="maybe"), "classes in training"),
        (people(50, 1).drop(columns="age"), "needs the column 'age'"),
    ],
    ids=["few", "one class", "another class", "a column less"],
)
def test_rows_that_cannot_update_are_refused(lab, trained, rows, message):
    with pytest.raises(UserError, match=message):
        lab.update(trained.model, rows)


def test_a_model_of_format_1_is_told_to_train_again(lab):
    with pytest.raises(UserError, match=r"without the state .* Train it once more"):
        lab.update(load_model(ROOT / "tests/fixtures/format-1/ensemble.zip"), people())


def test_the_fixture_of_format_2_can_be_updated(lab):
    model = load_model(ROOT / "tests/fixtures/format-2/ensemble.zip")
    new = lab.write(pd.DataFrame(records(400, 7)).to_json(orient="records", lines=True), "n.jsonl")
    assert lab.update(model, new).new_figures.ensemble.figures["validation_auc"] > 0.7


def test_a_learner_that_cannot_go_on_stays_as_it_was_and_the_run_says_so(lab, monkeypatch):
    old = trained_on(
        lab, sales(1000, 0), {name: {"learner": name} for name in ("logistic", "kernel")}
    )
    monkeypatch.setitem(LEARNERS, "logistic", replace(LEARNERS["logistic"], takes_start=False))
    run = lab.update(old, rows := sales(1000, 1, later=True))
    assert losses(run.model, rows)["logistic"] == pytest.approx(losses(old, rows)["logistic"])
    assert "logistic is as it was" in " ".join(run.new_figures.notes)


def test_the_decision_rule_is_kept_and_its_threshold_chosen_anew(lab):
    old = lab.train(sales(2000, 0), top=0.1).model
    new = lab.update(old, sales(4000, 1, later=True)).model
    assert (new.predict(sales(4000, 2, later=True)).decision == "True").mean() == pytest.approx(
        0.1, abs=0.03
    )
    assert lab.update(old, sales(500, 3), threshold=0.7).model.decision.threshold == 0.7


@pytest.mark.parametrize("rule", [{"top": 0.1}, {"recall": 0.8}], ids=str)
def test_a_few_rows_do_not_throw_the_threshold(lab, rule):
    def flagged(model):
        return (model.predict(sales(4000, 9)).decision == "True").mean()

    first = model = lab.train(sales(3000, 0), **rule).model
    for seed, rows in enumerate((20, 20, 100, 100), 1):
        model = lab.update(model, sales(rows, seed), ["new_ensemble"]).model
        assert flagged(model) == pytest.approx(flagged(first), abs=0.025)
    with pytest.raises(UserError, match="too few to place the threshold"):
        lab.update(model, sales(40, 8), top=0.2)


def test_test_rows_that_were_trained_on_are_called_so(lab):
    run = lab.train(people(), test=people())
    assert "The test rows were trained on" in " ".join(run.figures.warnings)
