"""What training makes of a column, and that none of its information is lost."""

import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from ensemble_pipeline import UserError
from tests.support import people

ROWS = 600
RNG = np.random.default_rng(0)
SIZE = RNG.permutation(ROWS) / ROWS
LABEL = RNG.random(ROWS) < expit(8 * SIZE - 4)
NOISE = RNG.integers(0, 4, ROWS)
AMOUNTS = (100 + 900 * SIZE).round(2)


def table(x, y=LABEL):
    return pd.DataFrame({"x": x, "noise": NOISE, "y": y})


def understood(lab, data, **options):
    """The numbers that the column `x` gives in training, its column, and the run's notes."""
    run = lab.split(data, **options)
    labelled = run.folds.labelled
    place = [feature.columns for feature in labelled.feature_set.features].index(("x",))
    assert labelled.feature_set.is_number(place)
    numbers = labelled.read((0, labelled.training_rows)).frame.numbers[place]
    return numbers, run.schema["x"], " ".join(run.table_summary.notes)


def days(moments):
    return (pd.DatetimeIndex(moments).as_unit("s").asi8 / 86400).tolist()


@pytest.mark.parametrize(
    "words",
    [["tbd", "pending", "see note", "refused"], ["withheld"] * 48, [f"w{n}" for n in range(30)]],
    ids=["four words", "one word in 8%", "thirty words at the top"],
)
def test_a_column_of_mostly_numbers_is_numbers_and_its_words_are_named(lab, words):
    numbers, _, notes = understood(lab, table([*words, *AMOUNTS[len(words) :]]))
    assert_allclose(numbers, [*[np.nan] * len(words), *AMOUNTS[len(words) :]])
    assert f"'{min(words)}' ({words.count(min(words))})" in notes


def test_the_words_among_numbers_still_inform_the_model(lab):
    x, y = AMOUNTS.astype(object), LABEL.copy()
    x[:40], y[:40], x[40:80], y[40:80] = "refused", True, "pending", False
    trained = lab.train(table(x, y))
    rows = [{"x": value, "noise": 1} for value in ("refused", "pending", 150, "950")]
    refused, pending, low, high = trained.proba(rows)
    assert (refused > pending + 0.4, high > low + 0.6) == (True, True)
    assert_allclose(trained.proba(pd.DataFrame(rows)), [refused, pending, low, high], atol=1e-6)


def test_measurements_beside_a_word_that_fills_most_cells_are_numbers(lab):
    x = np.where(np.arange(ROWS) % 4, "not tested", AMOUNTS.astype(str))
    assert_allclose(understood(lab, table(x))[0][::4], AMOUNTS[::4])


def test_a_word_that_no_sample_meets_is_named_too(lab, monkeypatch):
    monkeypatch.setattr("ensemble_pipeline.table.usable._SAMPLE_CELLS", 1)
    rows = pd.concat([table(AMOUNTS)] * 30, ignore_index=True).astype({"x": object})
    rows.loc[[7001, 11_003], "x"] = "tbd", "see note"
    numbers, _, notes = understood(lab, rows)
    assert np.flatnonzero(np.isnan(numbers)).tolist() == [7001, 11_003]
    assert "'see note' (1), 'tbd' (1)" in notes


def test_a_word_among_dates_is_empty_there(lab):
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta((SIZE * 900).astype(int), "D")
    numbers, _, notes = understood(lab, table(["soon", "later", "tbd", "x", *dates[4:].date]))
    assert (np.isnan(numbers[:4]).all(), numbers[4:].tolist()) == (True, days(dates[4:]))
    assert "'soon' (1)" in notes


@pytest.mark.parametrize(
    "codes",
    [["042", "0042", "250.1", "250.10", "V58", "V59"], ["042", "0042", "1.1", "1.10", "7", "8"],
     ["a", "A", "b", "B", "é", "É"]],
)  # fmt: skip
def test_spellings_that_training_tells_apart_stay_apart(lab, codes):
    trained = lab.train(table(codes * 100, [True, False] * 300))
    rows = [{"x": code, "noise": 1} for code in codes]
    for scores in (trained.proba(rows), lab.predict(trained.model, pd.DataFrame(rows)).probability):
        assert np.round(scores).tolist() == [1, 0] * 3


