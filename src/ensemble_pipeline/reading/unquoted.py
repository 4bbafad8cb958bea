"""Split text that holds no quote into columns. Most of a long log is such, and needs no parser."""

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Integers, Keys, compiled_in_place, trailing_zeros
from ensemble_pipeline.schema.hashing import word_at

_U = np.uint64
_LINE_FEED = ord("\n")
# Cells are copied a word at a time, which reads and writes so many bytes past their end.
_WORD = 8
# The ends of so many rows stay in the processor's cache while each column takes its cells.
_ROWS_AT_ONCE = 64


@compiled_in_place
def _find_ends(bitmap: Keys, ends: Integers) -> None:
    """The positions of the set bits."""
    cells = _U(0)
    for j in range(len(bitmap)):
        bits = bitmap[j]
        while bits:
            ends[cells] = 64 * j + trailing_zeros(bits)
            cells += _U(1)
            bits &= bits - _U(1)


@compiled_in_place
def _measure(ends: Integers, offsets: Integers) -> None:
    """Each column's offsets into its own bytes. `ends` starts with -1."""
    width, rows = len(offsets), offsets.shape[1] - 1
    for first in range(0, rows, _ROWS_AT_ONCE):
        for j in range(width):
            size = offsets[j, first]
            for row in range(first, min(first + _ROWS_AT_ONCE, rows)):
                cell = _U(row * width + j)
                size += ends[cell + _U(1)] - ends[cell] - 1
                offsets[j, _U(row + 1)] = size


@compiled_in_place
def _copy(
    data: Integers, ends: Integers, offsets: Integers, starts: Integers, out: Integers
) -> None:
    width, rows = len(offsets), offsets.shape[1] - 1
    for first in range(0, rows, _ROWS_AT_ONCE):
        for j in range(width):
            for row in range(first, min(first + _ROWS_AT_ONCE, rows)):
                cell = _U(row * width + j)
                at, to = ends[cell] + 1, starts[j] + offsets[j, _U(row)]
                while True:
                    word = word_at(data, at, _WORD)
                    for i in range(_WORD):
                        out[_U(to + i)] = word >> _U(8 * i)
                    at, to = at + _WORD, to + _WORD
                    if at >= ends[cell + _U(1)]:
                        break


def split_unquoted(text: bytes, delimiter: str, names: list[str]) -> pa.Table | None:
    """The cells of UTF-8 text, an empty one as null. None unless each line has one for each name."""
    if b"\r" in text and b"\r" in (text := text.replace(b"\r\n", b"\n")):
        return None
    last_end = b"" if text.endswith(b"\n") else b"\n"
    padding = bytes(128 - (len(text) + len(last_end)) % 64)  # To whole words of the bitmap.
    data = np.frombuffer(text + (last_end + padding), np.uint8)
    is_end = data == _LINE_FEED
    rows, width = int(np.count_nonzero(is_end)), len(names)
    is_end |= data == ord(delimiter)
    if np.count_nonzero(is_end) != rows * width:
        return None
    ends = np.full(rows * width + 1, -1, np.int32)
    _find_ends(np.packbits(is_end, bitorder="little").view(np.uint64), ends[1:])
    if (data[ends[width::width]] != _LINE_FEED).any():
        return None
    offsets = np.zeros((width, rows + 1), np.int32)
    _measure(ends, offsets)
    starts = np.cumsum([0, *(offsets[:, -1] + _WORD).tolist()])
    out = np.empty(starts[-1], np.uint8)
    _copy(data, ends, offsets, starts, out)
    filled = np.packbits(offsets[:, 1:] != offsets[:, :-1], axis=1, bitorder="little")
    columns = []
    for j in range(width):
        buffers = (filled[j], offsets[j], out[starts[j] : starts[j + 1]])
        columns.append(pa.Array.from_buffers(pa.string(), rows, list(map(pa.py_buffer, buffers))))
    return pa.table(columns, names)
