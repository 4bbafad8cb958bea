"""Run one benchmark, or with no name all of them. Keep the machine otherwise idle."""

from pathlib import Path

import click

from benchmarks import clicks as click_logs
from benchmarks import growth as sizes
from benchmarks import papers, structures, tables, trust
from benchmarks import portfolio as choosing
from benchmarks import updates as drifting

_TABLES = "adult,amazon,bank,csgo,dota,hearthstone,telco"
_data = click.option(
    "--data",
    envvar="BENCH_DATA",
    required=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="A folder with tables.json, and train.csv.gz and test.csv.gz in a folder for each table.",
)
_seconds = click.option("--seconds", default=120.0)


@click.group(invoke_without_command=True, context_settings={"show_default": True})
@click.pass_context
def benchmarks(context: click.Context) -> None:
    if context.invoked_subcommand is None:
        for command in benchmarks.commands.values():
            try:
                command.main([], standalone_mode=False)
            except click.MissingParameter:
                click.echo(f"Skipped {command.name}: BENCH_DATA names no folder of tables.")


@benchmarks.command("tables")
@_data
@_seconds
@click.option("--tables", "names", default=_TABLES)
@click.option(
    "--tools", default="ours", help="Also ours_default, autogluon, autogluon_bagged, xgboost."
)
def accuracy(data: Path, seconds: float, names: str, tools: str) -> None:
    """Test log loss and AUC against AutoGluon and XGBoost."""
    tables.accuracy(data, names.split(","), tools.split(","), seconds)


@benchmarks.command()
@_data
@_seconds
def arena(data: Path, seconds: float) -> None:
    """Test AUC on TabArena's tables, against its published figures."""
    tables.arena(data / "arena", seconds)


@benchmarks.command()
@_data
@_seconds
@click.option("--tables", "names", default="sms,reviews")
def text(data: Path, seconds: float, names: str) -> None:
    """Test log loss on tables with free text, against TF-IDF with logistic regression."""
    tables.text(data / "text-and-time", names.split(","), seconds)


@benchmarks.command()
@_data
@click.option("--size", default=8, help="How many sub-models are judged on the table left out.")
def portfolio(data: Path, size: int) -> None:
    """Rank the candidates for the default recipe by their out-of-fold predictions."""
    choosing.portfolio([*tables.tables_in(data / "arena"), *tables.tables_in(data)], size)


@benchmarks.command("rows")
@click.option("--rows", default="100000,290000,320000,1000000,3000000")
@click.option("--seconds", type=float, help="A time limit for each run.")
def more_rows(rows: str, seconds: float | None) -> None:
    """Test log loss as a simulated table with interactions grows."""
    sizes.more_rows([int(size) for size in rows.split(",")], seconds)


@benchmarks.command()
@_data
@_seconds
@click.option("--table", default="adult")
def scoring(data: Path, seconds: float, table: str) -> None:
    """The time to score one row and 100,000, against AutoGluon."""
    tables.scoring(data, table, seconds)


@benchmarks.command()
@_data
@click.option("--table", default="telco")
def startup(data: Path, table: str) -> None:
    """A small table against a bare Spark session and MLflow run."""
    tables.startup(data, table)


@benchmarks.command()
@click.option("--rows", default=9_000_000)
@click.option("--tools", help="Such as fh_lr,vw,mllib,recipe. Without it, all the documented runs.")
@click.option("--repeats", default=1)
def clicks(rows: int, tools: str | None, repeats: int) -> None:
    """Simulated click logs against Vowpal Wabbit and MLlib."""
    if tools:
        click_logs.clicks(rows, tools.split(","), repeats)
        return
    click_logs.clicks(rows, ["fh_lr", "vw", "fh_lr@1", "mllib"], 3)
    click_logs.clicks(rows, ["recipe"], 1)
    click_logs.clicks(5 * rows, ["fh_lr", "vw", "fh_lr@1", "gbt_lr"], 1)


@benchmarks.command()
@_data
@click.option("--tables", "names", default="amazon_access,coupons")
def hashed(data: Path, names: str) -> None:
    """The click recipe's fh_dnn against its fh_lr, on real tables of categories."""
    tables.hashed(data / "arena", names.split(","))


@benchmarks.command()
@click.option("--rows", default=1_000_000, help="In a day.")
@click.option("--only", multiple=True, help="A sub-model of the click recipe.")
@click.option("--updates", "count", default=30, help="After so many, size and speed are measured.")
def updates(rows: int, only: tuple[str, ...], count: int) -> None:
    """Updating against retraining, on simulated click logs that drift."""
    drifting.clicks(rows, list(only), count)


@benchmarks.command()
@_data
@click.option("--seconds", default=60.0)
@click.option("--table", default="hotel")
def months(data: Path, seconds: float, table: str) -> None:
    """A stale, an updated and a retrained model, month by month."""
    drifting.months(data / "text-and-time" / table, seconds)


@benchmarks.command()
@_data
@click.option("--seconds", default=60.0)
def monotone(data: Path, seconds: float) -> None:
    """Test log loss with and without monotone columns."""
    trust.monotone(data, seconds)


@benchmarks.command()
@_data
@click.option("--seconds", default=40.0)
@click.option("--table", default="adult")
def explaining(data: Path, seconds: float, table: str) -> None:
    """Explanations against exact Shapley values, and their time against a plain scoring."""
    trust.explaining(data / table, seconds)


@benchmarks.command()
@click.option("--rows", default=3_000_000)
def equation(rows: int) -> None:
    """540 chunks against a scikit-learn loop."""
    structures.equation_one(rows)


@benchmarks.command()
@click.option("--rows", default=20_000)
@click.option("--seeds", default=10)
def search(rows: int, seeds: int) -> None:
    """Whether the search finds a planted column, and none where there is none."""
    structures.search(rows, seeds)


@benchmarks.command()
@_data
def games(data: Path) -> None:
    """The game-state paper's experiments, on 75,000 simulated states."""
    papers.games(data)


@benchmarks.command("many-games")
@click.option("--rows", default="75000,3000000")
def many_games(rows: str) -> None:
    """Its claims on splitting at its own size, on the project's simulated games."""
    for size in rows.split(","):
        papers.many_games(int(size))


@benchmarks.command("click-paper")
@click.option("--rows", default=45_000_000)
def click_paper(rows: int) -> None:
    """The click paper's two tables in its literal settings, on simulated logs."""
    papers.clicks(rows)


@benchmarks.command()
def growth() -> None:
    """Ten times the rows, and ten times the columns."""
    sizes.growth()


benchmarks()
