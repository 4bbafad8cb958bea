"""A row scores the same however it arrives, or is refused."""

import json
import uuid
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from ensemble_pipeline import UserError
from ensemble_pipeline.catalog.frames import source_of_pandas
from tests.support import Lab, people


def customers(rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({
        "tenure": rng.integers(0, 72, rows),
        "monthly_fee": rng.uniform(0.5, 3, rows).round(3),
        "income": rng.integers(200, 900, rows) * 100,
        "plan": rng.choice(["Monthly", "Yearly", "NA"], rows),
        "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
    })  # fmt: skip
    logit = (table.income - 55_000) / 10_000 + 2 * table.monthly_fee - table.tenure / 20 - 2
    logit += 2 * (table.plan == "NA") - 2 * (table.plan == "Monthly")
    logit += (table.joined - table.joined.mean()).dt.days / 300
    return table.assign(y=rng.random(rows) < expit(logit))


TABLE = customers()
ROW = {"tenure": 30, "monthly_fee": 1.5, "income": 55_000, "plan": "Yearly", "joined": "2022-03-14"}


def in_german(table):
    incomes = table.income.map("{:,}".format).str.replace(",", ".")
    return table.assign(income=incomes).to_csv(index=False, sep=";", decimal=",")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("clean")).train(TABLE)


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("german"))
    return lab.train(lab.write(in_german(TABLE)))


def test_a_model_remembers_that_points_were_thousands(lab, german):
    row = ROW | {"income": 75_000, "monthly_fee": 2}
    alone = lab.predict(german.model, lab.write(in_german(pd.DataFrame([row])))).probability
    as_text = row | {"income": "75.000"}
    scores = [*alone, *german.proba([as_text]), *german.proba(pd.DataFrame([as_text]))]
    assert_allclose(scores, german.proba([row])[0], atol=1e-6)


def test_points_that_training_never_saw_as_thousands_are_refused_alone(lab, clean):
    batch = lab.predict(clean.model, lab.write(in_german(TABLE))).probability
    assert_allclose(batch, clean.proba(TABLE), atol=1e-6)
    alone = lab.write(in_german(pd.DataFrame([ROW | {"monthly_fee": 2}])))
    with pytest.raises(UserError, match=r"'55\.000' has either.*--decimal"):
        lab.predict(clean.model, alone)
    assert len(lab.predict(clean.model, alone, decimal=",")) == 1


def test_typed_numbers_never_pass_through_text(lab, clean):
    expected = clean.proba(TABLE)
    TABLE.to_excel(book := lab.folder / "book.xlsx", index=False)
    gap = TABLE.astype({"monthly_fee": object})
    gap.loc[0, "monthly_fee"] = "-"
    gap.to_excel(mixed := lab.folder / "mixed.xlsx", index=False)
    fees = [Decimal(f"{fee:.3f}") for fee in TABLE.monthly_fee]
    decimals = lab.write(TABLE.assign(monthly_fee=fees), "decimals.parquet")
    records = lab.write(gap.to_json(orient="records", lines=True, date_format="iso"), "r.jsonl")
    for path in (book, mixed, decimals, records):
        scores = lab.predict(clean.model, str(path), decimal=",").probability
        assert_allclose(scores[1:], expected[1:], atol=1e-6, err_msg=str(path))
    assert_allclose(lab.train(str(book), decimal=",").proba(TABLE), expected, atol=1e-6)


def test_excels_day_numbers_are_dates_unless_they_are_far_from_training(lab, clean):
    serials = TABLE.assign(joined=(TABLE.joined - pd.Timestamp("1899-12-30")).dt.days)
    for scores in (
        lab.predict(clean.model, serials).probability,
        clean.proba(serials),
        clean.proba(serials.astype(str).to_dict("records")),
    ):
        assert_allclose(scores, clean.proba(TABLE), atol=1e-6)
    with pytest.raises(UserError, match="'2022' is not a date"):
        clean.proba([ROW | {"joined": 2022}])


