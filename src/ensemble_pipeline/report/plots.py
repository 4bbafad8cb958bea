"""The report's four plots."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemble_pipeline.metrics import Tally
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
_CHANCE: dict[str, Any] = {"color": "#999999", "linestyle": ":", "linewidth": 1}


def _roc(axes: Axes, tallies: Mapping[str, Tally]) -> None:
    for name in sorted(tallies, key=lambda name: (name != ENSEMBLE, -tallies[name].auc))[:8]:
        cuts, style = curve(tallies[name]), _MAIN if name == ENSEMBLE else {"linewidth": 1}
        label = f" {name} ({tallies[name].auc:.4f})"
        axes.plot(np.r_[0, cuts.false_alarms], np.r_[0, cuts.recall], label=label, **style)
    axes.plot([0, 1], [0, 1], **_CHANCE)
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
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
