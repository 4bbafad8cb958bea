import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ensemble_pipeline import UserError, limits
from tests.reading.support import cells_of, joined, rows_of, small_rows

HEADER = ["x", "query", "y"]
STRAY_QUOTES = {
    "far apart": {(300, 1): '"Big deal', (500, 1): 'tv 42"'},
    "in the head": {(3, 1): '"Big deal', (9, 1): 'tv 42"'},
    "in neighbouring rows": {(300, 1): '"Big deal', (301, 1): 'tv 42"'},
    "in the first column": {(300, 0): '"7', (310, 0): '7"'},
    "in two columns": {(300, 0): '"7', (310, 1): 'tv 42"'},
    "alone in their cells": {(300, 1): '"', (310, 1): '"'},
    "never closed": {(300, 1): '"Big deal'},
}


def with_cells(cells, count=600):
    rows = small_rows(count)
    for (row, column), cell in cells.items():
        rows[row][column] = cell
    return rows


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows([HEADER, *rows])
    return text.getvalue()


@pytest.mark.parametrize("case", STRAY_QUOTES)
def test_stray_quotes_between_tabs_are_characters(lab, case):
    rows = with_cells(STRAY_QUOTES[case])
    assert rows_of(lab.write(joined(rows, "\t"))) == rows
    assert rows_of(lab.write(joined(rows, "\t", header=None)), label="c3") == rows


@pytest.mark.parametrize("delimiter", ",;|")
@pytest.mark.parametrize("case", STRAY_QUOTES)
def test_a_stray_quote_between_other_delimiters_is_refused_with_its_line(lab, case, delimiter):
    line = min(STRAY_QUOTES[case])[0] + 2
    with pytest.raises(UserError, match=f"line {line} .*opens a quote"):
        rows_of(lab.write(joined(with_cells(STRAY_QUOTES[case]), delimiter)))


@pytest.mark.parametrize(
    "text",
    [
        "x,y,query\n" + "1,0,a\n0,1,b\n" * 9 + '1,0,"Big\n2,1,tv"\n',
        "y,query\n" + "".join(f"n{n},a\n" for n in range(18)) + 'm,"Big\no,b\np,tv"\n',
    ],
)
def test_swallowed_rows_are_noticed_though_their_values_are_new(lab, text):
    with pytest.raises(UserError, match="line 20 opens a quote"):
        rows_of(lab.write(text))


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_cell_that_only_starts_with_quoted_words_is_as_typed(lab, delimiter):
    rows = with_cells({(300, 1): '"Big" deal', (400, 1): 'a 5" nail'})
    assert rows_of(lab.write(joined(rows, delimiter))) == rows


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_cell_of_several_lines_stays_whole_though_its_lines_are_as_wide_as_rows(lab, delimiter):
    address = f"12 Main St{delimiter} Apt 4\nSpringfield{delimiter} IL"
    rows = with_cells({(2, 1): address, (300, 1): address, (400, 1): "one\r\n\r\ntwo\n"})
    assert rows_of(lab.write(written(rows, delimiter=delimiter))) == rows


@pytest.mark.parametrize("first", [1, 300])
@pytest.mark.parametrize("quoted", [True, False])
def test_escaped_quotes_and_backslashes_are_as_typed_wherever_the_first_comes(lab, first, quoted):
    said = 'say "hi", then "bye"' if quoted else 'say "hi"'
    cells = {(first, 1): said, (2, 1): r"CORP\nina", (400, 1): r"\\host\new", (401, 1): "C:\\"}
    rows = with_cells(cells)
    mark = '"' if quoted else ""
    escaped = [[x, mark + query.replace('"', '\\"') + mark, y] for x, query, y in rows]
    assert rows_of(lab.write(joined(escaped))) == rows


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_writer_that_escapes_backslashes_too_is_understood(lab, quoting):
    rows = with_cells({(2, 1): r"CORP\nina", (3, 1): "C:\\", (300, 1): 'a, "b"', (301, 1): '42"'})
    text = written(rows, doublequote=False, escapechar="\\", quoting=quoting)
    assert rows_of(lab.write(text)) == rows