@pytest.mark.parametrize("name", ["Monthly Fee", "monthlyFee", "MONTHLY-FEE"])
def test_a_respelt_header_scores_the_same(lab, clean, name):
    respelt = TABLE.rename(columns={"monthly_fee": name})
    for scores in (
        lab.predict(clean.model, respelt).probability,
        clean.proba(respelt),
        clean.proba(respelt.to_dict("records")),
    ):
        assert_allclose(scores, clean.proba(TABLE), atol=1e-6)


def without(key):
    return {name: value for name, value in ROW.items() if name != key}


def refused_everywhere(lab, trained, record, message):
    for rows in ([record], [ROW, record]):
        with pytest.raises(UserError, match=message):
            trained.proba(rows)
        with pytest.raises(UserError, match=message):
            lab.predict(trained.model, lab.write("\n".join(map(json.dumps, rows)), "new.jsonl"))


@pytest.mark.parametrize("key", ["tenur", "tenure_months", "tenrue", "customerTenure"])
def test_a_key_that_resembles_an_absent_one_is_refused(lab, clean, key):
    refused_everywhere(lab, clean, without("tenure") | {key: 30}, f"'tenure'.*'{key}'")
    assert clean.proba([ROW | {key: 1}]) == clean.proba([ROW])


def test_absent_keys_are_empty_and_unrelated_ones_are_ignored(clean):
    empty = clean.proba([ROW | {"tenure": None}])
    assert clean.proba([without("tenure") | {"request": "a1", "town": 3}]) == empty


def test_a_word_for_a_number_in_a_lists_item_is_called_a_word(lab):
    table = people(100).assign(items=lambda t: [[{"cost": age}] for age in t.age])
    trained = lab.train(lab.write(table, "rows.parquet"))
    with pytest.raises(UserError, match=r"'items\[\].cost' holds a word"):
        trained.proba([{"age": 30, "items": [{"cost": "pending"}]}])


@pytest.mark.parametrize("value", [[66], {"value": 66}, []])
def test_a_list_or_an_object_for_a_number_is_refused(lab, clean, value):
    record, message = ROW | {"tenure": value}, "'tenure' holds a list or an object"
    refused_everywhere(lab, clean, record, message)
    for rows in ([record], [ROW, record]):
        with pytest.raises(UserError, match=message):
            clean.proba(pd.DataFrame(rows))


def test_na_that_pandas_has_made_empty_is_still_na(lab, clean):
    read = pd.read_csv(lab.write(TABLE))
    assert read.plan.isna().any()
    assert_allclose(clean.proba(read), clean.proba(TABLE), atol=1e-6)
    rows = [ROW | {"plan": "NA"}, ROW | {"plan": ""}, ROW | {"plan": np.nan}, without("plan")]
    assert np.ptp(clean.proba(rows)) == 0
    from_pandas = lab.train(read)
    assert_allclose(from_pandas.proba(TABLE), from_pandas.proba(read), atol=1e-6)


def test_na_and_empty_differ_where_training_held_both(lab):
    trained = lab.train(TABLE.replace({"plan": {"Monthly": None}}))
    namibia, nowhere = trained.proba([ROW | {"plan": "NA"}, ROW | {"plan": None}])
    assert namibia > nowhere + 0.3


def test_letter_case_that_training_did_not_tell_apart_is_one_value(clean):
    rows = [ROW | {"plan": plan} for plan in ("Monthly", "monthly", "MONTHLY ")]
    assert np.ptp([*clean.proba(rows), *clean.proba(pd.DataFrame(rows))]) < 1e-6


KINDS = np.arange(len(TABLE)) % 3
ODD_COLUMNS = {
    "uuid": [uuid.UUID(int=int(kind)) for kind in KINDS],
    "binary": [bytes([255, kind]) for kind in KINDS],
    "cut": pd.cut(np.where(np.arange(len(TABLE)) == 7, np.nan, KINDS), [-1, 0, 1, 2]),
    "timedelta": [timedelta(hours=int(kind), seconds=0.5) for kind in KINDS],
    "period": pd.period_range("2021-01", periods=3, freq="M")[KINDS],
    "sparse": pd.arrays.SparseArray(KINDS),
    "surrogate": [f"\ud83d{kind}" for kind in KINDS],
}


