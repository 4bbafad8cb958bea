"""The report's plots, and that of a sweep."""

import io
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemble_pipeline.evaluation.sweep import Sweep
from ensemble_pipeline.metrics import METRIC_NAMES, Tally
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.report.curves import calibration, curve

_STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_MAIN: dict[str, Any] = {"color": "#14213d", "linewidth": 2, "zorder": 3}
_NAME_WIDTH = 62
_CHANCE: dict[str, Any] = {"color": "#999999", "linestyle": ":", "linewidth": 1}


def _roc(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    names = sorted(tallies, key=lambda name: (name != ENSEMBLE, -tallies[name].auc))
    for name in names[:8] if len(names) > 2 else names[:1]:
        cuts, style = curve(tallies[name]), _MAIN if name == ENSEMBLE else {"linewidth": 1}
        label = f" {name if len(names) > 2 else names[1]} ({tallies[name].auc:.4f})"
        axes.plot(np.r_[0, cuts.false_alarms], np.r_[0, cuts.recall], label=label, **style)
    axes.plot([0, 1], [0, 1], **_CHANCE)
    axes.set(xlabel="false positive rate", ylabel="recall")
    axes.legend(loc="lower right")


def _precision_recall(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    cuts = curve(tallies[ENSEMBLE])
    axes.plot(cuts.recall, cuts.precision, **_MAIN)
    axes.axhline(tallies[ENSEMBLE].base_rate, **_CHANCE)
    axes.set(xlabel="recall", ylabel="precision", ylim=(0, 1.02))


def _calibration(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    predicted, observed = calibration(tallies[ENSEMBLE])
    top = max(predicted.max(), observed.max())
    axes.plot([0, top], [0, top], **_CHANCE)
    axes.plot(predicted, observed, marker="o", markersize=4, **_MAIN)
    axes.set(xlabel="predicted probability", ylabel="observed rate")


def _lift(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    cuts = curve(tallies[ENSEMBLE])
    axes.plot(cuts.flagged, cuts.lift, **_MAIN)
    axes.axhline(1, **_CHANCE)
    axes.set(xlabel="share flagged, likeliest first", ylabel="lift")


PLOTS: dict[str, Callable[[Axes, Mapping[str, Tally]], None]] = {
    "ROC": _roc,
    "Precision and recall": _precision_recall,
    "Calibration": _calibration,
    "Lift": _lift,
}


def draw(title: str, tallies: Mapping[str, Tally], image_format: str = "svg") -> bytes:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.8, 3.7), dpi=130)
        PLOTS[title](figure.add_axes((0.14, 0.14, 0.83, 0.83)), tallies)
        figure.savefig(image := io.BytesIO(), format=image_format)
    return image.getvalue()


def _sweep(axes: Axes, sweep: Sweep) -> None:
    sides = {"": ("validation", "#14213d"), "test_": ("test", "#c77700")}
    sides = {prefix: own for prefix, own in sides.items() if f"{prefix}gap" in sweep.best.gaps}
    places = np.arange(len(sweep.outcomes))
    for shift, (prefix, (side, colour)) in enumerate(sides.items()):
        gap, low, high = (
            [own.gaps[f"{prefix}gap{end}"] for own in sweep.outcomes]
            for end in ("", "_low", "_high")
        )
        axes.hlines(places + 0.2 * shift, low, high, color=colour)
        axes.plot(gap, places + 0.2 * shift, "o", markersize=4, color=colour, label=f"{side} rows")
    axes.axvline(0, **_CHANCE)
    for place, outcome in enumerate(sweep.outcomes):
        name = "\n".join(textwrap.wrap(sweep.name(outcome), _NAME_WIDTH, max_lines=2))
        weight = "bold" if outcome is sweep.best else "normal"
        across = axes.get_yaxis_transform()
        axes.text(0.01, place - 0.12, name, size=8, weight=weight, va="bottom", transform=across)
    better = "right" if sweep.metric == "auc" else "left"
    label = f"{METRIC_NAMES[sweep.metric]} less the first setting's; {better} is better"
    axes.set(xlabel=label, yticks=[], ylim=(len(places) - 0.5, -0.8))
    axes.locator_params(axis="x", nbins=5)
    axes.spines["left"].set_visible(False)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def plot_sweep(sweep: Sweep) -> str:
    """As SVG. Each name stands above its interval, so that a narrow screen can show both."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.8, 1.1 + 0.6 * len(sweep.outcomes)), layout="constrained")
        _sweep(figure.add_subplot(), sweep)
        figure.savefig(image := io.StringIO(), format="svg")
    return image.getvalue()
