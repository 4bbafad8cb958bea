"""Files that hold typed columns: Parquet, ORC and Arrow (Feather)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Columnar:
    """An open file, whose rows lie in so many `groups`.

    `batches` reads the named columns of some groups, where it can so many rows at a time.
    """

    schema: pa.Schema
    groups: int
    batches: Callable[[list[str], range, int], Iterator[pa.RecordBatch]]

    @property
    def names(self) -> list[str]:
        """The columns, without the index that pandas may have saved."""
        return [name for name in self.schema.names if not name.startswith("__index_level_")]


def open_parquet(file: IO[bytes]) -> Columnar:
    # Nanoseconds, the default for INT96, end in the year 2262.
    parquet = pq.ParquetFile(
        file, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
    )
    # Spark writes instants as INT96, which has no place for a zone.
    instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}

    def batches(names: list[str], groups: range, rows: int) -> Iterator[pa.RecordBatch]:
        for batch in parquet.iter_batches(rows, list(groups), columns=names, use_threads=False):
            for j, name in enumerate(batch.schema.names):
                if name in instants and pa.types.is_timestamp(batch[j].type):
                    batch = batch.set_column(j, name, batch[j].cast(pa.timestamp("us", "UTC")))
            yield batch

    return Columnar(parquet.schema_arrow, parquet.num_row_groups, batches)


def open_orc(file: IO[bytes]) -> Columnar:
    orc = pyarrow.orc.ORCFile(file)

    def batches(names: list[str], groups: range, rows: int) -> Iterator[pa.RecordBatch]:
        return (orc.read_stripe(stripe).select(names) for stripe in groups)

    return Columnar(orc.schema, orc.nstripes, batches)


def open_arrow(file: IO[bytes]) -> Columnar:
    arrow = pa.ipc.open_file(file)

    def batches(names: list[str], groups: range, rows: int) -> Iterator[pa.RecordBatch]:
        return (arrow.get_batch(i).select(names) for i in groups)

    return Columnar(arrow.schema, arrow.num_record_batches, batches)
