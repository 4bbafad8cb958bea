"""`ensemble predict` and `evaluate`: the pipelines' stages, on threads unless a master is named."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ensemble_pipeline.evaluation.prediction import predict
from ensemble_pipeline.evaluation.scoring import assess
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import Work
from ensemble_pipeline.execution.cluster import Cluster
from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.execution.runner import Threads
from ensemble_pipeline.execution.session import require_shared_work
from ensemble_pipeline.model.saving import load_model
from ensemble_pipeline.options import parse_options
from ensemble_pipeline.project.output import PRIVATE
from ensemble_pipeline.reading.sources import Source, find_source
from ensemble_pipeline.report.terminal import Terminal
from ensemble_pipeline.table.ingestion import ingest_by_schema


@contextmanager
def _scoring(
    terminal: Terminal, data: tuple[str, ...], given: dict[str, Any]
) -> Iterator[tuple[Workbench, Source]]:
    options = parse_options(given)
    require_shared_work(options.master, options.work)
    with tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True) as local:
        root = f"{storage.absolute(options.work or local)}/{PRIVATE}-{os.urandom(6).hex()}"
        cluster = Cluster(options.master)
        bench = Workbench(options, Work(root), cluster if options.master else Threads())
        try:
            with terminal.working("Scoring", cluster.progress):
                yield bench, find_source(data, root)
        except BaseException as error:
            cluster.halt(error)
            raise
        finally:
            storage.remove(root)


def run_prediction(folder: str, data: tuple[str, ...], out: str, given: dict[str, Any]) -> None:
    terminal, model = Terminal(), load_model(folder)
    with _scoring(terminal, data, given) as (bench, source):
        predicted = predict(bench, model, source, out)
    terminal.predicted(predicted, model)


def run_evaluation(folder: str, data: tuple[str, ...], given: dict[str, Any]) -> None:
    terminal, model = Terminal(), load_model(folder)
    with _scoring(terminal, data, given) as (bench, source):
        table = ingest_by_schema(bench, source, model.schema, labelled=True)
        assessment = assess(bench, model, table)
    terminal.assessment(assessment, table.notes)
