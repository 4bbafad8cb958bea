"""A table is a list of parts. Readers ask for row numbers, and never see where parts end."""

import math
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import attempt
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.reading.reader import rows_per_part
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.schema.packing import as_codes
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import Spelling
from ensemble_pipeline.schema.stats import ColumnStats
from ensemble_pipeline.stored import stored_as

Block = tuple[int, int]
SAMPLED_BLOCKS = 32
_LONG_TEXT = 32
_TOKENS_PER_BYTE = 2
_READERS = 2
_PARTS_AHEAD = 8


@stored_as("Part")
@dataclass(frozen=True)
class Part:
    """An Arrow file with some rows of the user's `file`. It is used as it lies, with no decoding."""

    url: str
    rows: int
    file: str
    spellings: dict[str, Spelling]

    def read(self, columns: Collection[str] | None) -> Sheet:
        local = storage.is_local(self.url)  # From a store, one request beats one for each column.
        source = pa.memory_map(self.url) if local else pa.py_buffer(storage.read_bytes(self.url))
        reader = pa.ipc.open_stream(source, options=pa.ipc.IpcReadOptions(use_threads=False))
        batch = reader.read_next_batch()
        cells = {
            name: batch.column(j)
            for j, name in enumerate(batch.schema.names)
            if columns is None or name in columns
        }
        return Sheet(cells, self.rows, self.spellings, sparse=True, file=self.file)


def write_part(folder: str, sheet: Sheet, file: str) -> Part:
    """Text is stored as codes, so that a part is small and each of its values is hashed once."""
    batch = pa.record_batch({
        name: as_codes(cells) if pa.types.is_string(cells.type) else cells
        for name, cells in sheet.columns.items()
    })  # fmt: skip
    compression = None if storage.is_local(folder) else "lz4"
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with (
        storage.writing(url := attempt(folder, ".arrows")) as target,
        pa.ipc.new_stream(target, batch.schema, options=options) as writer,
    ):
        writer.write_batch(batch)
    return Part(url, len(sheet), file, sheet.spellings)


def write_parquet(url: str, table: pa.Table) -> None:
    with storage.writing(url) as target:
        pq.write_table(table, target)


def read_parquet(url: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(storage.read_bytes(url))).read()


@stored_as("Identity")
@dataclass(frozen=True)
class Identity:
    """What tells some rows from others. The `digest` of whole files is the same for any model."""

    name: str = ""
    digest: str = ""
    rows: int = 0


@stored_as("Table")
@dataclass(frozen=True)
class Table:
    """The parts of a table, and what reading them showed.

    `key` is the fingerprint of the data and of how it was read. `contents` has that of each file
    with rows, whatever its name or age. A sample was `drawn_from` so many rows.
    """

    key: str = ""
    name: str = field(default="", compare=False)
    parts: tuple[Part, ...] = ()
    stats: dict[str, ColumnStats] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    headerless: int | None = None
    nested: bool = False
    contents: tuple[str, ...] = ()
    drawn_from: int = 0

    @cached_property
    def _starts(self) -> Integers:
        return np.cumsum([0, *(part.rows for part in self.parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @property
    def identity(self) -> Identity:
        drawn = self.key if self.drawn_from else None
        name = f"a sample of {self.name}" if self.drawn_from else self.name
        return Identity(name, fingerprint(sorted(self.contents), drawn), len(self))

    def width(self, columns: Collection[str] | None = None) -> int:
        """Roughly the cells that a row takes in memory, where a long text gives many tokens."""
        names = self.stats if columns is None else columns
        sizes = [self.stats[name].text_bytes // max(len(self), 1) for name in names]
        return sum(_TOKENS_PER_BYTE * size if size >= _LONG_TEXT else 1 for size in sizes)

    @cached_property
    def block_rows(self) -> int:
        """Work is cut into blocks, of which even a small table has several."""
        return min(rows_per_part(self.width()), max(256, 1 << (len(self) // 32).bit_length()))

    def blocks(self, start: int = 0, stop: int | None = None, rows: int = 0) -> list[Block]:
        stop, rows = len(self) if stop is None else stop, rows or self.block_rows
        return [(at, min(at + rows, stop)) for at in range(start, stop, rows)]

    def whole_parts(self) -> list[Block]:
        return list(pairwise(self._starts.tolist()))

    def by_parts(self, blocks: Iterable[Block]) -> list[Block]:
        """The same rows, cut where parts end instead. A part that neighbours share is then read once."""
        runs: list[Block] = []
        for start, stop in blocks:
            if runs and runs[-1][1] == start:
                start = runs.pop()[0]
            runs.append((start, stop))
        steps: list[Block] = []
        for start, stop in runs:
            within = self._starts[(self._starts > start) & (self._starts < stop)]
            steps += pairwise([start, *within.tolist(), stop])
        return steps

    def followed_by(self, other: "Table") -> "Table":
        return replace(self, key=self.key + other.key, parts=self.parts + other.parts)

    def sheets(self, block: Block, columns: Collection[str] | None = None) -> Iterator[Sheet]:
        start, stop = block
        first, last = np.searchsorted(self._starts, (start, stop - 1), "right") - 1
        for part, begins in zip(self.parts[first : last + 1], self._starts[first:], strict=False):
            low, high = max(start, begins), min(stop, begins + part.rows)
            sheet = part.read(columns).slice(low - begins, high - begins)
            yield replace(sheet, row_numbers=np.arange(low, high, dtype=np.uint64))

    def at(self, numbers: Integers, columns: Collection[str] | None = None) -> Iterator[Sheet]:
        """The rows with these ascending numbers. A sample is one task's work, so it takes threads."""
        cuts = np.searchsorted(numbers, self._starts)

        def read(place: int) -> Sheet:
            own = numbers[cuts[place] : cuts[place + 1]].astype(np.int64)
            sheet = self.parts[place].read(columns)
            sheet = sheet if len(own) == len(sheet) else sheet.take(own - self._starts[place])
            return replace(sheet, row_numbers=own.astype(np.uint64))

        places = np.flatnonzero(np.diff(cuts)).tolist()
        with ThreadPoolExecutor(_READERS) as pool:
            for start in range(0, len(places), _PARTS_AHEAD):
                yield from pool.map(read, places[start : start + _PARTS_AHEAD])

    def sample_numbers(
        self, most: int, stop: int | None = None, *, start: int = 0, blocks: int = SAMPLED_BLOCKS
    ) -> Integers:
        """All rows, or so many at random from some `blocks` that reach from the first to the last."""
        all_blocks = self.blocks(start, stop)
        chosen = evenly(len(all_blocks), max(blocks, math.ceil(most / self.block_rows) + 1))
        chosen[0], chosen[-1] = 0, len(all_blocks) - 1
        starts, stops = np.array(all_blocks)[chosen].T
        reached = np.cumsum(stops - starts)
        counts = np.diff(reached * min(most, reached[-1]) // reached[-1], prepend=0)
        rng = np.random.default_rng(0)
        return np.concatenate([
            first + np.sort(rng.choice(last - first, count, replace=False))
            for first, last, count in zip(starts, stops, counts, strict=True)
        ])  # fmt: skip
