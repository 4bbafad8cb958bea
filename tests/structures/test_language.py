from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble_pipeline import UserError
from ensemble_pipeline.structures.language import Structure, parse


def levels(inner):
    counts = st.integers(2, 999)
    return st.one_of(
        st.builds(Structure, st.sampled_from(["shards", "folds"]), counts, inner=inner),
        st.builds(Structure, st.just("shards"), rows=counts, inner=inner),
        st.builds(
            Structure,
            st.sampled_from(["by", "without"]),
            st.integers(1, 9),
            column=st.text(min_size=1),
            inner=inner,
        ),
    )


structures = st.recursive(
    st.just(Structure()), lambda own: levels(st.lists(own, max_size=2).map(tuple)), max_leaves=4
)
pieces = st.sampled_from(
    [
        "by",
        "shards",
        "folds",
        "all",
        "(",
        ")",
        ",",
        "size",
        "rows",
        "=",
        "3",
        "0",
        "a",
        '"',
        "'",
        " ",
    ]
)


@given(structures)
def test_printing_and_parsing_round_trip(structure):
    assert parse(str(structure)) == structure


@given(st.text() | st.lists(pieces).map("".join))
def test_any_text_gives_a_structure_or_a_clear_error(text):
    with suppress(UserError):
        assert isinstance(parse(text), Structure)


def test_the_papers_equation_one():
    heroes = (Structure("by", column="opponent.hero"), Structure("by", column="my hero"))
    assert parse("shards( 30, by(opponent.hero),by('my hero') )") == Structure(
        "shards", 30, inner=heroes
    )


@pytest.mark.parametrize(
    ("text", "expected", "place"),
    [
        ("shard(3)", "all, shards", 0),
        ("by(a, size=0)", "at least 1", 11),
        ("by(a", "',' or", 4),
        ("folds(1)", "at least 2", 6),
        ("all all", "the end", 4),
        ("by(a," * 5000, "at most 8 levels", 40),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_points_at_the_place(text, expected, place):
    with pytest.raises(UserError, match=expected) as refusal:
        parse(text)
    assert str(refusal.value).splitlines()[-1] == " " * (2 + place) + "^"
