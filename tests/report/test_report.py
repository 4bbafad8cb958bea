"""The report as a page."""

import os
import re
import shutil
from itertools import count

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import precision_score, recall_score

from tests.support import LOGISTIC, people, recipe_file

BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
SCRIPT = "<script>document.title='ran'</script>"
CUT_OFF = """[...document.querySelectorAll("td, th, img")]
  .filter(own => own.getBoundingClientRect().right > innerWidth).length"""


def test_a_name_like_a_formula_stays_text_in_explanations(lab):
    table = people().rename(columns={"age": "=SUM(1)"})
    assert "'=SUM(1)" in set(lab.predict(lab.train(table).model, table, explain=True).reason_1)


def report(lab, *arguments, **given):
    return lab.run(["report"], *arguments, **given).report


@pytest.fixture
def page():
    if not BROWSER:
        pytest.skip("no Chromium is on PATH or named by CHROMIUM")
    with sync_playwright() as playwright:
        yield (
            playwright.chromium.launch(executable_path=BROWSER).new_context(offline=True).new_page()
        )


@pytest.mark.slow
@pytest.mark.parametrize("sub_models", [2, 11, 14])
def test_the_report_works_offline_wide_and_narrow_and_users_text_stays_text(lab, page, sub_models):
    table = (
        people()
        .replace({"country": {"DE": SCRIPT}})
        .rename(columns={"age": SCRIPT, "income": "=SUM(1)"})
    )
    split = {"learner": "logistic", "structure": "by(country)", "features": {"subset": "rule"}}
    models = {f"a_rather_long_name_{number}": split for number in range(sub_models)}
    recipe = recipe_file(lab.folder, models, 2, subsets={"rule": {"k": sub_models}})
    table = table.assign(refund=table.y)
    vary = ["combine=average", "combine=stack"]
    run = lab.run(["report"], table, recipe, pipeline="sweep", vary=vary, test=table[:99], top=0.1)
    path, requests, complaints = lab.write(run.report, "report.html"), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(f"file://{path}")
    assert (page.locator("script").count(), requests, complaints) == (1, [f"file://{path}"], [])
    assert f"{run.results.ensemble.figures['test_logloss']:.4f}" in page.inner_text("#answer")
    assert "chosen on validation" in page.inner_text("#answer")
    assert "'refund' alone predicts the label" in page.inner_text(".warning")
    for section in ("#columns", "#segments", "#importance", "#effects", "#subsets"):
        assert SCRIPT in page.inner_text(section)
    assert page.evaluate("[...document.images].map(own => own.naturalWidth > 0)") == [True] * 5
    assert page.locator("figure:has(img) figcaption").count() == 5
    for width in (1400, 1024, 961, 768, 390, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(CUT_OFF) == 0


@pytest.mark.slow
def test_the_finder_gives_a_threshold_for_any_recall_precision_or_share(lab, page):
    run = lab.run(["report"], people(1500))
    page.goto(f"file://{lab.write(run.report, 'report.html')}")
    rows = pd.read_parquet(next(lab.folder.rglob("out_of_fold.parquet")))
    measures = {
        "recall": recall_score,
        "precision": precision_score,
        "flagged": lambda _, own: own.mean(),
    }
    for goal, wanted in (("recall", 77), ("precision", 83), ("flagged", 12.5)):
        page.select_option("#goal", goal)
        page.fill("#wanted", str(wanted))
        threshold = float(re.search(r"threshold of ([\d.]+)", page.inner_text("#found"))[1])
        reached = 100 * measures[goal](rows.label, rows.ensemble >= threshold)
        assert 0 <= (wanted - reached if goal == "flagged" else reached - wanted) < 0.4
    page.fill("#wanted", "120")
    assert "from 0 to 100" in page.inner_text("#found")


def test_the_report_opens_with_an_interval_and_with_what_time_has_cut(lab):
    models = LOGISTIC | {"slow": {"learner": "xgboost", "settings": {"rounds": 10**7}}}
    ticks = count(0, 0.001)
    given = {"time_limit": 20, "clock": lambda: next(ticks)}
    page = report(lab, people(), recipe_file(lab.folder, models), **given)
    opening = re.search(r'<p id="opening">(.*?)</p>', page)[1]
    auc, low, high = map(float, re.findall(r"([\d.]+)%", opening.replace("95% interval", ""))[:3])
    assert 70 < low < auc < high < 95
    assert "400 validation rows" in opening
    assert "cut 1 of the 2 sub-models that were to be blended: slow." in opening


def test_one_sub_model_is_not_compared_with_itself(lab):
    text = re.sub(r"<style>.*</style>|<[^>]*>", " ", report(lab, people()), flags=re.S)
    assert not re.search("Best single|gap|blend|correlation|The ensemble", text)


def test_test_rows_of_one_class_are_called_so(lab):
    assert "are all of one class" in report(lab, people(), test=people(50, 1).assign(y="no"))


def test_the_report_says_what_is_weighted(lab):
    page = report(lab, people().assign(w=range(400)), weight="w")
    assert ("weighted by “w”" in page, "<th>rows flagged" in page) == (True, False)
    assert "is weighted" not in report(lab, people())
