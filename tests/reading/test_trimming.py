import io

import pandas as pd
import pyarrow as pa
import pytest

from ensemble_pipeline import UserError
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.table import ingestion
from tests.reading.support import joined, rows_of, sheets_of
from tests.support import people

HEADER = ["name", "age", "fee", "plan", "y"]
ROWS = [[f"n{n}", f"{20 + n % 50}", f"{n % 9}.5", "ab"[n % 2], f"{n % 3 // 2}"] for n in range(60)]
AGES, FEES = (f"{sum(float(row[j]) for row in ROWS):g}" for j in (1, 2))
UNITS = [
    ["", "years", "EUR", "", ""],
    ["", "-", "-", "", ""],
    ["text", "[a]", "1/s", "a or b", "0/1"],
    ["", "years", "EUR", "", "1"],
]
TOTALS = [
    ["Total", AGES, FEES, "", ""],
    ["Total", AGES, FEES, "", "20"],
    ["Total", AGES, FEES, "", "1"],
    ["Average", "41.2", "4.3", "", "0.33"],
    ["Yhteensä", AGES, FEES, "", "20"],
    ["", AGES, FEES, "", "0"],
    ["", "", "", "", "Grand total"],
    ["", "", "", "", "20"],
]
REAL = [
    ["Total", "33", "4.5", "a", "1"],
    ["Total", "33", "4.5", "", "1"],
    ["n99", "99999", "99999", "", "1"],
    ["n99", "forty", "", "", "1"],
    ["n99", "refused", "refused", "", "0"],
    ["n99", "forty", "ten", "a", "0"],
    ["", "", "", "", "1"],
    ["n99", "33", "4.5", "a", "maybe"],
]


def workbook(rows):
    pd.DataFrame(rows, columns=HEADER).to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


def text(rows):
    return joined(rows, header=HEADER)


@pytest.mark.parametrize("saved", [text, workbook])
@pytest.mark.parametrize("rows", [[row, *ROWS] for row in UNITS] + [[*ROWS, row] for row in TOTALS])
def test_a_row_of_units_or_totals_is_left_out_of_training_with_a_note(lab, rows, saved):
    path = lab.write(saved(rows))
    assert rows_of(path) == rows_of(lab.write(saved(ROWS), "clean"))
    (note,) = (note for sheet in sheets_of(path) for note in sheet.notes)
    assert path in note
    assert ("totals" if rows[0] in ROWS else "units") in note


def test_several_rows_of_totals_may_be_set_apart_and_short(lab):
    assert rows_of(lab.write(text([*ROWS, [], TOTALS[1], TOTALS[3], ["Total: 60 rows"]]))) == ROWS


def test_totals_are_found_at_the_end_of_a_large_file_that_is_sorted_by_its_label(lab):
    rows = sorted(ROWS * 5000, key=lambda row: row[-1])
    path = lab.write(text([*rows, ["", "12450000", "1305000", "", "100000"]]))
    assert sum(map(len, sheets_of(path))) == len(rows)


@pytest.mark.parametrize("row", REAL)
def test_a_real_row_is_kept_at_either_end(lab, row):
    assert len(rows_of(lab.write(text([row, *ROWS])))) == len(ROWS) + 1
    assert len(rows_of(lab.write(text([*ROWS, row])))) == len(ROWS) + 1


def test_typed_columns_are_trimmed_too():
    from ensemble_pipeline.reading.trimming import Trimmer

    batch = pa.record_batch(
        {"fee": [1.5, 2.5, None, 3.5, 4.5, 5.5, 6.5, 24.0], "y": [0, 1, None, 0, 1, 0, 1, 3]}
    )
    trimmed = Trimmer(batch.schema.names, Request(Reading(), "y")).trim([batch])
    assert pa.Table.from_batches(trimmed)["y"].to_pylist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("delimiter", ",\t")
def test_at_scoring_a_line_of_bare_delimiters_is_a_row_except_at_the_end(lab, delimiter):
    engine, table = lab.engine(), people(50)
    schema = lab.run(["schema"], table).schema
    header, *lines = table.to_csv(index=False, sep=delimiter).splitlines()
    bare = delimiter * 5
    for gaps in ([bare], [bare, "", "  "], [delimiter * 2]):
        path = lab.write("\n".join([header, bare, *lines[:9], *gaps, *lines[9:], bare, bare, ""]))
        assert (
            len(
                ingestion.ingest_by_schema(
                    engine, lab.source(path), Reading(), schema, labelled=False
                )
            )
            == 52
        )
        assert (
            len(
                ingestion.ingest_by_schema(
                    engine, lab.source(path), Reading(), schema, labelled=True
                )
            )
            == 50
        )


@pytest.mark.parametrize("saved", [text, workbook])
def test_at_scoring_each_row_keeps_its_place(lab, saved):
    rows = [UNITS[0], *ROWS[:9], [""] * 5, *ROWS[9:], TOTALS[0]]
    found = rows_of(lab.write(saved(rows)), scoring=True)
    assert [row[0] or "" for row in found] == [row[0] for row in rows]


def test_at_scoring_the_sparse_first_rows_of_a_headerless_file_are_rows(lab):
    path = lab.write("5,,\n,,\n6,a,1\n7,b,0\n")
    assert len(rows_of(path, label="c3", headerless=3, scoring=True)) == 4


def test_in_one_column_empty_quotes_are_a_row_and_a_blank_line_is_not(lab):
    path = lab.write('fee\n1\n""\n\n  \n2\n')
    assert rows_of(path, landmarks=("fee",), scoring=True) == [["1"], [None], ["2"]]


WHOLE = joined(ROWS, header=HEADER)


@pytest.mark.parametrize("scoring", [False, True])
@pytest.mark.parametrize(
    "contents",
    [
        WHOLE + "\n(60 rows affected)\n",
        WHOLE + "(60 rows)\n",
        WHOLE + "\x1a",
        WHOLE.rstrip() + "\x1a",
        joined([["----", "---", "---", "----", "-"], *ROWS], header=HEADER),
        joined(ROWS[:30], header=HEADER) + joined(ROWS[30:], header=HEADER),
        joined(ROWS[:30], header=HEADER) + "\ufeff" + joined(ROWS[30:], header=HEADER),
    ],
    ids=["sqlcmd", "psql", "ctrl-z", "ctrl-z in a row", "underline", "cat", "cat with a mark"],
)
def test_what_exports_add_to_a_table_is_never_a_row(lab, contents, scoring):
    assert rows_of(lab.write(contents), scoring=scoring) == ROWS


def test_any_other_footer_is_named_as_one(lab):
    with pytest.raises(UserError, match=r"line 63 .*'Made by SalesTool'.* footer"):
        rows_of(lab.write(WHOLE + "\nMade by SalesTool\n"), scoring=True)


@pytest.mark.parametrize("indent", [0, 2])
@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "values"])
def test_other_json_layouts_of_pandas_are_refused_with_the_right_one(lab, orient, indent):
    with pytest.raises(UserError, match="orient='records'"):
        rows_of(lab.write(people(20).to_json(orient=orient, indent=indent), "rows.json"))


def test_records_with_numbered_keys_are_still_records(lab):
    assert rows_of(lab.write('{"a": {"0": 1, "1": 2}}\n' * 2, "rows.json")) == [[1, 2]] * 2
