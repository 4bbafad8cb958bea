"""What the report says, against planted truths and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, precision_score, recall_score, roc_auc_score

from ensemble_pipeline.metrics import tally
from ensemble_pipeline.report.curves import cuts_reaching
from ensemble_pipeline.simulate.games import game_states
from tests.support import LOGISTIC, people, recipe_file


def test_the_thresholds_as_shown_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    logits, label = rng.normal(size=500), rng.integers(0, 2, 500)
    cuts = cuts_reaching(tally(logits, label, np.ones(500)), np.zeros(0), np.array([0.3, 0.77]))
    for wanted, (threshold, _, precision, recall, *_) in zip((0.3, 0.77), cuts.rows(), strict=True):
        flagged = expit(logits) >= float(f"{threshold:.5g}")
        assert precision == pytest.approx(precision_score(label, flagged))
        assert recall == pytest.approx(recall_score(label, flagged))
        assert wanted <= recall < wanted + 0.01


def test_the_interval_is_that_of_a_bootstrap_and_copies_in_groups_do_not_narrow_it(lab):
    rows, test = people(800).assign(game=range(800)), people(400, 1).assign(game=range(1000, 1400))
    run = lab.train(rows, test=test, group="game")
    scores, label = run.proba(test), (test.y == "yes").to_numpy()
    draws = np.random.default_rng(0).integers(400, size=(300, 400))
    expected = np.quantile(
        [roc_auc_score(label[own], scores[own]) for own in draws], [0.025, 0.975]
    )
    assert run.figures.headline.auc == pytest.approx(expected, abs=0.012)
    copied = lab.train(rows, test=pd.concat([test] * 9), group="game")
    assert copied.figures.headline.auc == pytest.approx(run.figures.headline.auc, abs=0.003)


def test_no_interval_goes_beyond_perfect(lab):
    rows = people()
    assert lab.train(rows.assign(refund=rows.y)).figures.headline.gain[1] <= 1


def test_effects_are_the_mean_probability_with_one_value_in_every_row(lab):
    rows = people(200).assign(joined=pd.date_range("2020-01-01", periods=200).strftime("%d %b %Y"))
    rows.loc[:2, "country"], rows.loc[10:19, "income"] = "Rare", np.nan
    run = lab.run(["effects", "figures"], rows, id="id", derive="older=age*age")
    assert set(run.effects) == {"age", "income", "country", "member", "joined"}
    assert {name for name, _ in run.effects["country"]} == set(rows.country) - {"Rare"}
    assert run.effects["income"][-1][0] == "(empty)"
    assert np.diff([chance for _, chance in run.effects["age"]]).min() > 0
    for column, values in run.effects.items():
        for value, chance in values:
            alike = rows.assign(**{column: None if value == "(empty)" else value})
            assert chance == pytest.approx(run.proba(alike).mean(), abs=1e-4)


def test_typed_durations_and_long_decimals_are_shown_as_people_write_them(lab):
    rows = people()
    rows = rows.assign(age=pd.to_timedelta(rows.age // 10, unit="m"), member=rows.member / 3)
    effects = lab.run(["effects"], lab.write(rows, "typed.parquet")).effects
    assert (effects["age"][0][0], effects["member"][1][0]) == ("0:01:00", "0.333333")


def test_each_sub_model_is_measured_by_segment(lab):
    rows, split = people(900), {"split": {"learner": "logistic", "structure": "by(country)"}}
    run = lab.train(rows, recipe_file(lab.folder, LOGISTIC | split))
    segment = next(own for own in run.figures.segments if own.value == "DE")
    inside = (rows.country == "DE").to_numpy()
    for name, logits in zip(run.held_out.names, run.held_out.logits, strict=True):
        expected = log_loss(rows.y[inside] == "yes", expit(logits[inside]))
        assert segment.by_model[name] == pytest.approx(expected)


def test_subsets_agree_with_the_leaderboard_and_tell_a_count_from_a_sum(lab):
    rows = lab.write(pd.DataFrame(game_states(150, 0)).to_json(orient="records"), "games.json")
    given = {"label": "decision", "only": "logistic_small"}
    run = lab.run(["figures", "selected_features", "effects"], rows, "hearthstone", **given)
    small, chosen = run.figures.subsets["small"], run.selected_features.query("subset == 'small'")
    assert small.size == run.figures.leaderboard[1].feature_count < len(small.kept)
    assert np.sum(list(small.kept.values()), axis=0).tolist() == [
        len(chosen), chosen.kbest.sum(), chosen.rfe.sum()
    ]  # fmt: skip
    assert "sum of attack in player.played_cards" in small.kept
    assert "count of type = SPELL in player.hand" in run.figures.derived["counts"]
    assert (
        "number of items in player.played_cards less number of items in opponent.played_cards"
        in run.figures.derived["differences"]
    )
    (fewest, low), *_, (_, high) = run.effects["player.played_cards"]
    assert (fewest, low < high) == ("0 items", True)