def test_a_bare_zero_never_tells_codes_apart(lab):
    trained = lab.train(table(["7", "7.0", "8", "V1", "V2", "V3"] * 100, [True, False] * 300))
    assert np.ptp(trained.proba([{"x": x, "noise": 1} for x in (7, 7.0, "7", "7.0", "07")])) == 0


@pytest.mark.parametrize(
    "x",
    [
        500_000 + SIZE * 9e6 // 1,
        (AMOUNTS * 100).round(),
        1.6e9 + SIZE * 3e7 // 1,
        1.6e9 + SIZE * ROWS // 1,
        1_600_000_000_000_000_000 + (SIZE * 3e16).astype(int),
    ],
    ids=["even incomes", "cents", "epoch seconds", "one for each second", "epoch nanoseconds"],
)
@pytest.mark.parametrize("in_order", [False, True])
def test_whole_numbers_that_never_repeat_are_kept(lab, x, in_order):
    rows = table(x.astype(np.int64))
    rows = rows.sort_values("x") if in_order else rows
    assert_allclose(understood(lab, rows)[0], rows.x)


def test_numbers_are_ids_by_their_name_or_if_they_count_rows_unless_declared(lab):
    rows = table(RNG.permutation(ROWS) + 1).assign(customer_id=RNG.choice(10**9, ROWS, False))
    assert [c.name for c in lab.split(rows).schema.used] == ["noise"]
    kept = lab.split(rows, number=["x", "customer_id"]).schema.used
    assert [(c.name, c.kind) for c in kept] == [
        (name, "number") for name in ("customer_id", "noise", "x")
    ]
    with pytest.raises(UserError, match="--number: 'country' holds no number"):
        lab.split(people(), number=["country"])


def test_whether_a_column_of_ids_is_empty_is_kept(lab):
    trained = lab.train(table([f"ref-{n}x" if yes else None for n, yes in enumerate(LABEL)]))
    filled, empty = trained.proba([{"x": "ref-new", "noise": 1}, {"noise": 1}])
    assert filled > 0.9 > 0.1 > empty