@pytest.mark.parametrize("name", ODD_COLUMNS)
def test_columns_of_unusual_types_work_in_frames_and_in_dicts(lab, clean, name):
    table = TABLE.assign(odd=ODD_COLUMNS[name])
    assert_allclose(clean.proba(table), clean.proba(TABLE), atol=0)
    table = table.assign(y=KINDS == 0)
    trained = lab.train(source_of_pandas(table, str(lab.folder), "rows").files[0].url)
    assert ((trained.proba(table) > 0.5) == table.y).mean() > 0.99
    assert_allclose(trained.proba(table.to_dict("records")), trained.proba(table), atol=1e-6)


def test_uuids_in_parquet_and_a_lone_surrogate_in_json_are_read(lab):
    table = pa.Table.from_pandas(TABLE.assign(y=KINDS == 0))
    keys = pa.array([key.bytes for key in ODD_COLUMNS["uuid"]], pa.uuid())
    pq.write_table(table.append_column("odd", keys), path := lab.folder / "keys.parquet")
    assert lab.train(str(path)).proba([{"odd": str(uuid.UUID(int=0))}]) > 0.8
    lines = (json.dumps({"y": int(k == 0), "odd\ud800": f"\ud83d{k}"}) for k in KINDS.tolist())
    trained = lab.train(lab.write("\n".join(lines), "halves.jsonl"))
    assert trained.proba([{"odd\ud800": "\ud83d0"}]) > 0.8


def test_an_unused_column_is_never_looked_at(clean):
    class Untouchable:
        def __str__(self):
            raise AssertionError

    endless = {}
    endless["again"] = endless
    for value in (Untouchable(), endless):
        table = TABLE[:3].assign(extra=[value] * 3)
        for rows in (table, table.to_dict("records")):
            assert_allclose(clean.proba(rows), clean.proba(TABLE[:3]), atol=1e-6)


def test_typed_dates_in_a_category_are_the_values_that_a_file_had(lab):
    table = TABLE.assign(joined=TABLE.joined.dt.to_period("Y").dt.to_timestamp())
    trained = lab.train(table, categorical=["joined"])
    expected = trained.proba(table.astype({"joined": str}))
    for rows in (table, table.to_dict("records")):
        assert_allclose(trained.proba(rows), expected, atol=1e-6)


def maybe(values):
    return st.none() | values


RECORDS = st.lists(
    st.fixed_dictionaries({
        "tenure": maybe(st.integers(0, 80)),
        "monthly_fee": maybe(st.integers(0, 3500).map(lambda n: n / 1000)),
        "income": maybe(st.integers(0, 99_999)),
        "plan": maybe(st.sampled_from(["Monthly", "yearly", "NA", "new, one", 'a "b"', "007", "é\nx"])),
        "joined": maybe(st.dates(pd.Timestamp("2019").date(), pd.Timestamp("2026").date()).map(str)),
    }),
    min_size=1,
    max_size=8,
)  # fmt: skip


@settings(max_examples=25)
@given(RECORDS, st.booleans())
def test_a_row_scores_the_same_alone_in_a_batch_as_a_dict_and_from_each_format(
    tmp_path_factory, clean, german, records, from_german
):
    lab, trained = Lab(tmp_path_factory.mktemp("rows")), german if from_german else clean
    table = pd.DataFrame(records, dtype=object).assign(row=range(len(records)))
    alone = [trained.proba([record])[0] for record in records]
    table.to_excel(book := lab.folder / "rows.xlsx", index=False)
    files = (
        lab.write(table),
        lab.write(table, "rows.parquet"),
        lab.write(table.to_json(orient="records", lines=True), "rows.jsonl"),
        str(book),
    )
    for rows in (records, table, pa.Table.from_pylist(records)):
        assert_allclose(trained.proba(rows), alone, atol=1e-6)
    for path in files:
        scored = lab.predict(trained.model, path, keep=["row"])
        assert scored.row.tolist() == table.row.tolist(), path
        assert_allclose(scored.probability, alone, atol=1e-6, err_msg=path)


NUMBERS_AS_TEXT = st.from_regex(r"[1-9][0-9]?([.,][0-9]{1,3})?([.,][0-9]{2})?", fullmatch=True)


