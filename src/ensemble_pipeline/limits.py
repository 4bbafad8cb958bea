"""Sizes past which input is refused. docs/limits.md lists them."""

COLUMNS = 10_000
LINE_BYTES = 4 * 2**20
JSON_DEPTH = 32
STRUCTURE_DEPTH = 8
CHUNKS = 20_000
SPLIT_VALUES = 10_000
SETTINGS = 200
FEWEST_ROWS = 10
# However often it is updated, a part of a model grows to at most this many times its first size.
GROWTH = 1.75
