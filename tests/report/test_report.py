import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import precision_score, recall_score

from ensemble_pipeline.metrics import tally
from ensemble_pipeline.report.curves import cuts_at
from tests.support import people, recipe_file

BROWSER = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
SCRIPT = "<script>document.title='ran'</script>"


def test_the_table_of_thresholds_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    logits, label = rng.normal(size=500), rng.integers(0, 2, 500)
    cuts = cuts_at(tally(logits, label, np.ones(500)), np.array([0.5]))
    assert [*cuts.precision, *cuts.recall] == pytest.approx(
        [precision_score(label, logits > 0), recall_score(label, logits > 0)]
    )


def test_a_name_like_a_formula_stays_text_in_explanations(lab):
    table = people().rename(columns={"age": "=SUM(1)"})
    assert "'=SUM(1)" in set(lab.predict(lab.train(table).model, table, explain=True).reason_1)


def report(lab, *arguments, **given):
    return lab.run(["report"], *arguments, **given).report


@pytest.mark.skipif(not BROWSER, reason="no Chromium is on PATH or named by CHROMIUM")
@pytest.mark.slow
def test_the_report_works_offline_wide_and_narrow_and_users_text_stays_text(lab):
    table = (
        people()
        .replace({"country": {"DE": SCRIPT}})
        .rename(columns={"age": SCRIPT, "income": "=SUM(1)"})
    )
    recipe = recipe_file(lab.folder, {"split": {"learner": "logistic", "structure": "by(country)"}})
    run = lab.run(["report"], table.assign(refund=table.y), recipe)
    path, requests, complaints = lab.write(run.report, "report.html"), [], []
    with sync_playwright() as playwright:
        page = (
            playwright.chromium.launch(executable_path=BROWSER).new_context(offline=True).new_page()
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(f"file://{path}")
        assert (page.locator("script").count(), requests, complaints) == (0, [f"file://{path}"], [])
        assert f"{run.row()['validation_logloss']:.4f}" in page.inner_text("#answer")
        assert "'refund' alone predicts the label" in page.inner_text(".warning")
        for section in ("#columns", "#segments", "#importance"):
            assert SCRIPT in page.inner_text(section)
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        )
        for width in (1400, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_report_says_what_is_weighted(lab):
    page = report(lab, people().assign(w=range(400)), weight="w")
    assert ("weighted by “w”" in page, "rows flagged" in page) == (True, False)
    assert "weighted" not in report(lab, people())
