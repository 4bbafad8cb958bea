"""Options and arguments. Anything heavy is imported only once a command runs."""

import gc
from collections.abc import Callable
from typing import Any

import click

from ensemble_pipeline.project.exits import short_errors

_Command = Callable[..., None]
# Python's 700 would have it search the many objects of the imports again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def _with(*decorators: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_data = click.argument("data", nargs=-1, required=True)
_shared = _with(
    click.option("--master", metavar="URL", help="A Spark master, such as spark://host:7077."),
    click.option(
        "--work", metavar="URL", help="Where work files go; on a cluster, shared storage."
    ),
    click.option(
        "--encoding", default="utf-8", show_default=True, help="The encoding of text files."
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if a file is ambiguous."
    ),
    click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy", "ymd"]),
        help="The order in dates such as 01/02/2024.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="The sheet of a workbook. The default is the first."
    ),
)
_training = _with(
    _data,
    click.option(
        "--label", required=True, metavar="COL", help="The column with the yes/no outcome."
    ),
    click.option(
        "--out", required=True, metavar="DIR", help="The folder for the model and its report."
    ),
    click.option(
        "--positive", metavar="VALUE", help="The label's value whose probability is wanted."
    ),
    click.option("--id", metavar="COL", help="Identifies a row; copied to predictions."),
    click.option(
        "--group", metavar="COL", help="Rows that share it stay on one side of every split."
    ),
    click.option("--time", metavar="COL", help="Validate on later rows than those trained on."),
    click.option("--weight", metavar="COL", help="How much each row counts."),
    click.option("--drop", multiple=True, metavar="COL", help="Leave a column out. Repeatable."),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COL",
        help="Read a column as categories. Repeatable.",
    ),
    click.option(
        "--number", multiple=True, metavar="COL", help="Read a column as numbers. Repeatable."
    ),
    click.option(
        "--text", multiple=True, metavar="COL", help="Read a column as free text. Repeatable."
    ),
    click.option(
        "--validation", multiple=True, metavar="DATA", help="Validate on these rows, not on folds."
    ),
    click.option(
        "--test", multiple=True, metavar="DATA", help="Rows to report on; they steer no choice."
    ),
    click.option(
        "--recipe", default="auto", show_default=True, help="auto, hearthstone, clicks or FILE.yml."
    ),
    click.option(
        "--set",
        multiple=True,
        metavar="KEY=VALUE",
        help="Change a key of the recipe, such as models.trees.settings.depth=4. Repeatable.",
    ),
    click.option(
        "--only", multiple=True, metavar="SUB_MODEL", help="Train just this sub-model. Repeatable."
    ),
    click.option(
        "--metric", type=click.Choice(["logloss", "auc"]), default="logloss", show_default=True
    ),
    click.option(
        "--time-limit",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Bounds the whole command.",
    ),
    click.option("--seed", type=click.IntRange(0), default=0, metavar="N", show_default=True),
    _shared,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="ensemble-pipeline")
def ensemble() -> None:
    """Calibrated probabilities from a table with a yes/no outcome.

    DATA is a file, folder, glob or URL: delimited text, JSON Lines, Parquet or Excel.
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


@ensemble.command()
@_training
def train(**given: Any) -> None:
    """Train an ensemble on DATA, and write it with its leaderboard and report."""
    _train("train", given)


@ensemble.command()
@_training
def search(**given: Any) -> None:
    """Search for a training structure and feature subsets, then train."""
    _train("search", given)


@ensemble.command()
@click.argument("folder", metavar="DIR")
@_data
@click.option("--out", required=True, metavar="FILE", help="Ends in .csv or .parquet.")
@click.option(
    "--keep", multiple=True, metavar="COL", help="Copy a column to the output. Repeatable."
)
@click.option("--explain", is_flag=True, help="Add the columns that moved each probability most.")
@_shared
def predict(folder: str, data: tuple[str, ...], out: str, **given: Any) -> None:
    """Write a probability for each row of DATA, by the model in DIR."""
    with short_errors():
        from ensemble_pipeline.commands.scoring import run_prediction

        run_prediction(folder, data, out, given)


@ensemble.command()
@click.argument("folder", metavar="DIR")
@_data
@_shared
def evaluate(folder: str, data: tuple[str, ...], **given: Any) -> None:
    """Measure the model in DIR on labelled DATA, and check DATA for drift."""
    with short_errors():
        from ensemble_pipeline.commands.scoring import run_evaluation

        run_evaluation(folder, data, given)
