"""The terminal: what was understood, progress, the leaderboard, and where things went."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from rich import box, progress
from rich.console import Console
from rich.table import Table

from ensemble_pipeline.errors import listing, quote, redact
from ensemble_pipeline.evaluation.comparison import Comparison
from ensemble_pipeline.evaluation.prediction import Predicted
from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.evaluation.scoring import Assessment
from ensemble_pipeline.evaluation.sweep import Sweep
from ensemble_pipeline.metrics import METRIC_NAMES, Tally
from ensemble_pipeline.model.decision import Decision
from ensemble_pipeline.model.drift import Shift
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.training.planning import Plan

_WORTH_A_LIMIT = 90
_MOST_SEGMENTS = 62
_FIGURES = ("AUC", "log loss", "normalised entropy", "predicted / observed")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def figure(value: float | None, digits: int = 4) -> str:
    return "" if value is None or value != value else f"{value:.{digits}f}"


def gap_and_interval(gaps: Mapping[str, float], between: str = " ", prefix: str = "") -> str:
    gap, low, high = (gaps[f"{prefix}gap{end}"] for end in ("", "_low", "_high"))
    return f"{gap:+.5f}{between}({low:+.5f} to {high:+.5f})" if gap == gap else ""


def _plain(text: str) -> str:
    return _CONTROL.sub("?", redact(text))


def describe_comparison(names: Sequence[str], compared: Comparison) -> str:
    relation = (
        "within noise of" if compared.verdict == "within noise" else f"{compared.verdict} than"
    )
    units = f"values of {quote(compared.group)}" if compared.group else "rows"
    return (
        f"{names[0]} is {relation} {names[1]}: {METRIC_NAMES[compared.metric]} "
        f"differs by {compared.difference:+.5f}, with a paired 95% interval of {compared.low:+.5f} to "
        f"{compared.high:+.5f} from resampling {compared.units:,} {units}."
    )


def _roughly(seconds: float) -> str:
    if seconds < 8:
        return "a few seconds"
    if seconds < 90:
        return f"roughly {round(seconds, -1):.0f} seconds"
    if seconds < 90 * 60:
        return f"roughly {seconds / 60:.0f} minutes"
    return f"roughly {seconds / 3600:.0f} hours"


class Terminal:
    def __init__(self, *, quiet: bool = False) -> None:
        self.console = Console(markup=False, emoji=False, highlight=False, quiet=quiet)
        if not self.console.is_terminal:
            self.console.width = 200
        self._bars = progress.Progress(
            progress.TextColumn("{task.description:<28}"),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=self.console,
            transient=True,
            refresh_per_second=4,
        )
        self._bars_lock = threading.Lock()

    def say(self, text: str, style: str | None = None) -> None:
        self.console.print(_plain(text), style=style, soft_wrap=True)

    def warn(self, *texts: str) -> None:
        for text in texts:
            self.say(f"Warning: {text}", "yellow")

    @contextmanager
    def working(self, title: str, share_done: Callable[[], float | None]) -> Iterator[None]:
        """Show a bar that follows `share_done`. Several may be shown at once."""
        if not self.console.is_terminal:
            yield
            return
        with self._bars_lock:
            bar, finished = self._bars.add_task(title, total=None), threading.Event()
            self._bars.start()

        def follow() -> None:
            with suppress(KeyError):  # The bar may go just as it is updated.
                while not finished.wait(0.5):
                    if (share := share_done()) is not None:
                        self._bars.update(bar, completed=share, total=1)

        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
            with self._bars_lock:
                self._bars.remove_task(bar)
                if not self._bars.tasks:
                    self._bars.stop()

    def understood(self, schema: Schema, table: TableSummary) -> None:
        label = schema.label
        kind = "simulated rows" if table.simulated else "rows"
        share = table.positives / (table.positives + table.negatives)
        drawn = f", and drew {table.rows:,} of them" if table.drawn_from else ""
        self.say(f"Read {table.drawn_from or table.rows:,} {kind} from {table.name}{drawn}.")
        self.say(
            f"Positive class: {label.column} = {quote(label.positive)} ({label.reason}), {share:.1%} of rows."
        )
        kinds = Counter(column.kind for column in schema.used)
        self.say(
            "Columns: " + ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()) + "."
        )
        left_out = defaultdict(list)
        for column in schema.columns:
            if column.left_out and column.name != label.column:
                left_out[column.left_out].append(column.name)
        if left_out:
            self.say(
                "Left out: "
                + "; ".join(f"{listing(names, 4)} ({why})" for why, names in left_out.items())
                + "."
            )
        self._notes(table.notes)

    def forecast(self, plan: Plan) -> None:
        fitted = [planned for planned in plan.models if not planned.cut]
        models = f"{len(fitted)} sub-models" if len(fitted) > 1 else "one sub-model"
        advice = " --time-limit sets a bound." if plan.forecast > _WORTH_A_LIMIT else ""
        self.say(f"Fitting {models} will take {_roughly(plan.forecast)}.{advice}")

    def _table(self, headers: list[str], rows: Iterable[list[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for j, header in enumerate(headers):
            table.add_column(_plain(header), justify="right" if j else "left", no_wrap=True)
        for row in rows:
            table.add_row(*map(_plain, row), style="bold" if row[0] == ENSEMBLE else None)
        self.console.print(table)

    def leaderboard(self, results: Results) -> None:
        sides = ["validation", "test"] if results.test.tallies else ["validation"]
        shown = {
            f"{side}_{key}": f"{side}\n{name}"
            for side in sides
            for key, name in (("auc", "AUC"), ("logloss", "log loss"))
        }
        self._table(
            ["Leaderboard", *shown.values(), "weight", "seconds"],
            (
                [
                    e.model,
                    *(figure(e.figures[key]) for key in shown),
                    figure(e.figures.get("weight"), 2),
                    figure(e.figures["fit_seconds"], 1),
                ]
                for e in results.leaderboard
                if e.figures
            ),
        )
        self.say(f"Combined by {results.combination.method}. Validation: {results.validation}.")
        self._weighted(results.schema.weight)
        cut_short = defaultdict(list)
        for entry in results.leaderboard:
            if entry.status.shortfall:
                cut_short[entry.status.shortfall].append(entry.model)
        for shortfall, names in cut_short.items():
            self.say(f"{shortfall.capitalize()}: {', '.join(names)}.")
        for note in results.notes:
            self.say(note)
        if results.decision:
            self._decided(results.decision, results.decided["validation"], "validation rows")

    def sweep(self, sweep: Sweep) -> None:
        """The names come last, where a narrow terminal can fold them."""
        metric = METRIC_NAMES[sweep.metric]
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for header in (
            f"validation\n{metric}",
            "gap to the first,\nand its 95% interval",
            "verdict",
        ):
            table.add_column(header, no_wrap=True)
        table.add_column("Setting", overflow="fold")
        for own in sweep.outcomes:
            gap = "" if own is sweep.outcomes[0] else gap_and_interval(own.gaps, "\n")
            cells = figure(own.figures[f"validation_{sweep.metric}"], 5), gap, sweep.verdict(own)
            table.add_row(
                *cells, _plain(sweep.name(own)), style="bold" if own is sweep.best else None
            )
        self.console.print(table)
        for note in sweep.notes:
            self.say(note)

    def _decided(self, decision: Decision, figures: dict[str, float], rows: str) -> None:
        shares = [
            f"{key} {figures[key]:.1%}" for key in ("precision", "recall") if figures[key] >= 0
        ]
        self.say(
            f"Decision ({decision.rule}): a probability from {decision.threshold:.4g} on. That flags "
            + ", ".join([f"{figures['flagged']:.1%} of the {rows}", *shares])
            + "."
        )

    def assessment(
        self, assessment: Assessment, decision: Decision | None, notes: Iterable[str]
    ) -> None:
        tallies = assessment.tallies
        rows = (
            [name, *map(figure, tallies[name].figures().values())]
            for name in sorted(tallies, key=lambda n: n != ENSEMBLE)
        )
        rate = f"{tallies[ENSEMBLE].base_rate:.1%} positive"
        self.say(f"{assessment.rows:,} rows of {assessment.name}, {rate}.")
        self._weighted(assessment.weight)
        self._notes(notes)
        self._table(["model", *_FIGURES], rows)
        if assessment.by:
            self._segments(assessment.by, assessment.segments)
        if decision:
            self._decided(decision, decision.figures(tallies[ENSEMBLE]), "rows")
        self.shifts(assessment.shifts)

    def _segments(self, column: str, segments: dict[str, tuple[int, Tally]]) -> None:
        largest = set(sorted(segments, key=lambda name: -segments[name][0])[:_MOST_SEGMENTS])
        rows = (
            [name[:40], f"{count:,}", f"{own.base_rate:.1%}", *map(figure, own.figures().values())]
            for name, (count, own) in segments.items()
            if name in largest
        )
        self._table([column[:40], "rows", "positive", *_FIGURES], rows)
        if len(segments) > len(largest):
            self.say(f"These are the largest of {len(segments):,} segments. --json has them all.")

    def comparison(self, names: Sequence[str], compared: Comparison, notes: Iterable[str]) -> None:
        self._weighted(compared.weight)
        self._notes(notes)
        both = zip(names, compared.figures, strict=True)
        self._table(["model", *_FIGURES], ([n, *map(figure, own.values())] for n, own in both))
        self.say(describe_comparison(names, compared))

    def _weighted(self, column: str | None) -> None:
        if column:
            self.say(f"The figures are weighted by {quote(column)}.")

    def _notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.say(f"Note: {note}")

    def shifts(self, shifts: Iterable[Shift]) -> None:
        self.warn(*(f"drift: {quote(shift.column)} {shift.description}." for shift in shifts))

    def predicted(self, predicted: Predicted, model: Ensemble, place: str) -> None:
        self._notes(predicted.notes)
        self.shifts(predicted.shifts)
        outcome = f"{model.schema.label.column} = {quote(model.classes[1])}"
        rows = "1 row" if predicted.rows == 1 else f"{predicted.rows:,} rows"
        self.say(f"Wrote the probability of {outcome} for {rows} to {place}")

    def tracked(self, run_id: str, store: str, link: str) -> None:
        self.say(f"MLflow:  run {run_id} in {store}")
        self.console.print(f"         with `mlflow ui` running: {link}", soft_wrap=True)
