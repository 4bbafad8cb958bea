"""What surrounds an operation: an engine for its rows, and a run in MLflow."""

import json
import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ensemble_pipeline.catalog.entries import from_folder
from ensemble_pipeline.catalog.output import PRIVATE
from ensemble_pipeline.catalog.tables import GivenTable, open_table
from ensemble_pipeline.errors import UserError, redact
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import Cache
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Threads
from ensemble_pipeline.execution.session import check_master
from ensemble_pipeline.parameters import Invocation
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.tracking.defaults import mlflow_defaults
from ensemble_pipeline.tracking.models import GivenModel, open_model
from ensemble_pipeline.tracking.tracker import Tracker


def the_model(invocation: Invocation) -> GivenModel:
    """Where no model is named, it is that of the output folder."""
    return open_model(invocation.options.model or invocation.options.out, invocation.folder)


@contextmanager
def scoring(
    invocation: Invocation, table: GivenTable, terminal: Terminal
) -> Iterator[tuple[Engine, Source]]:
    """On threads, unless a master is named or the rows are Spark's."""
    options = invocation.options
    if options.master:
        check_master(options.master, options.work)
    with tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True) as local:
        work = from_folder(invocation.folder, options.work or local)
        root = f"{storage.absolute(work)}/{PRIVATE}-{os.urandom(6).hex()}"
        cluster = Cluster(options.master)
        on_spark = options.master or hasattr(table, "mapInArrow")
        engine = Engine(cluster if on_spark else Threads(), Cache(root))
        try:
            with terminal.working("Scoring", cluster.share_done):
                if not (source := open_table(engine, table, "the table")).files:
                    raise UserError("no rows are named.")
                yield engine, source
        except BaseException as error:
            cluster.halt(error)
            raise
        finally:
            storage.remove(root)


@contextmanager
def tracked(invocation: Invocation, kind: str, subject: str) -> Iterator[Tracker]:
    """A run of its own. Any error of MLflow's becomes a message."""
    with mlflow_defaults:
        from mlflow.exceptions import MlflowException

        tracker = Tracker(invocation.folder, os.urandom(8).hex())
        tracker.open(redact(f"{kind} {time.strftime('%H:%M:%S')} {subject}"))
        try:
            yield tracker
            tracker.end("FINISHED", {}, {}, {"kind": kind})
        except BaseException as error:
            with suppress(Exception):  # The operation's own error is the one to show.
                status = "FAILED" if isinstance(error, Exception) else "KILLED"
                tracker.end(status, {}, {}, {"kind": kind, "error": str(error)[:1000]})
            if isinstance(error, MlflowException):
                raise UserError(f"MLflow at {tracker.uri} failed: {str(error)[:300]}") from None
            raise


def _with_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_nulls(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(_with_nulls, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(figures: Mapping[str, Any]) -> bytes:
    """A figure that does not exist, such as the AUC of one class, is null."""
    return json.dumps(_with_nulls(figures), indent=2).encode() + b"\n"


def json_destination(invocation: Invocation, source: Source) -> str | None:
    if (name := invocation.options.json_file) is None:
        return None
    url = storage.absolute(from_folder(invocation.folder, name))
    if not url.lower().endswith(".json") or Path(url).is_dir():
        raise UserError(f"--json {name}: name a file that ends in .json.")
    if url in (storage.absolute(file.url) for file in source.files):
        raise UserError(f"--json {name} is one of the input files. Name another file.")
    return url
