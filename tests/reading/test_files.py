import bz2
import csv
import functools
import gzip
import http.server
import io
import json
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ensemble_pipeline import UserError
from tests.support import SHARED, Lab, needs_public_tables, people

TABLE = people()
CLEAN = TABLE.to_csv(index=False)
LINES = CLEAN.splitlines()


def workbook(**sheets):
    with pd.ExcelWriter(buffer := io.BytesIO()) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2)
    return buffer.getvalue()


VARIANTS = {
    "semicolons.csv": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs.txt": TABLE.to_csv(index=False, sep="\t"),
    "spaces.csv": CLEAN.replace(",", ", "),
    "spaces-and-quotes.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(
        '","', '", "'
    ),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "mixed-ends.csv": CLEAN.replace("\n", "\r\n", 99),
    "bom.csv": "\ufeff" + CLEAN,
    "blank-rows.csv": "\n".join(["", *LINES[:9], "", "   ", *LINES[9:], "", ",,,,,", ""]),
    "spaces.txt": TABLE.to_csv(index=False, sep=" "),
    "gzip-without-an-ending": gzip.compress(CLEAN.encode()),
    "title.csv": "Export of 14 March; all rows\n\n" + CLEAN,
    "title-with-the-label.csv": "y,,,,,\ntarget,y\n" + CLEAN,
    "wide-text-above.csv": "a,b,c,d,e,f\n" + CLEAN,
    "padded.csv": CLEAN.replace(",", "  ,  "),
    "header-case.csv": "\n".join([LINES[0].upper(), *LINES[1:]]),
    "trailing-commas.csv": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "reordered.csv": TABLE.iloc[:, ::-1].to_csv(index=False),
    "thousands.csv": TABLE.assign(income=TABLE.income.map("{:,.2f}".format)).to_csv(index=False),
    "zipped.CSV.GZ": gzip.compress(CLEAN.encode()),
    "zipped.csv.bz2": bz2.compress(CLEAN.encode()),
    "records.jsonl": TABLE.to_json(orient="records", lines=True),
    "array.json": TABLE.to_json(orient="records", indent=2),
    "table.parquet": TABLE,
    "book.xlsx": workbook(rows=TABLE),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("clean")).train(TABLE, id="id")


@pytest.mark.parametrize("name", VARIANTS)
def test_the_same_table_saved_another_way_trains_and_scores_the_same(lab, clean, name):
    path = lab.write(VARIANTS[name], name)
    assert_allclose(lab.train(path, id="id").proba(TABLE), clean.proba(TABLE), atol=1e-6)
    predictions = lab.predict(clean.model, path)
    assert_allclose(predictions.probability, clean.proba(TABLE), atol=1e-6)
    assert predictions.id.tolist() == TABLE.id.tolist()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named_as_the_cause_and_then_read(lab, clean, encoding):
    path = lab.write(CLEAN.encode(encoding))
    with pytest.raises(UserError, match=r"table\.csv.*--encoding"):
        lab.train(path)
    assert_allclose(
        lab.train(path, id="id", encoding=encoding).proba(TABLE), clean.proba(TABLE), atol=1e-6
    )


def test_a_named_sheet_is_read(lab, clean):
    path = lab.write(
        workbook(notes=pd.DataFrame({"note": ["see the next sheet"]}), rows=TABLE), "book.xlsx"
    )
    assert_allclose(
        lab.predict(clean.model, path, sheet="rows").probability, clean.proba(TABLE), atol=1e-6
    )
    with pytest.raises(UserError, match="Did you mean 'rows'"):
        lab.train(path, sheet="row")
    with pytest.raises(UserError, match=r"--sheet.*'notes', 'rows'"):
        lab.train(path)


@pytest.mark.parametrize("label", ["", "all"])
def test_rows_of_units_and_totals_change_nothing_in_training(lab, clean, label):
    lines = [LINES[0], f",years,EUR,,,{label}", *LINES[1:], f"Total,17000,800000,,,{label}"]
    trained = lab.train(lab.write("\n".join(lines)), id="id")
    assert_allclose(trained.proba(TABLE), clean.proba(TABLE), atol=1e-6)


