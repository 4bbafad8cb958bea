"""The options that several commands share."""

from collections.abc import Callable

import click

_Command = Callable[..., None]


def _with(*decorators: Callable[[_Command], _Command]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


data = click.argument("data", nargs=-1, required=True)
shared = _with(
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
model = click.argument("model")
out = click.option(
    "--out", required=True, metavar="DIR", help="The folder for the model and its report."
)
test = click.option(
    "--test", multiple=True, metavar="DATA", help="Rows to report on; they steer no choice."
)
metric = click.option(
    "--metric", type=click.Choice(["logloss", "auc"]), default="logloss", show_default=True
)
json_file = click.option("--json", "json_file", metavar="FILE", help="Write the figures there too.")
alias = click.argument("alias", metavar="NAME@ALIAS")
reason = click.option("--reason", metavar="TEXT", help="Recorded with the move.")
decision = _with(
    click.option("--threshold", metavar="P", help="Decide: flag rows from this probability on."),
    click.option("--top", metavar="SHARE", help="Decide: flag this share of rows, such as 0.05."),
    click.option("--recall", metavar="SHARE", help="Decide: flag this share of the positives."),
    click.option(
        "--cost", metavar="FP:FN", help="Decide by the costs of a false alarm and a miss, as 1:5."
    ),
)
training = _with(
    data,
    click.option(
        "--label", required=True, metavar="COL", help="The column with the yes/no outcome."
    ),
    out,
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
    test,
    click.option(
        "--sample", metavar="SHARE", help="Train on this share of the rows, in whole groups."
    ),
    click.option(
        "--derive",
        multiple=True,
        metavar="NAME=EXPRESSION",
        help="Add a feature, such as ratio=debt/income. Repeatable.",
    ),
    click.option(
        "--monotone",
        multiple=True,
        metavar="COL=up|down",
        help="As the column rises, the probability may only go this way. Repeatable.",
    ),
    decision,
    click.option(
        "--recipe", default="auto", show_default=True, help="A built-in recipe, or FILE.yml."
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
    metric,
    click.option(
        "--time-limit",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Bounds the whole command.",
    ),
    click.option("--seed", type=click.IntRange(0), default=0, metavar="N", show_default=True),
    shared,
)
