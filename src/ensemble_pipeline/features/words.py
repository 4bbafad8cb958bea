"""Cut text into hashed words, pairs of words and runs of characters, in any script.

The tokens are saved in models, so nothing here changes within a format version. That is why
characters are classed by fixed ranges, and not by the Unicode tables of the Python at hand.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from ensemble_pipeline.arrays import Integers, compiled, compiled_in_place, inlined
from ensemble_pipeline.schema.hashing import mix
from ensemble_pipeline.schema.spelling import EMPTY_WORDS
from ensemble_pipeline.tokens import TELLING, Tokens, starts_of

MOST_CHARACTERS = 5000
# Runs of characters are taken from the start of a text only. A long one has words enough.
SPELT_CHARACTERS = 200
_SHORTEST_RUN, _LONGEST_RUN = 2, 4

_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0+")
_U = np.uint64
_SPACE, _ZERO, _NINE = b" 09"
_WORD, _PAIR, _RUN = _U(1), _U(2), _U(3)
# Each of these characters is a word by itself: marks, symbols, and scripts written without spaces.
_ALONE = (
    (0x21, 0x2F), (0x3A, 0x40), (0x5B, 0x60), (0x7B, 0xBF),  # Latin marks
    (0x60C, 0x60C), (0x61B, 0x61F), (0x6D4, 0x6D4), (0x964, 0x965),  # Arabic and Indic marks
    (0xE00, 0x109F), (0x1780, 0x17FF),  # Thai, Lao, Tibetan, Burmese; Khmer
    (0x2010, 0x2BFF), (0x1F000, 0x1FAFF),  # Marks and symbols; emoji
    (0x2E80, 0x9FFF), (0xF900, 0xFAFF), (0x20000, 0x3FFFF),  # Chinese and Japanese
)  # fmt: skip


@cache
def _stands_alone() -> Integers:
    table = np.zeros(0x110000, np.bool_)
    for first, last in _ALONE:
        table[first : last + 1] = True
    return table


def plain_text(cell: str) -> str:
    """Without differences of letter case, white space or Unicode form."""
    text = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
    if whole := _WHOLE_NUMBER.fullmatch(text):  # A frame may hold the cell `5` as 5.0.
        return whole[1]
    return "" if text in EMPTY_WORDS else text[:MOST_CHARACTERS]


@inlined
def _code(key: np.uint64) -> np.uint32:
    return np.uint32(mix(key) >> _U(33))


@compiled_in_place
def _words(text: Integers, alone: Integers, codes: Integers) -> int:
    """Write the codes of the words and of the pairs of neighbours, and return their number.

    A pair without digits is marked as telling.
    """
    count, key, before, last_digit = 0, _WORD, _U(0), -2
    words = 0
    for i, character in enumerate(text):
        if character == _SPACE:
            continue
        if _ZERO <= character <= _NINE:
            last_digit = words
        key = mix(key + _U(character))
        if i + 1 == len(text) or alone[character] or text[i + 1] == _SPACE or alone[text[i + 1]]:
            codes[count] = _code(key)
            count += 1
            if before:
                mark = 0 if words - last_digit < 2 else TELLING
                codes[count] = _code(mix(before + _PAIR) + key) + mark
                count += 1
            key, before = _WORD, key
            words += 1
    return count


@compiled_in_place
def _runs(text: Integers, codes: Integers) -> int:
    """The same for runs of characters. All digits are alike, so a run shows a number's shape."""
    count = 0
    for start in range(-1, len(text)):
        key = _RUN
        for i in range(start, min(start + _LONGEST_RUN, len(text) + 1)):
            character = text[i] if 0 <= i < len(text) else _SPACE
            key = mix(key + _U(_ZERO if _ZERO <= character <= _NINE else character))
            if i + 1 - start >= _SHORTEST_RUN:
                codes[count] = _code(key)
                count += 1
            if character == _SPACE and i > start:
                break
    return count


@compiled_in_place
def _tally(codes: Integers, at: int, places: Integers, out: Integers, times: Integers) -> int:
    """Write each distinct code once, from `at` on, with how often it occurs. Returns the end.

    `places` is a hash table of positions in `out`. Those before `at` are of earlier rows.
    """
    first, last = at, len(places) - 1
    for code in codes:
        place = code & last
        while places[place] >= first and out[places[place]] != code:
            place = (place + 1) & last
        if places[place] < first:
            places[place], out[at], times[at] = at, code, 0
            at += 1
        times[places[place]] += 1
    return at


@compiled
def _cut(
    characters: Integers, bounds: Integers, alone: Integers, spelt: bool
) -> tuple[Integers, Integers, Integers]:
    per_character, most = (_LONGEST_RUN, SPELT_CHARACTERS) if spelt else (2, MOST_CHARACTERS)
    lengths = np.minimum(np.diff(bounds), most)
    size = per_character * (lengths.sum() + len(lengths))
    out, times = np.empty(size, np.uint32), np.empty(size, np.float32)
    codes = np.empty(per_character * (most + 1), np.uint32)
    places, starts = np.full(2**14, -1), np.zeros(len(bounds), np.int64)
    for row, length in enumerate(lengths):
        text = characters[bounds[row] : bounds[row] + length]
        count = 0
        if length:
            count = _runs(text, codes) if spelt else _words(text, alone, codes)
        starts[row + 1] = _tally(codes[:count], starts[row], places, out, times)
    return starts, out[: starts[-1]].copy(), times[: starts[-1]].copy()


def cut_texts(texts: Sequence[str]) -> tuple[Tokens, Tokens]:
    """Of plain texts: the words with their pairs, and the runs of characters. Values are counts."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    bounds = starts_of(np.array([len(text) for text in texts], np.int64))
    words, runs = (_cut(characters, bounds, _stands_alone(), spelt) for spelt in (False, True))
    return Tokens(*words), Tokens(*runs)
