"""The commands. Anything heavy is imported only once one of them runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ensemble_pipeline.commands import options
from ensemble_pipeline.project.exits import short_errors

if TYPE_CHECKING:
    from ensemble_pipeline.parameters import Invocation
    from ensemble_pipeline.report.terminal import Terminal

# Python's 700 would have it search the many objects of the imports again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="ensemble-pipeline")
def ensemble() -> None:
    """Calibrated probabilities from a table with a yes/no outcome.

    DATA is a file, folder, glob or URL: delimited text, JSON Lines, Parquet or Excel. MODEL is an
    output folder, or an MLflow URI such as models:/clicks@champion.

    The exit status is 2 for a mistake, and 3 where a gate said no.
    """


def _train(pipeline: str, given: dict[str, Any]) -> None:
    with short_errors():
        import psutil

        from ensemble_pipeline.execution.session import start_ahead

        start_ahead(given["master"])
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        from ensemble_pipeline.launch import launch

        given["train"] = given.pop("data")
        launch(pipeline, given, started=psutil.Process().create_time(), last=True)


@contextmanager
def _operating(given: dict[str, Any]) -> Iterator[tuple["Invocation", "Terminal"]]:
    with short_errors():
        from ensemble_pipeline.parameters import Invocation, parse_options
        from ensemble_pipeline.project.quiet import quiet
        from ensemble_pipeline.report.terminal import Terminal

        with quiet:
            yield Invocation(options=parse_options(given), folder=Path.cwd()), Terminal()


@ensemble.command()
@options.training
def train(**given: Any) -> None:
    """Train an ensemble on DATA, and write it with its leaderboard and report."""
    _train("train", given)


@ensemble.command()
@options.training
def search(**given: Any) -> None:
    """Search for a training structure and feature subsets, then train."""
    _train("search", given)


@ensemble.command()
@click.option(
    "--vary",
    multiple=True,
    metavar="KEY=VALUE",
    help="A key of the recipe, or sample or only, with one of its values. Once for each value.",
)
@options.training
def sweep(**given: Any) -> None:
    """Train each setting on the same folds, set them against the first, and keep the best."""
    _train("sweep", given)


@ensemble.command()
@options.model
@options.data
@options.out
@options.test
@click.option(
    "--half-life",
    type=click.FloatRange(0, min_open=True),
    metavar="ROWS",
    help="After so many new rows an old one counts half. The default is twice the first training's.",
)
@options.decision
@options.shared
def update(**given: Any) -> None:
    """Continue MODEL on the new rows of DATA, and write the result to another folder."""
    _train("update", given)


@ensemble.command()
@options.model
@options.data
@click.option(
    "--out", "predictions", required=True, metavar="FILE", help="Ends in .csv or .parquet."
)
@click.option(
    "--keep", multiple=True, metavar="COL", help="Copy a column to the output. Repeatable."
)
@click.option(
    "--explain", is_flag=True, help="Add the columns that moved each row's log odds most."
)
@options.shared
def predict(data: tuple[str, ...], **given: Any) -> None:
    """Write a probability for each row of DATA, and any decision."""
    with _operating(given) as (invocation, terminal):
        from ensemble_pipeline.operations import predicting

        predicting.predict(invocation, data, terminal)


@ensemble.command()
@options.model
@options.data
@click.option("--by", metavar="COL", help="Also for each value of a column, or each day of a date.")
@options.json_file
@click.option("--fail-on-drift", is_flag=True, help="Exit with status 3 if a column has drifted.")
@options.shared
def evaluate(data: tuple[str, ...], **given: Any) -> None:
    """Measure MODEL on labelled DATA, and check DATA for drift."""
    with _operating(given) as (invocation, terminal):
        from ensemble_pipeline.operations import measuring

        measuring.evaluate(invocation, data, terminal)


@ensemble.command()
@options.model
@click.argument("against", metavar="MODEL")
@options.data
@options.json_file
@options.metric
@options.shared
def compare(data: tuple[str, ...], **given: Any) -> None:
    """Measure two models on labelled DATA. The status is 0 only if the first is better."""
    with _operating(given) as (invocation, terminal):
        from ensemble_pipeline.operations import measuring

        measuring.refuse_unless_better(measuring.compare(invocation, data, terminal))


@ensemble.command()
@options.model
@options.alias
@click.option(
    "--if-better", multiple=True, metavar="DATA", help="Only if it beats the alias on these rows."
)
@options.reason
@options.metric
@options.shared
def promote(**given: Any) -> None:
    """Register MODEL in MLflow under NAME, and move ALIAS to it."""
    with _operating(given) as (invocation, terminal):
        from ensemble_pipeline.operations import promoting

        promoting.promote(invocation, promoting.gate_files(invocation), terminal)


@ensemble.command()
@options.alias
@options.reason
def rollback(**given: Any) -> None:
    """Move ALIAS back to where it was before its last promotion."""
    with _operating(given) as (invocation, terminal):
        from ensemble_pipeline.operations import promoting

        promoting.rollback(invocation, terminal)
