"""A file that is read in pieces gives what it gives whole."""

import csv
import gzip
import io
import json
import random

import pandas as pd
import pytest

from ensemble_pipeline import UserError
from ensemble_pipeline.reading import reader
from ensemble_pipeline.reading.pieces import WHOLE, between
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.table import sharing
from ensemble_pipeline.table.ingest import Ingestion, ingest_files, join_files
from tests.reading.support import joined, small_rows
from tests.support import InTurn

NOTES = ["desk", "sofa, red", 'a 5" tv', "two\nlines", "\n\nlate\r\n", 'ends in "\n', "é 東京", ""]
ROWS = small_rows(3000)


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(sharing, "_TASK_BYTES", 3000)


def read(lab, path, workers, encoding="utf-8", **request):
    """The cells, the notes and the number of tasks."""
    runner, request = InTurn(workers), Request(Reading(encoding=encoding), "y", **request)
    job = Ingestion(request, (), frozenset({"y"}), str(lab.folder / "parts"))
    table = join_files(ingest_files(runner, job, lab.source(path).files), "", "")
    sheets = list(table.sheets((0, len(table))))
    cells = {
        name: [cell for sheet in sheets for cell in as_text(sheet.cells(name)).to_pylist()]
        for name in table.stats
    }
    return cells, table.notes, runner.tasks


def same_in_pieces(lab, contents, tasks=1 + 8, **request):
    path = lab.write(contents, "table.parquet" if isinstance(contents, pd.DataFrame) else "t.csv")
    cells, notes, _ = read(lab, path, 1, **request)
    assert read(lab, path, 2, **request) == (cells, notes, tasks)
    return cells, notes


@pytest.mark.parametrize("seed", range(12))
def test_cells_with_quotes_and_line_breaks(lab, seed):
    rng, text = random.Random(seed), io.StringIO()
    names = rng.sample(["note", "x", "other", "y"], 4)
    rows = [
        {"note": rng.choice(NOTES), "x": str(n), "other": rng.choice(NOTES), "y": str(n % 2)}
        for n in range(2000)
    ]
    style = {"delimiter": rng.choice(",;\t"), "lineterminator": "\r\n", "quoting": seed % 2}
    writer = csv.DictWriter(text, names, **style)
    writer.writeheader()
    writer.writerows(rows)
    cells, _ = same_in_pieces(lab, text.getvalue())
    assert cells == {name: [row[name] or None for row in rows] for name in names}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_letters_beyond_ascii(lab, encoding):
    text = joined(ROWS).replace("desk", "bücher").encode(encoding)
    cells, _ = same_in_pieces(lab, text, encoding=encoding)
    assert cells["query"].count("bücher") == 1000


def test_only_the_ends_of_the_file_lose_their_units_and_totals(lab):
    rows = [["kg", "", ""], *sorted(ROWS, key=lambda row: row[2]), ["", "", "1500"]]
    cells, notes = same_in_pieces(lab, "Report\n\n" + joined(rows) + ",,\n" * 50)
    assert (len(cells["y"]), len(notes)) == (3000, 2)


def test_a_long_blank_end_hides_no_totals(lab):
    text = joined([*ROWS, ["15000", "Total", ""]]) + ",,\n" * 11_000
    assert len(same_in_pieces(lab, text, tasks=1 + 4)[0]["y"]) == 3000
    assert len(same_in_pieces(lab, text, tasks=1 + 4, scoring=True)[0]["y"]) == 3001


def test_empty_rows_are_all_scored(lab):
    text = joined([own for row in ROWS for own in (row, ["", "", ""])])
    assert len(same_in_pieces(lab, text, scoring=True)[0]["y"]) == 5999


def test_repeated_headers_are_left_out(lab):
    cells, notes, _ = read(lab, lab.write(joined(ROWS[:500]) * 6), 2)
    assert (len(cells["y"]), len(notes)) == (3000, 1)


def test_json_lines(lab):
    records = [
        {"y": n % 2, "a": {"b": "x\ny"}} | ({"late": n} if n > 900 else {}) for n in range(1000)
    ]
    cells, _ = same_in_pieces(lab, "\n".join(map(json.dumps, records)))
    assert cells["late"][899:902] == [None, None, "901"]


def test_parquet_by_its_row_groups(lab):
    frame, file = pd.DataFrame({"x": range(9000), "y": [0, 1] * 4500}), io.BytesIO()
    frame.to_parquet(file, row_group_size=2000)
    cells, _ = same_in_pieces(lab, file.getvalue(), tasks=1 + 5)
    assert cells["x"] == list(map(str, range(9000)))


def test_what_cannot_be_cut_is_read_whole(lab):
    same_in_pieces(lab, gzip.compress(joined(ROWS).encode(), 0), tasks=1 + 1)
    same_in_pieces(lab, joined(ROWS).encode("utf-16"), tasks=1 + 1, encoding="utf-16")
    same_in_pieces(lab, joined(ROWS).replace("\n", "\r"), tasks=1 + 1)


def test_a_cut_inside_a_cell_is_noticed_and_the_file_is_read_again(lab, monkeypatch):
    """Both sides of this cut would pass for rows."""
    head = joined([[query, x, y] for x, query, y in ROWS], "\t", ("query", "x", "y"))
    text = head + '"first line\nsecond line"\t1\t0\n' + head.partition("\n")[2]
    monkeypatch.setattr(reader, "cut_text", lambda *_: between([text.index("second line")]))
    cells, _ = same_in_pieces(lab, text, tasks=1 + 2 + 1)
    assert cells["query"][3000] == "first line\nsecond line"


@pytest.mark.parametrize("bad", ["1,2,3,4", "Total,7", '1,"open,0'])
def test_a_fault_names_its_line_in_the_file(lab, monkeypatch, bad):
    head = joined(ROWS[:2000]) + bad + "\n"
    path = lab.write(head + joined(ROWS[2000:], header=()))
    with pytest.raises(UserError, match="line 2,002"):
        read(lab, path, 2)
    monkeypatch.setattr(reader, "cut_text", lambda *_: between([len(head)]))
    with pytest.raises(UserError, match="line 2,002"):
        read(lab, path, 2)


def test_files_that_are_a_fair_share_each_are_not_cut(lab):
    for number in range(8):
        lab.write(joined(ROWS), f"log/{number}.csv")
    groups = sharing.group_files(lab.source(str(lab.folder / "log")).files)
    assert sharing.cut_groups(InTurn(2), groups, Request(Reading(), "y")) == [[WHOLE]] * 8
