"""From what a catalog entry gives, files or a frame, to the files that tasks read."""

from typing import Any, cast

from ensemble_pipeline.catalog.frames import source_of_pandas, source_of_spark
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.session import no_connect
from ensemble_pipeline.parameters import TABLE_OPTIONS
from ensemble_pipeline.reading.sources import Source, find_source

TABLES = tuple(TABLE_OPTIONS)

# The names of files, folders, globs or URLs, or else a pandas or Spark DataFrame.
GivenTable = Any


def _open(engine: Engine, table: GivenTable, name: str) -> Source:
    scratch = engine.cache.scratch
    if isinstance(table, list | tuple) and all(isinstance(file, str) for file in table):
        return find_source(list(map(str, table)), scratch)
    if type(table).__module__.startswith("pyspark.sql.connect"):
        raise no_connect(f"{name} gave a Spark Connect frame", "Write it as Parquet, and name that")
    if hasattr(table, "mapInArrow"):
        return source_of_spark(table, cast(Cluster, engine.runner), scratch, name)
    if hasattr(table, "iloc"):
        return source_of_pandas(table, scratch, name)
    raise UserError(
        f"{name} gave a {type(table).__name__}. Use files, or a pandas or Spark dataset."
    )


def open_table(engine: Engine, table: GivenTable, name: str) -> Source:
    """A run lists, downloads or writes each table once, so all its steps see the same rows."""
    if name not in engine.sources:
        engine.sources[name] = _open(engine, table, name)
    return engine.sources[name]
