"""Simulated click logs in Criteo's layout: a label, 13 integers and 26 hexadecimal categories.

Each row belongs to a hidden audience that tilts all of its columns, so that they are correlated.
The chance of a click adds an effect for every category, a curve for every integer and a few
interactions. About a quarter of the rows are clicks.

From day to day the categories' effects turn into others, the level swings, and in the columns with
many values, some give way to new ones.
"""

from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray
from scipy.special import expit

CATEGORIES = (
    1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194,
    27, 14992, 5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572,
)  # fmt: skip
EMPTY_CATEGORIES = {2: 0.03, 3: 0.03, 5: 0.12, 11: 0.03, 18: 0.44, 19: 0.44, 21: 0.78, 24: 0.44}
# The median, the 99th percentile and the share of empty cells.
INTEGERS = (
    (1, 38, 0.45), (3, 2500, 0), (6, 270, 0.21), (4, 41, 0.22), (2800, 340000, 0.03),
    (32, 1300, 0.22), (3, 200, 0.04), (7, 49, 0), (38, 940, 0.04), (0, 3, 0.45),
    (1, 25, 0.04), (0, 16, 0.77), (4, 51, 0.22),
)  # fmt: skip
INTERACTIONS = ((5, 13), (8, 16), (1, 19), (4, 22), (7, 21), (0, 24))
BLOCK_ROWS = 100_000
# After so many days, a category's effect has nothing in common with what it was.
_DAYS_TO_TURN = 14
# A value lasts so many days, in columns with over so many values.
_DAYS_OF_A_VALUE = 30
_MANY_VALUES = 1000
_HEX = np.array([f"{byte:02x}".encode() for byte in range(256)]).view(np.uint16)


def _scramble(values: NDArray[np.int64], salt: int) -> NDArray[np.uint32]:
    mixed = (values.astype(np.uint32) + np.uint32(salt * 7919)) * np.uint32(2654435761)
    mixed ^= mixed >> np.uint32(15)
    mixed *= np.uint32(2246822519)
    return mixed ^ (mixed >> np.uint32(13))


def _effect(values: NDArray[np.int64], salt: int) -> NDArray[np.float64]:
    """A fixed number of mean 0 and variance 1 for each value, with no table to hold."""
    return (_scramble(values, salt) / 2.0**32 - 0.5) * 12**0.5


def _effect_on(day: int, values: NDArray[np.int64], salt: int) -> NDArray[np.float64]:
    turns, days = divmod(day, _DAYS_TO_TURN)
    angle, salt = np.pi / 2 * days / _DAYS_TO_TURN, salt + 1000 * turns
    return np.cos(angle) * _effect(values, salt) + np.sin(angle) * _effect(values, salt + 1000)


def _hexadecimal(codes: NDArray[np.uint32], empty: NDArray[np.bool_]) -> pa.Array:
    digits = _HEX[codes.view(np.uint8)].view("S8")
    return pa.array(digits, pa.binary(8), mask=empty).cast(pa.string())


def click_rows(rows: int, seed: int, block: int = 0, day: int = 0) -> pa.Table:
    """Draw one block of rows. The seed picks the rows, and the day the rule behind the clicks."""
    rng = np.random.default_rng([seed, block])
    audience = rng.integers(0, 40, rows)
    logit = 0.25 * _effect(audience, 500) - 0.8 + 0.15 * np.sin(day / 5)
    columns, levels, ranks = [], [], []
    for j, (median, top, empty_share) in enumerate(INTEGERS):
        level = 0.9 * rng.standard_normal(rows) + 0.4 * _effect(audience, 100 + j)
        spread = np.log((top + 1) / (median + 0.7)) / 2.33
        value = np.floor((median + 0.7) * np.exp(spread * level)).astype(np.int64) - (j == 1) * 2
        empty = rng.random(rows) < empty_share
        levels.append(np.where(empty, 0, level))
        logit += (-1) ** j * (0.22 * np.tanh(levels[j]) + 0.05 * np.cos(2 * levels[j]))
        logit += 0.1 * (j % 3 - 1) * empty
        columns.append(pa.array(value, mask=empty))
    for j, size in enumerate(CATEGORIES):
        # The inverse of the distribution function of a Zipf law with exponent 1.1.
        rank = ((1 - rng.random(rows) * (1 - (size + 1.0) ** -0.1)) ** -10).astype(np.int64) - 1
        rank = (rank + (rng.random(rows) < 0.3) * audience) % size
        if size > _MANY_VALUES:
            age = _scramble(rank, 600 + j).astype(np.int64) % _DAYS_OF_A_VALUE
            rank += size * ((age + day) // _DAYS_OF_A_VALUE)
        empty = rng.random(rows) < EMPTY_CATEGORIES.get(j, 0)
        ranks.append(np.where(empty, -1, rank))
        logit += (0.08 + 0.05 * (j % 3)) * _effect_on(day, ranks[j], 200 + j)
        columns.append(_hexadecimal(_scramble(rank, j + 1), empty))
    for k, (a, b) in enumerate(INTERACTIONS):
        logit += 0.15 * _effect(ranks[a], 300 + k) * _effect(ranks[b], 400 + k)
        logit += 0.15 * np.tanh(levels[k]) * np.tanh(levels[k + 6])
    label = pa.array((rng.random(rows) < expit(logit)).astype(np.int8))
    return pa.table([label, *columns], names=[f"c{j}" for j in range(1, 41)])


def write_log(rows: pa.Table, file: IO[bytes]) -> None:
    """Tab-separated, without a header."""
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(rows, file, options)


def write_clicks(path: Path, rows: int, seed: int, day: int = 0) -> None:
    with path.open("wb") as file:
        for block, start in enumerate(range(0, rows, BLOCK_ROWS)):
            write_log(click_rows(min(BLOCK_ROWS, rows - start), seed, block, day), file)