MOMENTS = pd.Timestamp("2019-01-01") + pd.to_timedelta((SIZE * 1.5e8).astype(int), "s")
MONTHS = MOMENTS.to_period("M").to_timestamp()


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        *((f, MONTHS) for f in ("%b-%Y", "%m.%Y", "%Y-%m", "%m/%Y", "%B %Y", "%b-%y")),
        *((f, MOMENTS.floor("D")) for f in ("%d.%m.%y", "%m.%d.%Y", "%d%b%Y", "%Y年%m月%d日")),
        ("%d%b%Y:%H:%M:%S", MOMENTS),
        ("%Y%m%dT%H%M%SZ", MOMENTS),
        ("%d-%b-%y %I.%M.%S.000000 %p", MOMENTS),
        ("%d. %B %Y", MOMENTS.floor("D")),
        ("%Y-%m-%d %H:%M:%S EST", MOMENTS + pd.Timedelta(hours=5)),
        ("%a %b %d %H:%M:%S CET %Y", MOMENTS - pd.Timedelta(hours=1)),
        ("%Y-%m-%d %H:%M:%S Asia/Tokyo", MOMENTS - pd.Timedelta(hours=9)),
        ("%a, %d %b %Y %I:%M:%S %p GMT+0200", MOMENTS - pd.Timedelta(hours=2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_in_many_spellings_are_dates(lab, spelling, expected):
    assert_allclose(understood(lab, table(MOMENTS.strftime(spelling)))[0], days(expected))


def test_german_months_are_read(lab):
    cells = ["17. September 2023", "1. März 2024", "24. Dez. 2022"] * 200
    expected = days(["2023-09-17", "2024-03-01", "2022-12-24"] * 200)
    assert understood(lab, table(cells))[0].tolist() == expected


@pytest.mark.parametrize("numbers", [[1.2, 2.2, 3.2], [1.2015, 1.2021, 1.2034]])
def test_fractions_that_resemble_a_month_and_a_year_stay_numbers(lab, numbers):
    assert understood(lab, table(numbers * 200))[0].tolist() == numbers * 200


SECONDS = (SIZE * 86_000).astype(int) // 60 * 60
CLOCKS = pd.Timestamp(0) + pd.to_timedelta(SECONDS, "s")
YEAR = 365.25 * 86_400
RACES = 1200 + (SIZE * 4000).astype(int)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (CLOCKS.strftime("%H:%M"), SECONDS),
        (CLOCKS.strftime("%I:%M %p"), SECONDS),
        ([f"{s // 1200}:{s // 60 % 20:02}:45" for s in SECONDS], SECONDS + SECONDS // 1200 * 2400 + 45),
        ([f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0:") for s in RACES], RACES),
        ([f"{s // 3600}h {s // 60 % 60}m" for s in SECONDS], SECONDS),
        ([f"PT{s // 3600}H{s // 60 % 60}M" for s in SECONDS], SECONDS),
        (pd.to_timedelta(SECONDS * 9, "s").astype(str), SECONDS * 9),
        (["1d", "2h", "30 min"] * 200, [86_400, 7200, 1800] * 200),
        ([f"₹{amount}" for amount in AMOUNTS], AMOUNTS),
        ([f"{amount} USD" for amount in AMOUNTS], AMOUNTS),
        ([f"{amount} points" for amount in AMOUNTS], AMOUNTS),
        (["2 kg", "1.5 kg", "500 g"] * 200, [2, 1.5, 0.5] * 200),
        (["$1.2M", "$950k", "$800"] * 200, [1.2e6, 9.5e5, 800] * 200),
        (["$(1.2)M", "$950k", "5 kUSD"] * 200, [-1.2e6, 9.5e5, 5000] * 200),
        (["2.9M", "950,000", "20"] * 200, [2.9e6, 9.5e5, 20] * 200),
        (["2.9m", "950000", "1.1m"] * 200, [2.9e6, 9.5e5, 1.1e6] * 200),
        (["2.9B", "1B", "7B"] * 200, [2.9e9, 1e9, 7e9] * 200),
        (["800m", "1500", "400m"] * 200, [800, 1500, 400] * 200),
        (["6 months", "9 years", "2 yrs"] * 200, np.array([0.5, 9, 2] * 200) * YEAR),
        (["1y 11m", "6m", "2y"] * 200, np.array([23 / 12, 0.5, 2] * 200) * YEAR),
        (["2 hours", "3 hrs", "30m"] * 200, [7200, 10_800, 1800] * 200),
        (["P1YT5M", "P1M", "PT5M"] * 200, [YEAR + 300, YEAR / 12, 300] * 200),
        (["4 bars", "1 bar", "2 bars"] * 200, [4, 1, 2] * 200),
        ([f"${amount * 3:,.2f}/mo" for amount in AMOUNTS], AMOUNTS * 3),
        (["123.45 CR", "20.00 DR", "7.50 Cr"] * 200, [123.45, -20, 7.5] * 200),
    ],
    ids=lambda value: value[0] if isinstance(value[0], str) else "",
)  # fmt: skip
def test_times_durations_and_amounts_with_units_are_numbers(lab, cells, expected):
    assert_allclose(understood(lab, table(cells))[0], expected)


def test_a_unit_at_scoring_is_converted_or_refused(lab):
    trained = lab.train(table([f"{amount} kg" for amount in AMOUNTS]))
    scores = trained.proba([{"x": x, "noise": 1} for x in ("500 kg", 500, "0.5 t", "500000g")])
    assert np.ptp(scores) < 1e-6
    with pytest.raises(UserError, match="'500 km' is not a number in kg"):
        trained.proba([{"x": "500 km"}])
    with pytest.raises(UserError, match="'€5' is not a number in usd"):
        lab.train(table([f"${amount}" for amount in AMOUNTS])).proba([{"x": "€5"}])


def test_currencies_that_cannot_be_converted_are_told_apart(lab):
    trained = lab.train(
        table(np.char.add(np.where(LABEL, "$", "¥"), RNG.permutation(AMOUNTS).astype(str)))
    )
    dollars, yen = trained.proba([{"x": "$500", "noise": 1}, {"x": "500 JPY", "noise": 1}])
    assert dollars > 0.9 > 0.1 > yen


@pytest.mark.parametrize(("first", "last"), [(1945, 1999), (1950, 2008), (2019, 2034)])
def test_years_of_two_digits_stay_in_order_and_the_model_keeps_the_rule(lab, first, last):
    dates = pd.DatetimeIndex([f"{first + n % (last - first + 1)}-07-16" for n in range(ROWS)])
    rows = table(dates.strftime("%d/%m/%y"))
    numbers, _, notes = understood(lab, rows)
    assert numbers.tolist() == days(dates)
    assert f"{first} to {last}" in notes
    alone = lab.train(rows).model.frame([{"x": f"16/07/{first % 100}"}])
    assert alone.numbers[1].tolist() == days(dates[:1])


def test_dates_that_may_start_with_the_year_are_not_guessed(lab):
    rows = table(MOMENTS.strftime("%y-%m-%d"))
    with pytest.raises(UserError, match="--dates ymd"):
        lab.split(rows)
    assert understood(lab, rows, dates="ymd")[0].tolist() == days(MOMENTS.floor("D"))
    older = MOMENTS.floor("D") - pd.DateOffset(years=21)
    assert understood(lab, table(older.strftime("%y-%m-%d")))[0].tolist() == days(older)


@pytest.mark.parametrize("zeros", [2100, 70_000])
def test_the_whole_column_decides_its_decimal_mark(lab, zeros):
    cells = ["3.728", *["0"] * zeros, "3.728", "6.875,31"]
    lines = [f"{cell};{n % 2}" for n, cell in enumerate(cells)]
    numbers = understood(lab, lab.write("\n".join(["x;y", *lines])))[0]
    assert numbers[[0, -2, -1]].tolist() == [3728, 3728, 6875.31]


def test_points_that_nothing_explains_are_not_guessed(lab):
    lines = [f"{20 + n % 70}.{n % 9}00;{n % 2}" for n in range(ROWS)]
    path = lab.write("\n".join(["x;y", *lines]))
    with pytest.raises(UserError, match="--decimal"):
        lab.split(path)
    assert understood(lab, path, decimal=",")[0][0] == 20_000


def test_small_files_that_write_dates_differently_each_keep_their_own_order(lab):
    halves = table(MOMENTS.strftime("%d/%m/%Y"))[:300], table(MOMENTS.strftime("%m/%d/%Y"))[300:]
    files = [lab.write(half, f"part-{n}.csv") for n, half in enumerate(halves)]
    assert understood(lab, files)[0].tolist() == days(MOMENTS.floor("D"))


def test_many_small_files_cost_one_task_and_one_part(lab):
    rows = people(2000)
    for start in range(0, 2000, 10):
        lab.write(rows[start : start + 10], f"many/{start}.csv")
    run = lab.split(str(lab.folder / "many"))
    folds = run.folds
    assert (len(folds.labelled.table.parts), run.engine.runner.tasks < 10) == (1, True)
    assert folds.labelled.training().frame.numbers[0].tolist() == rows.age.tolist()


def test_a_row_without_a_label_decides_no_type(lab):
    rows = table(AMOUNTS.astype(object), LABEL.astype(object))
    rows.loc[300, ["x", "y"]] = "subtotal", None
    numbers, _, notes = understood(lab, rows)
    assert (numbers.tolist(), "subtotal" in notes) == (np.delete(AMOUNTS, 300).tolist(), False)


def test_a_dropped_column_is_never_looked_at(lab):
    rows = table(AMOUNTS).assign(odd=["01/02/2024", "13/14/2024"] * 300, key=uuid.uuid4())
    assert lab.split(rows, drop=["odd"]).schema["odd"].left_out == "dropped, as asked"
