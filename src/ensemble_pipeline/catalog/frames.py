"""Write a pandas or Spark DataFrame as Parquet files, which are then read like any others."""

import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import attempt
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.reading.sources import File, Source, describe
from ensemble_pipeline.schema.sheet import sheet_of_pandas

_WRITTEN = "partition int, url string, fingerprint string"


def _write(batches: Iterator[pa.RecordBatch], schema: pa.Schema, folder: str, name: str) -> File:
    filesystem, path = storage.locate(url := attempt(folder, ".parquet"))
    with filesystem.open(path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return describe(url, name)


def source_of_pandas(frame: Any, folder: str, name: str) -> Source:
    table = pa.table(sheet_of_pandas(frame).columns)
    return Source((_write(iter(table.to_batches()), table.schema, folder, name),))


def source_of_spark(frame: Any, cluster: Cluster, folder: str, name: str) -> Source:
    """Each partition writes its own file, so no rows reach the driver and no connector is needed."""
    setup = cluster.setup

    def write_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        setup.apply()
        if (first := next(batches, None)) is not None:
            file = _write(itertools.chain([first], batches), first.schema, folder, name)
            partition = pa.array([TaskContext.get().partitionId()], pa.int32())  # type: ignore[union-attr]
            yield pa.record_batch(
                {"partition": partition, "url": [file.url], "fingerprint": [file.fingerprint]}
            )

    with cluster.jobs():
        written = sorted(frame.mapInArrow(write_partition, _WRITTEN).collect())
    return Source(tuple(File(url, name, fingerprint) for _, url, fingerprint in written))