@given(
    st.lists(NUMBERS_AS_TEXT, min_size=2, max_size=4), st.sampled_from(["income", "monthly_fee"])
)
def test_the_rows_beside_a_number_never_change_its_value(clean, german, cells, column):
    def first_score(trained, rows):
        try:
            return {round(trained.proba(rows)[0], 6)}
        except UserError:
            return set()

    records = [ROW | {column: cell} for cell in cells]
    ways = (records[:1], records, pd.DataFrame(records[:1]), pd.DataFrame(records))
    for trained in (clean, german):
        assert len(set().union(*(first_score(trained, rows) for rows in ways))) <= 1


def test_parquet_must_have_the_models_columns_even_if_it_holds_a_list(lab, clean):
    table = TABLE.assign(tags=[["a"]] * len(TABLE))
    scores = lab.predict(clean.model, lab.write(table, "whole.parquet")).probability
    assert_allclose(scores, clean.proba(TABLE), atol=1e-6)
    with pytest.raises(UserError, match="needs the column 'tenure'"):
        lab.predict(clean.model, lab.write(table.drop(columns="tenure"), "short.parquet"))


def trained_on(lab, spelt):
    """A model of one column, whose cells `spelt` makes from sizes between 0 and 1."""
    rng = np.random.default_rng(0)
    size = rng.random(400)
    y = rng.random(400) < expit(8 * size - 4)
    return lab.train(pd.DataFrame({"x": map(spelt, size), "y": y}))


@pytest.mark.parametrize(
    ("spelt", "cells"),
    [
        (lambda size: f"Rs. {size * 9e4:,.0f}", ["Rs. 74,200", 74_200]),
        (lambda size: f"{size * 5e3:,.0f} lbs.", ["2,858 lbs.", 2858]),
        (lambda size: f"{size * 5e3:,.0f} sq. ft.", ["3,332 sq. ft.", 3332]),
        (lambda size: f"{size * 9:.1f}M", ["5M", 5_000_000, "5000K", "5,000,000"]),
        (lambda size: f"{size:.0%}", ["45%", 0.45, "0.45"]),
        (lambda size: f"{size:.0%}", ["5000%", "5,000.0%"]),
        (lambda size: f"{int(size * 48) % 12 + 1:02}.{2020 + int(size * 4)}",
         ["10.2020", 10.202, "2020-10-01"]),
    ],
)  # fmt: skip
def test_equal_values_score_the_same_however_they_arrive(lab, spelt, cells):
    trained, scores = trained_on(lab, spelt), []
    for cell in cells:
        frame = pd.DataFrame({"x": [cell], "other": 1})
        scores += [*trained.proba([{"x": cell}]), *trained.proba(frame)]
        scores += [*lab.predict(trained.model, frame).probability]
    assert np.ptp(scores) < 1e-6


@pytest.mark.parametrize(
    ("spelt", "cell", "message"),
    [
        (lambda size: f"{int(size * 58)}:30", "1:02:10", "two parts"),
        (lambda size: f"{int(size * 58)}:30", "50 min", "two parts"),
        (lambda size: f"{size:.0%}", 50, "50% or as 0.5"),
        (lambda size: f"{size:.0%}", "50", "50% or as 0.5"),
    ],
)
def test_a_cell_whose_scale_training_left_open_is_refused(lab, spelt, cell, message):
    trained = trained_on(lab, spelt)
    for rows in ([{"x": cell}], pd.DataFrame({"x": [cell]})):
        with pytest.raises(UserError, match=message):
            trained.proba(rows)
    with pytest.raises(UserError, match=message):
        lab.predict(trained.model, pd.DataFrame({"x": [cell], "other": 1}))


def test_a_time_of_day_may_gain_seconds(lab):
    trained = trained_on(lab, lambda size: f"{int(size * 24)}:30")
    assert np.ptp(trained.proba([{"x": "17:30"}, {"x": "17:30:00"}])) == 0


def test_kept_cells_with_any_line_break_come_back_as_one_row_each(lab):
    notes = ["one\rtwo", "one\ntwo", "one\r\ntwo", "plain"]
    rows = lab.write(people(4).assign(note=notes), "new.parquet")
    assert lab.predict(lab.train(people()).model, rows, keep=["note"]).note.tolist() == notes
    assert (lab.folder / "predictions.csv").read_bytes().endswith(b",plain\n")
