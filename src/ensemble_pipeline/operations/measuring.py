"""`evaluate` and `compare`: figures for a person, for a scheduler and for MLflow."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ensemble_pipeline.catalog.tables import GivenTable
from ensemble_pipeline.errors import Refused, UserError, listing, redact
from ensemble_pipeline.evaluation import comparison
from ensemble_pipeline.evaluation.scoring import Assessment, assess
from ensemble_pipeline.execution import storage
from ensemble_pipeline.metrics import Tally
from ensemble_pipeline.model import drift
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.operations.surroundings import (
    as_json,
    json_destination,
    scoring,
    the_model,
    tracked,
)
from ensemble_pipeline.parameters import Invocation
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.report.terminal import Terminal, describe_comparison
from ensemble_pipeline.schema.names import require_column
from ensemble_pipeline.table.ingestion import ingest_by_schema
from ensemble_pipeline.table.parts import Identity, Table
from ensemble_pipeline.tracking.models import GivenModel, open_model
from ensemble_pipeline.tracking.records import name_model
from ensemble_pipeline.tracking.tracker import Tracker
from ensemble_pipeline.training.learned import has_learned, learned_files

Figures = dict[str, Any]

_UNCHECKED = f"Drift was not checked, since under {drift.FEWEST_ROWS} rows have a label."


def _notes(table: Table, rows: int, *, learned: bool) -> list[str]:
    notes = list(table.notes)
    if rows < len(table):
        notes.append(f"{rows:,} of the {len(table):,} rows were judged.")
    if learned:
        notes.append("These rows were trained on, so the figures flatter.")
    return notes


def _numbers(figures: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    numbers: dict[str, float] = {}
    for key, value in figures.items():
        if key in ("decision", "first", "second") and value:
            numbers |= _numbers(value, f"{key}.")
        elif isinstance(value, int | float):
            numbers[prefix + key] = value
    return numbers


def log_figures(tracker: Tracker, models: Mapping[str, GivenModel], figures: Figures) -> None:
    for role, given in models.items():
        name_model(tracker, role, given.name, given.fingerprint)
    tags = {key: str(figures[key]) for key in ("verdict", "drift") if figures.get(key)}
    tracker.log(
        {"data": {"name": figures["data"]}, "by": figures.get("by")}, _numbers(figures), tags
    )
    tracker.log_tables({"test": Identity(figures["data"], figures["digest"], figures["rows"])})
    with tempfile.TemporaryDirectory(prefix="ensemble-") as folder:
        (file := Path(folder, "figures.json")).write_bytes(as_json(figures))
        tracker.attach(file.name, file)


def _log(
    invocation: Invocation,
    terminal: Terminal,
    kind: str,
    models: Mapping[str, GivenModel],
    figures: Figures,
) -> None:
    """The figures stand whether or not MLflow takes them."""
    try:
        with tracked(invocation, kind, figures["data"]) as tracker:
            log_figures(tracker, models, figures)
        terminal.tracked(tracker.run_id, tracker.uri, tracker.link)
    except (UserError, OSError) as error:
        terminal.warn(f"no MLflow run was logged: {error}")


def _figures_of(rows: int, tally: Tally, model: Ensemble) -> Figures:
    decision = {"decision": model.decision.figures(tally)} if model.decision else {}
    return {"rows": rows, "positive_rate": tally.base_rate, **tally.figures(), **decision}


def _evaluation(given: GivenModel, assessment: Assessment) -> Figures:
    tallies, model = assessment.tallies, given.model
    return {
        "model": redact(given.name),
        "data": assessment.name,
        "digest": assessment.identity.digest,
        **_figures_of(assessment.rows, tallies[ENSEMBLE], model),
        "weight": assessment.weight,
        "drift": [shift.column for shift in assessment.shifts],
        "sub_models": {own.name: tallies[own.name].figures() for own in model.members},
        "by": assessment.by,
        "segments": [
            {"value": value, **_figures_of(rows, own, model)}
            for value, (rows, own) in assessment.segments.items()
        ],
    }


def evaluate(invocation: Invocation, table: GivenTable, terminal: Terminal) -> Figures:
    options, given = invocation.options, the_model(invocation)
    model, keep = given.model, [] if options.by is None else [options.by]
    with scoring(invocation, table, terminal) as (engine, source):
        url = json_destination(invocation, source)
        parts = ingest_by_schema(
            engine, source, options.reading, model.schema, labelled=True, keep=keep
        )
        by = require_column(keep[0], parts.stats, "--by") if keep else None
        assessment = assess(engine, model, parts, by)
        learned = assessment.learned or bool(learned_files(model, source))
    notes = _notes(parts, assessment.rows, learned=learned)
    if too_few := assessment.rows < drift.FEWEST_ROWS:
        notes.append(_UNCHECKED)
    terminal.assessment(assessment, model.decision, notes)
    figures = _evaluation(given, assessment) | {"notes": notes}
    if url:
        storage.write_bytes(url, as_json(figures))
    _log(invocation, terminal, "evaluate", {"evaluated": given}, figures)
    if options.fail_on_drift and too_few:
        raise UserError(f"--fail-on-drift: {_UNCHECKED} `predict` checks rows without one.")
    if options.fail_on_drift and figures["drift"]:
        raise Refused(f"{listing(figures['drift'])} drifted from what the model has learned.")
    return figures


def _refuse_one_sided(both: list[GivenModel], learned: list[bool], table: Table) -> None:
    if learned[0] != learned[1]:
        raise UserError(
            f"{both[learned.index(True)].name} has learned rows of {table.name} and "
            f"{both[learned.index(False)].name} has not, so they cannot judge between the two. "
            "Name rows that neither has learned."
        )


def set_against(
    invocation: Invocation, both: list[GivenModel], table: GivenTable, terminal: Terminal
) -> Figures:
    """The figures of a comparison, which are also shown and written."""
    options, models = invocation.options, [given.model for given in both]
    comparison.check_same_outcome(*(model.schema.label for model in models))
    with scoring(invocation, table, terminal) as (engine, source):
        url = json_destination(invocation, source)
        tables = [
            ingest_by_schema(engine, source, options.reading, model.schema, labelled=True)
            for model in models
        ]
        learned = [
            has_learned(engine.runner, model, own) or bool(learned_files(model, source))
            for model, own in zip(models, tables, strict=True)
        ]
        _refuse_one_sided(both, learned, tables[0])
        compared = comparison.compare(engine, models, tables, options.metric)
    names = [redact(given.name) for given in both]
    notes = _notes(tables[0], compared.rows, learned=all(learned))
    terminal.comparison(names, compared, notes)
    figures = {key: value for key, value in vars(compared).items() if key != "figures"} | {
        "data": source.name,
        "digest": tables[0].identity.digest,
        "first": {"model": names[0], **compared.figures[0]},
        "second": {"model": names[1], **compared.figures[1]},
        "better": compared.verdict == "better",
        "verdict": compared.verdict,
        "summary": describe_comparison(names, compared),
        "notes": notes,
    }
    if url:
        storage.write_bytes(url, as_json(figures))
    return figures


def compare(invocation: Invocation, table: GivenTable, terminal: Terminal) -> Figures:
    if invocation.options.against is None:
        raise UserError("no second model is named. Set the parameter `against`.")
    first, second = the_model(invocation), open_model(invocation.options.against, invocation.folder)
    figures = set_against(invocation, [first, second], table, terminal)
    _log(invocation, terminal, "compare", {"first": first, "second": second}, figures)
    return figures


def refuse_unless_better(figures: Figures) -> None:
    if not figures["better"]:
        first, second = (figures[own]["model"] for own in ("first", "second"))
        raise Refused(f"{first} is not shown to be better than {second}.")
