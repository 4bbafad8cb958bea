"""Limited runs, to their end, on a clock that only the fits move."""

from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from ensemble_pipeline.execution.cache import load
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.report.tables import leaderboard_frame
from ensemble_pipeline.report.terminal import Terminal
from tests.support import EVERY_LEARNER, Lab, people, recipe_file
from tests.training.support import SetClock, work, worker

LIMIT = 100
ENDLESS = 1000


@pytest.fixture(autouse=True)
def _workers(monkeypatch):
    for name in ("first", "second"):
        monkeypatch.setitem(LEARNERS, name, worker(name))


def limited(lab, models, outputs=("figures",), table=None, validation=None, **given):
    recipe = recipe_file(lab.folder, models, validation=validation or {})
    table = people() if table is None else table
    return lab.run(outputs, table, recipe, time_limit=LIMIT, clock=SetClock(), **given)


def statuses(run):
    return {entry.model: entry.status for entry in run.figures.leaderboard}


def spans(run, name):
    return [load(file).span for file in run.fits.files[name]]


@pytest.mark.parametrize(
    ("structure", "given"),
    [
        ("all", {}),
        ("all", {"time": "day"}),
        ("by(country)", {}),
        ("all", {"validation": {"large_rows": 1000, "shard_cells": 10_000}}),
    ],
    ids=["folds", "refit", "chunks", "shards"],
)
def test_endless_fits_use_the_limit_and_leave_the_reserve(lab, structure, given):
    models = {
        "one": work(ENDLESS, 3, structure=structure),
        "two": work(ENDLESS, 3, "second", structure=structure),
    }
    run = limited(lab, models, table=people(2000).assign(day=lambda t: t.index // 20), **given)
    assert 0.9 * LIMIT < run.engine.budget.spent <= LIMIT - run.plan.reserve
    assert run.row()["fit_seconds"] == run.engine.budget.spent
    assert min(run.row(name)["fit_seconds"] for name in models) > LIMIT / 4


def test_time_that_one_learner_leaves_passes_to_the_next(tmp_path_factory):
    def seconds_left_by(needs):
        models = {"one": work(needs, 10), "two": work(ENDLESS, 10, "second")}
        return limited(Lab(tmp_path_factory.mktemp("run")), models).row("two")["fit_seconds"]

    saved = 3 * (10 - 1)
    assert seconds_left_by(1) - seconds_left_by(10) == pytest.approx(saved, abs=1)


def test_a_spare_comes_last_wherever_the_recipe_lists_it(lab):
    models = {"spare": work(2, 2, spare=True), "one": work(5, 5), "two": work(5, 5, "second")}
    run = limited(lab, models)
    assert min(spans(run, "spare"))[0] == SetClock.START + 2 * 3 * 5
    assert not any(status.shortfall for status in statuses(run).values())


@pytest.mark.parametrize(("needs", "cut"), [(10, None), (28, "no_time")])
def test_a_spare_is_fitted_only_with_room_and_takes_none_from_the_others(lab, needs, cut):
    run = limited(lab, {"one": work(needs, 10), "spare": work(15, 15, spare=True)})
    assert statuses(run)["spare"].cut == cut
    assert run.row("one")["fit_seconds"] == 3 * needs


def test_what_was_cut_or_stopped_is_reported_everywhere(lab, capsys):
    models = {
        "quick": work(1, 1),
        "slow": work(ENDLESS, 10, "second"),
        "dear": work(ENDLESS, ENDLESS),
        "spare": work(10, 10, spare=True),
    }
    run = limited(lab, models, ["results"])
    words = leaderboard_frame(run.figures.leaderboard).set_index("model").status
    assert words["quick"] in ("used", "no weight")
    assert words["slow"] == "used; stopped by the time limit"
    assert words["dear"] == words["spare"] == "cut: no time left"
    assert list(run.results.recipe.models) == ["quick", "slow"]
    Terminal().leaderboard(run.results)
    assert (
        "Stopped by the time limit: slow.\nCut: no time left: dear, spare."
        in capsys.readouterr().out
    )
    (page,) = [file.read_text() for file in lab.folder.rglob("report.html")]
    assert page.count("; stopped by the time limit<") == 1
    assert page.count(">cut: no time left<") == 2


def test_a_stream_that_runs_out_of_time_says_how_far_it_got(lab, monkeypatch):
    logistic = LEARNERS["logistic"]

    def start(opening, job, settings):
        state = logistic.streaming.start(opening, job, settings)

        def advance(_, batch):
            job.clock.spent += len(batch) / 100

        monkeypatch.setattr(type(state), "advance", advance)
        return state

    slow = replace(logistic, streaming=replace(logistic.streaming, start=start))
    monkeypatch.setitem(LEARNERS, "logistic", slow)
    models = {"own": {"learner": "logistic"}}
    run = limited(lab, models, table=people(20_000), validation={"large_rows": 5000})
    status = statuses(run)["own"]
    assert 0.5 < status.rows_seen < 0.8
    assert str(status) == f"used; time ran out after {status.rows_seen:.0%} of the rows"


@pytest.mark.parametrize(
    ("claims", "workers", "words"),
    [
        (1, 1, "a few seconds."),
        (20, 2, "roughly 30 seconds."),
        (200, 100, "roughly 3 minutes. --time-limit sets a bound."),
    ],
)
def test_a_run_without_a_limit_says_how_long_it_will_take(lab, capsys, claims, workers, words):
    """Three folds keep at most three workers busy."""
    recipe = recipe_file(lab.folder, {"own": work(1, claims)})
    Terminal().forecast(lab.run(["plan"], people(), recipe, workers=workers).plan)
    assert capsys.readouterr().out.endswith(f"Fitting one sub-model will take {words}\n")


def test_test_rows_steer_nothing(lab):
    recipe = recipe_file(lab.folder, EVERY_LEARNER)
    alone, *beside = (
        Lab(lab.folder / str(number)).train(people(), recipe, test=test).proba(people())
        for number, test in enumerate([(), people(300, 1), people(50, 2)])
    )
    assert_array_equal(beside, [alone, alone])


def test_under_a_limit_only_the_number_of_test_rows_counts(tmp_path_factory):
    rows = people(300, 1)
    tests = [rows, rows.assign(y=rows.y.map({"yes": "no", "no": "yes"})), people(100_000, 1)]
    models = {"one": work(ENDLESS, 10), "two": work(1, 1, "second")}
    first, flipped, many = (
        limited(Lab(tmp_path_factory.mktemp("run")), models, test=test) for test in tests
    )
    assert first.row()["test_auc"] == pytest.approx(1 - flipped.row()["test_auc"])
    assert first.plan.reserve == flipped.plan.reserve < many.plan.reserve
    assert_array_equal(first.proba(rows), flipped.proba(rows))
    assert many.row("one")["fit_seconds"] < first.row("one")["fit_seconds"]
