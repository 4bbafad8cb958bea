"""Smaller forms of a column of text that lose nothing: whole numbers, or codes for its values."""

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Floats, Integers, Keys, Mask, compiled_in_place, inlined
from ensemble_pipeline.schema.hashing import bytes_and_offsets, word_at, xxh64

_U = np.uint64
_WORD = 8
_MINUS, _ZERO = b"-0"
_ZEROS, _OVER_NINE, _HIGH_BITS = (_U(byte * 0x0101010101010101) for byte in (_ZERO, 0x76, 0x80))
_SPREAD = _U(0x9E3779B97F4A7C15)


def _filled(cells: pa.Array) -> Mask:
    if not cells.null_count:
        return np.ones(len(cells), bool)
    bitmap = np.frombuffer(cells.buffers()[0], np.uint8)
    bits = np.unpackbits(bitmap, count=cells.offset + len(cells), bitorder="little")
    return bits[cells.offset :].view(bool)


@inlined
def _short_cell(data: Integers, start: int, size: int) -> np.uint64:
    if start + _WORD > len(data):
        return word_at(data, start, size)
    half = _U(4 * size)  # One shift by all 64 bits would be undefined.
    return word_at(data, start, _WORD) & ((_U(1) << half << half) - _U(1))


@compiled_in_place
def _parse(data: Integers, offsets: Integers, filled: Mask, numbers: Integers) -> bool:
    """Reads up to eight characters as one word, so that a cell's length makes no branch."""
    for row in range(len(numbers)):
        start, size = int(offsets[row]), int(offsets[row + 1] - offsets[row]) * filled[row]
        if size > _WORD:
            return False
        word = _short_cell(data, start, size)
        negative = word & _U(0xFF) == _U(_MINUS)
        word, size = word >> _U(8 * negative), size - negative
        idle_zero = (word & _U(0xFF) == _U(_ZERO)) & (negative | (size > 1))
        half = _U(4 * (_WORD - size))
        digits = (word ^ _ZEROS) << half << half  # The last is highest, and zeros come before.
        if ((digits + _OVER_NINE) | digits) & _HIGH_BITS or idle_zero | (filled[row] & (size == 0)):
            return False
        digits = (digits * _U(10) + (digits >> _U(8))) & _U(0x00FF00FF00FF00FF)
        digits = (digits * _U(100) + (digits >> _U(16))) & _U(0x0000FFFF0000FFFF)
        digits = (digits * _U(10_000) + (digits >> _U(32))) & _U(0xFFFFFFFF)
        numbers[row] = -np.int64(digits) if negative else np.int64(digits)
    return True


def as_small_integers(cells: pa.Array) -> pa.Array | None:
    """Text in the narrowest type, if each cell is a short whole number, spelt as Python would."""
    numbers, filled = np.empty(len(cells), np.int32), _filled(cells)
    if not _parse(*bytes_and_offsets(cells), filled, numbers):
        return None
    largest = max(-numbers.min(initial=0), numbers.max(initial=0))
    numbers = numbers.astype(np.min_scalar_type(-largest - 1), copy=False)
    buffers = [pa.py_buffer(np.packbits(filled, bitorder="little")), pa.py_buffer(numbers)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(cells), buffers)


@compiled_in_place
def _widen(numbers: Integers, filled: Mask, out: Floats) -> None:
    for row in range(len(out)):
        number = np.float64(numbers[row])
        out[row] = number if filled[row] else np.nan


def widened(cells: pa.Array) -> Floats:
    """Small whole numbers as doubles, with NaN for an empty one."""
    numbers = np.frombuffer(cells.buffers()[1] or b"", cells.type.to_pandas_dtype())[cells.offset :]
    numbers.flags.writeable = False  # One compiled variant serves all.
    _widen(numbers, _filled(cells), out := np.empty(len(cells)))
    return out


@inlined
def _same_bytes(data: Integers, start: int, other: int, size: int) -> bool:
    differences = 0
    for i in range(size):
        differences |= data[_U(start + i)] ^ data[_U(other + i)]
    return differences == 0


@compiled_in_place
def _code(
    data: Integers, offsets: Integers, filled: Mask, places: Integers,
    keys: Keys, sizes: Integers, firsts: Integers, codes: Integers,
) -> int:  # fmt: skip
    """Returns the number of values. Each has a key, a size and the row where it first occurs.

    The key of a short cell is its bytes, so only long ones must be compared.
    """
    count, last = 0, _U(len(places) - 1)
    for row in range(len(codes)):
        start = int(offsets[row])
        size = (int(offsets[row + 1]) - start) * filled[row]
        key = xxh64(data, start, start + size) if size > _WORD else _short_cell(data, start, size)
        size -= not filled[row]
        at = ((key ^ (key >> _U(32))) * _SPREAD >> _U(40)) & last
        while places[at] >= 0:
            own = _U(places[at])
            if (keys[own] == key) & (sizes[own] == size):
                other = offsets[firsts[own]]
                if size <= _WORD or _same_bytes(data, start, other, size):
                    break
            at = (at + _U(1)) & last
        if places[at] < 0:
            places[at] = count
            keys[count], sizes[count], firsts[count] = key, size, row
            count += 1
        codes[row] = places[at]
    return count


def as_codes(cells: pa.Array) -> pa.DictionaryArray:
    """Text as its distinct values, null among them, and each cell's position among those."""
    rows = len(cells)
    places = np.full(2 << rows.bit_length(), -1, np.int32)
    keys, (sizes, firsts, codes) = np.empty(rows, np.uint64), np.empty((3, rows), np.int32)
    count = _code(*bytes_and_offsets(cells), _filled(cells), places, keys, sizes, firsts, codes)
    codes = codes.astype(np.min_scalar_type(count))
    return pa.DictionaryArray.from_arrays(codes, cells.take(firsts[:count]), safe=False)
