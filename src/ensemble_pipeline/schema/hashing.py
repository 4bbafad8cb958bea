"""Stable 64-bit keys: XXH64 for text, and SplitMix64's finaliser for numbers.

Keys are saved in models, so these functions never change within a format version.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import (
    Floats,
    Integers,
    Keys,
    compiled,
    compiled_in_place,
    inlined,
    prefetch,
)
from ensemble_pipeline.stored import stored_as

EMPTY = np.uint64(0)
_U = np.uint64
_P1, _P2, _P3 = _U(11400714785074694791), _U(14029467366897019727), _U(1609587929392839161)
_P4, _P5 = _U(9650029242287828579), _U(2870177450012600261)
_TRUE, _FALSE = (_U(int.from_bytes(word, "little")) for word in (b"true", b"false"))
_ONE_AND_ZERO = np.frombuffer(b"10", np.uint8)
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _SPACE = b"+-.09 "
_AHEAD = 16


@compiled
def mix(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> _U(27))) * _U(0x94D049BB133111EB)
    return key ^ (key >> _U(31))


@compiled
def _rotate(value: np.uint64, bits: int) -> np.uint64:
    return (value << _U(bits)) | (value >> _U(64 - bits))


@inlined
def word_at(data: Integers, start: int, size: int) -> np.uint64:
    """Up to eight bytes as one number, the first of them lowest."""
    word = _U(0)
    for i in range(size):
        word |= _U(data[_U(start + i)]) << _U(8 * i)
    return word


@compiled
def _round(state: np.uint64, word: np.uint64) -> np.uint64:
    return _rotate(state + word * _P2, 31) * _P1


@inlined
def xxh64(data: Integers, start: int, stop: int) -> np.uint64:
    """XXH64 with seed 0, by the xxHash specification."""
    state, at = _P5, start
    if stop - start >= 32:
        a, b, c, d = _P1 + _P2, _P2, _U(0), _U(0) - _P1
        while stop - at >= 32:
            a, b = _round(a, word_at(data, at, 8)), _round(b, word_at(data, at + 8, 8))
            c, d = _round(c, word_at(data, at + 16, 8)), _round(d, word_at(data, at + 24, 8))
            at += 32
        state = _rotate(a, 1) + _rotate(b, 7) + _rotate(c, 12) + _rotate(d, 18)
        for lane in (a, b, c, d):
            state = (state ^ _round(_U(0), lane)) * _P1 + _P4
    state += _U(stop - start)
    while stop - at >= 8:
        state = _rotate(state ^ _round(_U(0), word_at(data, at, 8)), 27) * _P1 + _P4
        at += 8
    if stop - at >= 4:
        state = _rotate(state ^ (word_at(data, at, 4) * _P1), 23) * _P2 + _P3
        at += 4
    for i in range(at, stop):
        state = _rotate(state ^ (_U(data[i]) * _P5), 11) * _P1
    state = (state ^ (state >> _U(33))) * _P2
    state = (state ^ (state >> _U(29))) * _P3
    return state ^ (state >> _U(32))


@inlined
def _without_idle_digits(data: Integers, start: int, stop: int) -> tuple[int, int]:
    """Narrow a plain decimal such as `+07.50` to `7.5`, and leave other text as it is."""
    first = start + (data[start] == _PLUS or data[start] == _MINUS)
    points = 0
    for i in range(first, stop):
        if data[i] == _POINT:
            points += 1
        elif not _ZERO <= data[i] <= _NINE:
            return start, stop
    if points > 1 or first == stop or data[first] == _POINT:
        return start, stop
    if points:
        while data[stop - 1] == _ZERO:
            stop -= 1
        stop -= data[stop - 1] == _POINT
    if data[start] == _MINUS:
        return start, stop
    while first + 1 < stop and data[first] == _ZERO and data[first + 1] != _POINT:
        first += 1
    return first, stop


@inlined
def _before_bare_zeros(data: Integers, start: int, stop: int) -> int:
    """Where `042.0` ends without its `.0`. Other text ends where it did."""
    first, last = _without_idle_digits(data, start, stop)
    for i in range(first, last):
        if data[i] == _POINT:
            return stop
    return last


@compiled_in_place
def _has_idle_digits(data: Integers, offsets: Integers) -> bool:
    for row in range(len(offsets) - 1):
        start, stop = int(offsets[row]), int(offsets[row + 1])
        if stop - start < 2 or (data[start] > _ZERO and data[stop - 1] > _ZERO):
            continue
        start += data[start] == _MINUS
        first, last = _without_idle_digits(data, start, stop)
        if first != start or last != _before_bare_zeros(data, start, stop):
            return True
    return False


@compiled_in_place
def _hash_cells(data: Integers, offsets: Integers, as_spelt: bool, keys: Keys) -> None:
    for row in range(len(keys)):
        start, stop = int(offsets[row]), int(offsets[row + 1])
        while start < stop and data[start] <= _SPACE:
            start += 1
        while start < stop and data[stop - 1] <= _SPACE:
            stop -= 1
        if start == stop:
            continue
        if 4 <= stop - start <= 5:
            lowered = word_at(data, start, stop - start) | _U(0x20202020)
            if lowered == _TRUE:
                keys[row] = xxh64(_ONE_AND_ZERO, 0, 1)
                continue
            if lowered | _U(0x20 << 32) == _FALSE:
                keys[row] = xxh64(_ONE_AND_ZERO, 1, 2)
                continue
        # Most text can neither start nor end with an idle digit, and skips the scan.
        if data[start] <= _ZERO or data[stop - 1] <= _ZERO:
            if as_spelt:
                stop = _before_bare_zeros(data, start, stop)
            else:
                start, stop = _without_idle_digits(data, start, stop)
        keys[row] = xxh64(data, start, stop)


def bytes_and_offsets(cells: pa.Array) -> tuple[Integers, Integers]:
    """The buffers of a string array, for compiled loops."""
    _, offset_buffer, data_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(cells) + 1, 4 * cells.offset)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False  # One compiled variant serves all.
    return data, offsets


def bytes_in(cells: pa.Array) -> Integers:
    """The bytes of all the cells of a string array, end to end."""
    data, offsets = bytes_and_offsets(cells)
    return data[offsets[0] : offsets[-1]]


def has_idle_digits(cells: pa.Array) -> bool:
    """Whether a cell such as `042` or `250.10` would lose its spelling as a number."""
    return bool(_has_idle_digits(*bytes_and_offsets(cells)))


def _keys(cells: pa.Array, *, fold_case: bool, as_spelt: bool) -> Keys:
    if not len(cells):
        return np.zeros(0, np.uint64)
    data, texts = bytes_in(cells), cells
    if data.max(initial=0) > 127:
        texts = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))
        texts = pc.utf8_lower(texts) if fold_case else texts
    elif fold_case and (data - np.uint8(ord("A"))).min(initial=255) < 26:
        texts = pc.ascii_lower(cells)
    keys = np.zeros(len(cells), np.uint64)
    _hash_cells(*bytes_and_offsets(texts), as_spelt, keys)
    if cells.null_count:
        keys *= cells.is_valid().to_numpy(zero_copy_only=False)
    return keys


def text_keys(cells: pa.Array, *, fold_case: bool = False) -> Keys:
    """Key each cell of a string array, so that `7`, ` 7.0` and `07` agree, as do `1` and `True`."""
    return _keys(cells, fold_case=fold_case, as_spelt=False)


def spelling_keys(cells: pa.Array) -> Keys:
    """As `text_keys`, but `07` differs from `7`, and `7.50` from `7.5`. A bare `.0` never counts."""
    return _keys(cells, fold_case=False, as_spelt=True)


@compiled
def number_keys(values: Floats) -> Keys:
    """Fractions are keyed at single precision, where different parsers agree."""
    keys = np.zeros(len(values), np.uint64)
    for row, value in enumerate(values):
        if not np.isnan(value):
            rounded = value if value == np.floor(value) else np.float64(np.float32(value))
            keys[row] = mix(np.float64(rounded + 0.0).view(np.uint64) + _P5)
    return keys


@compiled
def _draw(keys: Keys, salt: np.uint64) -> Floats:
    draws = np.empty(len(keys))
    for row, key in enumerate(keys):
        draws[row] = (mix(mix(key) + salt) >> _U(11)) / 2.0**53
    return draws


def uniform(keys: Keys, *purpose: object) -> Floats:
    """A number in [0, 1) for each key, which depends on the key and the purpose alone."""
    return _draw(keys, text_keys(pa.array([" ".join(map(str, purpose))]))[0])


@compiled
def _place(keys: Keys, size: int) -> Integers:
    places = np.full(size, -1, np.int32)
    for position, key in enumerate(keys):
        at = np.int64(mix(_U(key)) & _U(size - 1))
        while places[at] >= 0:
            at = (at + 1) & (size - 1)
        places[at] = position
    return places


@compiled
def _find(keys: Keys, places: Integers, wanted: Keys) -> Integers:
    """A large table is slow to reach, so each step asks ahead for what a later one needs."""
    found, last = np.empty(len(wanted), np.int32), len(places) - 1
    for i, key in enumerate(wanted):
        found[i] = mix(_U(key)) & _U(last)
    for i, key in enumerate(wanted):
        if i + 2 * _AHEAD < len(wanted):
            prefetch(places, found[i + 2 * _AHEAD])
            prefetch(keys, max(places[found[i + _AHEAD]], 0))
        at = found[i]
        while places[at] >= 0 and keys[places[at]] != key:
            at = (at + 1) & last
        found[i] = places[at] if places[at] >= 0 else len(keys)
    return found


@compiled
def _find_by_key(positions: Integers, wanted: Keys) -> Integers:
    found = np.empty(len(wanted), np.int32)
    for i, key in enumerate(wanted):
        found[i] = positions[min(_U(key), _U(len(positions) - 1))]
    return found


@stored_as("Vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Distinct keys, with a hash table that finds their positions. Slots serve as keys too."""

    keys: Integers

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def _places(self) -> Integers:
        return _place(self.keys, 4 << len(self.keys).bit_length())

    @cached_property
    def _by_key(self) -> Integers | None:
        """Keys that lie close together, as the slots of a large model do, need no hash table."""
        largest = int(self.keys.max(initial=0))
        if largest >= 4 * len(self.keys):
            return None
        positions = np.full(largest + 2, len(self.keys), np.int32)
        positions[self.keys] = np.arange(len(self.keys), dtype=np.int32)
        return positions

    def find(self, wanted: Integers) -> Integers:
        """The position of each key. An unknown key gets the position after the last."""
        if self._by_key is not None:
            return _find_by_key(self._by_key, wanted.ravel()).reshape(wanted.shape)
        return _find(self.keys, self._places, wanted.ravel()).reshape(wanted.shape)
