"""`ensemble predict` and `evaluate`: which run on threads unless a master is named."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ensemble_pipeline.catalog.output import PRIVATE
from ensemble_pipeline.evaluation.prediction import predict
from ensemble_pipeline.evaluation.scoring import assess
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import Cache
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Threads
from ensemble_pipeline.execution.session import check_master
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.parameters import Options, parse_options
from ensemble_pipeline.reading.sources import Source, find_source
from ensemble_pipeline.report.predictions import check_destination, write_predictions
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.table.ingestion import ingest_by_schema


@contextmanager
def _scoring(
    terminal: Terminal, data: tuple[str, ...], options: Options
) -> Iterator[tuple[Engine, Source]]:
    if options.master:
        check_master(options.master, options.work)
    with tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True) as local:
        root = f"{storage.absolute(options.work or local)}/{PRIVATE}-{os.urandom(6).hex()}"
        cluster = Cluster(options.master)
        engine = Engine(cluster if options.master else Threads(), Cache(root))
        try:
            with terminal.working("Scoring", cluster.share_done):
                yield engine, find_source(data, root)
        except BaseException as error:
            cluster.halt(error)
            raise
        finally:
            storage.remove(root)


def run_prediction(folder: str, data: tuple[str, ...], out: str, given: dict[str, Any]) -> None:
    terminal, model, options = Terminal(), load_model(folder), parse_options(given)
    with _scoring(terminal, data, options) as (engine, source):
        check_destination(out, source)
        predicted = predict(engine, model, source, options.reading, options.keep, options.explain)
        write_predictions(predicted, out)
    terminal.predicted(predicted, model, out)


def run_evaluation(folder: str, data: tuple[str, ...], given: dict[str, Any]) -> None:
    terminal, model, options = Terminal(), load_model(folder), parse_options(given)
    with _scoring(terminal, data, options) as (engine, source):
        table = ingest_by_schema(engine, source, options.reading, model.schema, labelled=True)
        assessment = assess(engine, model, table)
    terminal.assessment(assessment, table.notes)
