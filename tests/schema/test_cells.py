import math
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from ensemble_pipeline import UserError
from ensemble_pipeline.schema.cells import as_text
from ensemble_pipeline.schema.column import Column
from ensemble_pipeline.schema.hashing import Vocabulary, mix, spelling_keys, text_keys, xxh64
from ensemble_pipeline.schema.names import find_column
from ensemble_pipeline.schema.nested import flatten
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.schema.stats import column_stats, narrow


@given(st.binary(max_size=100))
def test_the_hash_is_xxh64(data):
    assert xxh64(np.frombuffer(data, np.uint8), 0, len(data)) == xxhash.xxh64_intdigest(data)


def test_hashes_match_published_vectors():
    assert text_keys(pa.array(["abc"]))[0] == 0x44BC2CF5AD770999
    assert mix(np.uint64(0x9E3779B97F4A7C15)) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize(
    "spellings",
    [["7", "7.0", " 7 ", "07", "+7.00"], ["true", "True", "TRUE", "1"], ["false", "False", "0", "0.0"],
     ["é", "e\u0301", "é\u00a0"], [None, "", "  "]],
)  # fmt: skip
def test_spellings_of_one_category_share_a_key(spellings):
    assert len(set(text_keys(pa.array(spellings, pa.string())))) == 1


def test_different_categories_differ():
    cells = [
        "7",
        "70",
        "0.7",
        "-7",
        "7a",
        "a",
        "A",
        "NA",
        "",
        "1.2.0",
        "1.2",
        "9007199254740993",
        "9007199254740992",
    ]
    assert len(set(text_keys(pa.array(cells)))) == len(cells)


def test_numbers_in_a_category_column_are_keyed_as_their_text():
    typed = text_keys(as_text(pa.array([7.0, 0.5, 1e15, math.nan])))
    assert typed.tolist() == text_keys(pa.array(["7", "0.5", "1000000000000000", ""])).tolist()


@given(st.lists(st.integers(0, 2**64 - 1), unique=True, max_size=50), st.integers(0, 2**64 - 1))
def test_a_vocabulary_finds_its_keys(keys, other):
    found = Vocabulary(np.array(keys, np.uint64)).find(np.array([*keys, other], np.uint64))
    assert found.tolist() == [*range(len(keys)), keys.index(other) if other in keys else len(keys)]


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,5", None, 1.5),
        ("1.234,5", None, 1234.5),
        ("1,234.5", None, 1234.5),
        ("1,234,567", None, 1234567),
        ("1.234", ",", 1234),
        ("1,234", ",", 1.234),
        ("1,234", ".", 1234),
        ("0,123", None, 0.123),
        ("1\u202f234,5", None, 1234.5),
        ("(12.5)", None, -12.5),
        ("12.5-", None, -12.5),
        ("$(2,500.00)", None, -2500),
        (" $   (231.36)", None, -231.36),
        (" $   231.36 ", None, 231.36),
        ("(2.500,00) €", None, -2500),
        ("(25.0)%", None, -0.25),
        (" $ -   ", None, 0),
        ("- €", None, 0),
        ("\N{EN DASH}$2.50", None, -2.5),
        ("14.500,-", None, 14_500),
        ("Rs.800/-", None, 800),
        ("\u22123", None, -3),
        ("$1,200.50", None, 1200.5),
        ("45%", None, 0.45),
        ("1,5E+03", ",", 1500),
        (" 7 ", None, 7),
        ("True", None, 1),
    ],
)
def test_numbers_as_people_write_them(text, decimal, value):
    column = Column("x", "number")
    assert column.read_one(text, Spelling(decimal)) == (value, None)
    assert column.read(pa.array([text]), Spelling(decimal)).numbers.tolist() == [value]


def test_an_ambiguous_comma_is_not_guessed():
    with pytest.raises(UserError, match="--decimal"):
        Column("x", "number").read_one("1,234")


@pytest.mark.parametrize(
    "text",
    ["2024-03-14", "2024/3/14", "14.03.2024", "14/03/2024", "3/14/2024", "14 Mar 2024", "March 14, 2024",
     "14-Mar-24", "2024-03-14T02:00:00+02:00", "2024-03-14 00:00:00Z", "3/14/2024 12:00 AM"],
)  # fmt: skip
def test_dates_as_people_write_them(text):
    assert Column("x", "date").read(pa.array([text]), Spelling()).numbers.tolist() == [
        datetime(2024, 3, 14, tzinfo=UTC).timestamp()
    ]


@given(
    st.lists(
        st.sampled_from(
            ["1", "2.5", "-3", "", "NA", "yes", "red", "blue", "2024-01-02", "13/01/2024", None]
        ),
        max_size=40,
    ),
    st.integers(0, 40),
)
def test_the_census_of_parts_adds_up_to_that_of_the_whole(cells, cut):
    def stats(part):
        return column_stats(pa.array(part, pa.string()))

    assert stats(cells[:cut]) + stats(cells[cut:]) == stats(cells)


@given(
    st.lists(
        st.from_regex(r"(-0?[1-9]|[0-9])[0-9]?(\.[0-9]{1,3})?", fullmatch=True),
        min_size=1,
        max_size=5,
    )
)
def test_storing_text_as_numbers_loses_no_spelling(texts):
    cells = pa.array(texts)
    assert (spelling_keys(as_text(narrow(cells, Spelling())[1])) == spelling_keys(cells)).all()


def test_lists_give_their_length_sums_flags_and_values():
    cards = [
        {"id": 5, "cost": 2, "taunt": True, "type": "a"},
        {"id": 9, "cost": "3", "taunt": False, "type": "a"},
    ]
    assert flatten({"player": {"hero": {"hp": 30}, "hand": cards}, "tags": ["x", 2]}) == {
        "player.hero.hp": 30,
        "player.hand[]": 2,
        "player.hand[].id[]": ["5", "9"],
        "player.hand[].cost": 5,
        "player.hand[].taunt": 1,
        "player.hand[].type[]": ["a", "a"],
        "tags[]": 2,
        "tags[].value[]": ["x", "2"],
    }


def test_a_short_name_finds_the_exact_column_then_a_stored_one():
    columns = ["player.hero.hp", "player.hand[].hp", "opponent.hero.hp", "Age", "age"]
    assert find_column("player.hp", columns) == "player.hero.hp"
    assert find_column("player.hp", [*columns, "player.hp"]) == "player.hp"
    assert find_column("hand.hp", columns) == "player.hand[].hp"
    assert find_column("Age", columns) == "Age"
    with pytest.raises(UserError, match="could be any of"):
        find_column("hp", columns)