def test_quoted_cells_stay_whole_across_the_blocks_of_a_large_file(lab, clean):
    table = people(40_000).assign(note='one, "two"\nthree\r\n' + "x" * 100)
    predictions = lab.predict(clean.model, table, "out.parquet", keep=["note"])
    assert predictions.id.tolist() == table.id.tolist()
    assert set(predictions.note) == {table.note[0]}


def test_files_are_matched_by_name_and_a_new_column_is_empty_before(lab):
    early, late = TABLE[:200].drop(columns="income"), TABLE[200:].iloc[:, ::-1]
    trained = lab.train([lab.write(early, "monday.csv"), lab.write(late, "friday.csv")])
    assert_allclose(
        trained.proba(TABLE), lab.train(pd.concat([early, late])).proba(TABLE), atol=1e-6
    )
    assert "'income': absent from" in trained.table_summary.notes[0]


def test_folder_names_give_a_column_and_markers_are_skipped(lab):
    for country, rows in TABLE.groupby("country"):
        lab.write(rows.drop(columns="country"), f"lake/country={country}/part-0.parquet")
    lab.write("", "lake/_SUCCESS")
    expected = lab.train(TABLE.sort_values("country", kind="stable")).proba(TABLE)
    assert_allclose(lab.train(str(lab.folder / "lake")).proba(TABLE), expected, atol=1e-6)
    assert_allclose(
        lab.train(str(lab.folder / "lake/*/*.parquet")).proba(TABLE), expected, atol=1e-6
    )


def test_odd_names_work_and_show_as_typed(lab):
    names = ["a.b", "my col", "x[0]", "größe", "Age", "age", "a"]
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 7)), columns=names).assign(
        y=lambda t: t["Age"] > t["age"]
    )
    trained = lab.train(table)
    assert set(trained.importance) == set(names)
    assert trained.row()["validation_auc"] > 0.98
    assert_allclose(
        lab.predict(trained.model, table.iloc[:, ::-1]).probability, trained.proba(table), atol=1e-6
    )


def test_ids_come_back_as_typed(lab, clean):
    ids = ["007", "9007199254740993", "1.50", "1e3"]
    assert lab.predict(clean.model, TABLE[:4].assign(id=ids)).id.tolist() == ids
    records = json.dumps({"id": 9007199254740993, "age": 30}) + "\n" + json.dumps({"age": 40})
    assert lab.predict(clean.model, lab.write(records, "r.jsonl")).id.tolist() == [ids[1], ""]


@pytest.mark.parametrize("gap", ["", "?", "NA", "null", " "])
def test_a_late_gap_leaves_a_number_column(lab, gap):
    table = people(70_000).astype({"age": object})
    table.loc[69_999, "age"] = gap
    folds = lab.split(table).folds
    ages = folds.labelled.training().frame.numbers[0]
    assert np.flatnonzero(np.isnan(ages)).tolist() == [69_999]


def test_numbers_can_be_declared_codes(lab):
    assert lab.train(TABLE, categorical=["age"]).model.schema["age"].kind == "category"


def test_vast_numbers_harm_no_other_row(lab, clean):
    table = TABLE.astype({"income": object})
    table.loc[:3, "income"] = ["inf", "-inf", "1e39", "-1e300"]
    trained = lab.train(table)
    assert np.isfinite(trained.proba(table)).all()
    assert np.abs(trained.proba(TABLE) - clean.proba(TABLE)).mean() < 0.02


def test_dates_give_the_same_features_in_any_spelling(lab):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(TABLE.age * 5, "D")
    iso = lab.train(TABLE.assign(age=days.dt.strftime("%Y-%m-%d")))
    expected = iso.proba(TABLE.assign(age=days))
    assert iso.row()["validation_auc"] > 0.75
    for spelling in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"):
        table = TABLE.assign(age=days.dt.strftime(spelling))
        assert_allclose(lab.predict(iso.model, table).probability, expected, atol=1e-6)
        assert_allclose(lab.train(table).proba(table), expected, atol=1e-6)


