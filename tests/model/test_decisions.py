"""The decision rule: how it is chosen, and that a file of predictions applies it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import recall_score

from ensemble_pipeline import UserError
from ensemble_pipeline.metrics import tally
from ensemble_pipeline.model.decision import Rule, decide
from tests.support import people

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(-1, 1.5, 20_000)
LABEL = (RNG.random(len(LOGITS)) < expit(LOGITS)).astype(float)
WEIGHT = RNG.choice([1, 3], len(LOGITS))


def threshold(kind, *values, logits=LOGITS):
    scores = tally(logits, LABEL, WEIGHT)
    return decide(Rule(kind=kind, values=values), scores, lambda: scores).threshold


@pytest.mark.parametrize("share", [0.01, 0.3, 1])
def test_a_share_and_a_recall_are_met_by_weight(share):
    flagged = expit(LOGITS) >= threshold("top", share)
    assert np.average(flagged, weights=WEIGHT) == pytest.approx(share, abs=1e-4)
    flagged = expit(LOGITS) >= threshold("recall", share)
    assert share <= recall_score(LABEL, flagged, sample_weight=WEIGHT) < share + 1e-3


def test_costs_balance_unless_the_rows_show_that_probabilities_are_off():
    assert threshold("cost", 1, 4) == 0.2
    assert threshold("cost", 1, 1, logits=LOGITS + 2) == pytest.approx(expit(2), abs=0.03)


@pytest.mark.parametrize(
    ("rule", "grades"),
    [({"recall": 0.2}, "C"), ({"recall": 0.6}, "BC"), ({"top": 0.05}, "C"), ({"top": 0.4}, "C")],
    ids=str,
)
def test_the_saved_model_flags_what_is_reported_where_scores_tie(lab, rule, grades):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"grade": rng.choice(list("ABC"), 3000)})
    table["y"] = rng.random(3000) < table.grade.map({"A": 0.3, "B": 0.42, "C": 0.55})
    trained = lab.run(["results"], table, **rule)
    flagged = trained.model.predict(table).decision == "True"
    assert set(table.grade[flagged]) == set(grades)
    assert trained.results.decided["validation"]["flagged"] == pytest.approx(
        flagged.mean(), abs=0.06
    )


def test_a_weak_model_still_flags_its_share(lab):
    table = people(3000).assign(y=np.arange(3000) % 100 == 0)
    model = lab.train(table, id="id", top=0.05).model
    assert (model.predict(people(5000, 1)).decision == "True").mean() == pytest.approx(
        0.05, abs=0.02
    )


def test_the_decision_follows_the_probability_as_typed(lab):
    trained = lab.run(["report"], people(2000), id="id", top="20%", test=people(500, 2))
    predicted = lab.predict(trained.model, rows := people(2000, 1), keep="age")
    assert list(predicted) == ["id", "probability", "decision", "age"]
    flagged = predicted.probability >= trained.model.decision.threshold
    assert predicted.decision.tolist() == np.where(flagged, "yes", "no").tolist()
    assert flagged.mean() == pytest.approx(0.2, abs=0.03)
    assert trained.model.predict(rows).decision.tolist() == predicted.decision.tolist()
    assert f"<b>{trained.model.decision.threshold:.4g}</b>" in trained.report


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"top": 5}, "top: .* 0.05 or 5%"),
        ({"recall": 0}, "above 0"),
        ({"threshold": "nan"}, "threshold"),
        ({"cost": 65}, "in quotes"),
        ({"cost": "1:-5"}, "as in 1:5"),
        ({"top": 0.1, "cost": "1:5"}, "--top and --cost"),
    ],
)
def test_a_bad_rule_is_refused(lab, given, message):
    with pytest.raises(UserError, match=message):
        lab.train(people(), **given)