def test_json_in_a_cell_keeps_its_own_escapes(lab):
    rows = with_cells({(300, 1): r'{"said": "a \"b\"", "path": "C:\\"}'})
    assert rows_of(lab.write(written(rows))) == rows
    assert rows_of(lab.write(joined(rows, "\t"))) == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab ,;\t"\r\n', max_size=6).map("a{}".format), min_size=1, max_size=12),
    st.sampled_from(",;\t| "),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(lab, queries, delimiter, quoting):
    rows = with_cells({(20 + n, 1): query for n, query in enumerate(queries)}, 40)
    assert rows_of(lab.write(written(rows, delimiter=delimiter, quoting=quoting))) == rows


def test_no_row_depends_on_where_a_block_ends(lab, monkeypatch):
    cells = {(n, 1): 'one\r\n"two", three' for n in range(0, 40, 3)}
    rows = with_cells(cells, 50)
    path = lab.write(written(rows) + "1,2\r\n")
    for size in range(40, 55):
        monkeypatch.setattr(limits, "LINE_BYTES", size)
        with pytest.raises(UserError, match=f"line {52 + len(cells)} has 2 cells"):
            rows_of(path)
        assert rows_of(lab.write(written(rows), "whole.csv")) == rows


@pytest.mark.parametrize("delimiter", [" ", "    ", " \t", "\x01", "~"])
def test_any_delimiter_under_which_the_header_names_the_label_is_found(lab, delimiter):
    rows = small_rows(40)
    found = rows_of(lab.write(joined(rows, delimiter)))
    assert [[cell.strip() for cell in row] for row in found] == rows


def test_columns_aligned_with_spaces_are_read_with_or_without_a_header(lab):
    rows = with_cells({(5, 1): "big sofa"}, 40)
    lines = [f"{x:>7} {f'{query!r}'.replace(chr(39), chr(34)):<12}{y} \n" for x, query, y in rows]
    assert rows_of(lab.write("      x query       y\n" + "".join(lines))) == rows
    assert rows_of(lab.write("".join(lines)), label="c3") == rows


def test_two_single_spaces_enclose_an_empty_cell(lab):
    assert cells_of(lab.write(joined(with_cells({(5, 1): ""}), " ")))["query"][5] is None


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("delimiter", ",\t ")
def test_a_header_that_is_one_name_short_leaves_the_first_cell_as_the_row_name(
    lab, delimiter, count
):
    rows = small_rows(count)
    named = [[f'"{n}"', x, f'"{query}"', y] for n, (x, query, y) in enumerate(rows, 1)]
    columns = cells_of(lab.write(joined(named, delimiter, [f'"{name}"' for name in HEADER])))
    assert list(columns) == ["row_id", *HEADER]
    assert columns["x"] == [x for x, _, _ in rows]


def test_a_lone_row_with_a_cell_too_many_is_not_shifted(lab):
    with pytest.raises(UserError, match="line 2 has 4 cells"):
        rows_of(lab.write("x,query,y\n1,200,desk,0\n"))


@pytest.mark.parametrize(
    "cells",
    [["New York", "San Jose"], ["1,5", "2,5"], ["a;b", "c"], ["my hometown", "a b", "c d", "e f"]],
)
def test_a_file_of_one_column_is_not_split(lab, cells):
    path = lab.write("Home Town\n" + "\n".join(cells))
    assert cells_of(path, landmarks=("home_town",)) == {"Home Town": cells}


def test_a_respelt_header_is_found_under_a_title(lab):
    path = lab.write("Export,of,March\nMonthly Fee;Plan-Name\n1,5;a\n2,5;b\n")
    columns = cells_of(path, landmarks=("monthly_fee", "planName"))
    assert columns == {"Monthly Fee": ["1,5", "2,5"], "Plan-Name": ["a", "b"]}


@pytest.mark.parametrize(
    ("row", "delimiter"),
    [(["1,5", "2,5", "3,5", "0"], ";"), (["a", "1,2,3,4,5", "0"], "\t"), (["a|b", "2", "0"], ",")],
)
def test_without_a_header_marks_inside_cells_are_not_taken_for_the_delimiter(lab, row, delimiter):
    assert rows_of(lab.write(joined([row] * 9, delimiter, None)), label="c3") == [row] * 9


def test_a_word_in_free_text_does_not_make_spaces_the_delimiter(lab):
    rows = [["one two", "0"], ["so y so late", "1"], ["three", "0"], ["a b c d", "1"]]
    assert rows_of(lab.write(joined(rows, header=["text", "spam"]))) == rows