def test_ambiguous_dates_get_a_message_and_a_setting(lab):
    table = TABLE.assign(day=[f"0{1 + n % 9}/0{1 + n % 7}/2024" for n in range(400)])
    with pytest.raises(UserError, match=r"'day'.*--dates"):
        lab.train(table)
    assert lab.train(table, dates="dmy").model.schema["day"].kind == "date"


def test_a_headerless_file_may_lack_the_label_at_scoring(lab):
    table = TABLE[["age", "y", "country", "income"]]
    model = lab.train(lab.write(table.to_csv(index=False, header=False)), label="c2").model
    with_label = lab.predict(model, lab.write(table.to_csv(index=False, header=False)))
    without = lab.predict(
        model, lab.write(table.drop(columns="y").to_csv(index=False, header=False))
    )
    assert len(with_label) == 400
    assert with_label.equals(without)


BROKEN = {
    "long-row.csv": (
        "\n".join([*LINES[:300], LINES[300] + ",9", *LINES[301:]]),
        "line 301 has 7 cells",
    ),
    "long-first-row.csv": (
        "\n".join([LINES[0], LINES[1] + ",9", *LINES[2:]]),
        "line 2 has 7 cells",
    ),
    "short-row.csv": ("\n".join([*LINES[:300], "1,2", *LINES[301:]]), "line 301 has 2 cells"),
    "open-quote.csv": (
        "\n".join([*LINES[:300], '1,2,3,DE,True,"no', *LINES[301:]]),
        "line 301 opens a quote",
    ),
    "cut-off.csv.gz": (
        gzip.compress(people(9000).to_csv(index=False).encode())[:-4000],
        r"cut off or damaged after line \d",
    ),
    "empty.csv": ("", "empty"),
    "header-only.csv": (LINES[0], "has 0 rows"),
    "twice.csv": (CLEAN.replace("income", "age", 1), "'age' appears more than once"),
    "comment.jsonl": ('// export\n{"y": 1, "a": 2}\n', "line 1 is not valid JSON"),
    "broken.jsonl": ('{"y": 1, "a": 2}\n{"y": 0, "a"\n', "line 2 is not valid JSON"),
    "cut-off.parquet.x": (TABLE.to_parquet()[:-100], "cut off or damaged"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_its_line(lab, name):
    contents, message = BROKEN[name]
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        lab.train(lab.write(contents, name))


def test_a_url_is_read_and_its_credentials_are_not_kept(lab, clean):
    lab.write(TABLE, "served/rows.csv")
    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=lab.folder / "served"
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}/rows.csv?token=hunter2"
        trained = lab.train(url, id="id")
        with pytest.raises(UserError, match="cannot be fetched") as refusal:
            lab.train(url.replace("rows", "none"))
        server.shutdown()
    assert_allclose(trained.proba(TABLE), clean.proba(TABLE), atol=1e-6)
    assert "hunter2" not in str(refusal.value) + repr(trained.table_summary) + repr(trained.folds)


@needs_public_tables
@pytest.mark.parametrize(
    ("train", "label", "score", "rows", "auc"),
    [("adult.data.gz", "c15", "adult.test.gz", 16281, 0.89), ("bank.csv.gz", "y", "bank.csv.gz", 4521, 0.86),
     ("telco.csv.gz", "Churn", "telco.csv.gz", 7043, 0.83)],
)  # fmt: skip
def test_public_files_work_as_published(lab, train, label, score, rows, auc):
    trained = lab.train(str(SHARED / "as-published" / train), label=label)
    assert trained.row()["validation_auc"] > auc
    assert len(lab.predict(trained.model, str(SHARED / "as-published" / score))) == rows
    assert lab.drift(trained.model, str(SHARED / "as-published" / score)) == ()
