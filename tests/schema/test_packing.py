"""The quick forms of text give what plain Python does."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest

from ensemble_pipeline.reading.unquoted import split_unquoted
from ensemble_pipeline.schema.cells import as_floats
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.schema.packing import as_codes, as_small_integers

WORDS = [None, "", " ", "a", "a\0", "\0", "é東", "12345678", "123456789", "12345678x" * 5, "y" * 45]


def drawn(rng, letters, most):
    return "".join(rng.choices(letters, k=rng.randrange(most + 1)))


@pytest.mark.parametrize("seed", range(10))
def test_codes_give_back_every_cell(seed):
    rng = random.Random(seed)
    cells = [rng.choice([*WORDS, drawn(rng, "ab", 12)]) for _ in range(3 * 3**seed)]
    coded = as_codes(pa.array(cells, pa.string())[1:])
    assert coded.dictionary_decode().to_pylist() == cells[1:]
    assert len(coded.dictionary) == len(set(cells[1:]))


def test_only_a_number_that_keeps_its_spelling_is_stored_as_one():
    rng = random.Random(0)
    edges = ["127", "128", "-128", "-129", "32767", "32768", "99999999", "-9999999", "-0", "-", ""]
    for text in edges + [drawn(rng, "0011223456789-+./: é", 9) for _ in range(3000)]:
        numbers = as_small_integers(pa.array(["x", text, None, "1", text])[1:])
        if re.fullmatch(r"0|-?[1-9]\d*", text) and len(text) <= 8:
            assert numbers.to_pylist() == [int(text), None, 1, int(text)]
            np.testing.assert_equal(as_floats(numbers[1:]), [np.nan, 1, int(text)])
        else:
            assert numbers is None, text


@pytest.mark.parametrize("seed", range(20))
def test_text_without_quotes_is_split_at_its_delimiters(seed):
    rng = random.Random(seed)
    names = list("abcdefg"[: rng.randrange(2, 8)])
    rows = [[drawn(rng, "a1 é\0", rng.choice([1, 30])) for _ in names] for _ in range(1 + seed**2)]
    end = rng.choice(["\n", "\r\n"])
    text = end.join(map(",".join, rows)) + rng.choice([end, ""])
    table = split_unquoted(text.encode(), ",", names)
    table.validate(full=True)
    assert [list(row.values()) for row in table.to_pylist()] == [
        [cell or None for cell in row] for row in rows
    ]


@pytest.mark.parametrize("text", [b"1,2,3\n4\n", b"1,2\n\n3,4\n", b"1,2\r3\n", b"1\n", b"1,2,\n"])
def test_uneven_lines_are_left_to_the_parser(text):
    assert split_unquoted(text, ",", ["a", "b"]) is None


@pytest.mark.parametrize("step", [1, 3, 1000])
def test_a_vocabulary_finds_close_and_distant_keys_alike(step):
    keys = np.random.default_rng(0).permutation(500).astype(np.uint64) * np.uint64(step)
    wanted = np.r_[keys, keys.max() + np.uint64(1), np.uint64(2**63)]
    assert Vocabulary(keys).find(wanted).tolist() == [*range(500), 500, 500]
