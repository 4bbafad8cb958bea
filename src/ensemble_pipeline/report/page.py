"""report.html: one file that works offline."""

import base64
import hashlib
from importlib.resources import files

import jinja2
import numpy as np

from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.evaluation.selection import spelt_out
from ensemble_pipeline.metrics import METRIC_NAMES
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.report.curves import cuts_reaching
from ensemble_pipeline.report.opening import opening
from ensemble_pipeline.report.plots import PLOTS, draw, plot_sweep
from ensemble_pipeline.report.terminal import figure, gap_and_interval
from ensemble_pipeline.validation.intervals import verdict

# The table of thresholds has these shares flagged and these recalls. The finder has far more.
_FLAGGED = np.array([0.01, 0.05, 0.1])
_RECALLS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_EVERY_SHARE = np.r_[np.geomspace(1e-5, 0.01, 60), np.arange(1, 1001) / 1000]


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__), "template"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "share": lambda value: f"{value:.1%}" if value == value else "",
        "thousands": "{:,}".format,
        "spelt_out": spelt_out,
        "gap_and_interval": gap_and_interval,
    }
    return environment


def _closest(results: Results, members: list[str]) -> dict[str, tuple[str, float]]:
    """For each sub-model, the other one whose logits are most like its own, and their correlation."""
    likeness = results.likeness - 2 * np.eye(len(members))
    return {
        name: (members[int(own.argmax())], float(own.max()))
        for name, own in zip(members, likeness, strict=True)
    }


def render_report(results: Results) -> str:
    tallies, validation = results.side_tallies, results.tallies[ENSEMBLE]
    members = [name for name in results.tallies if name != ENSEMBLE]
    script = files(__package__).joinpath("template", "finder.js").read_text("utf-8")
    every_cut = cuts_reaching(validation, _EVERY_SHARE, _EVERY_SHARE).rows()
    best = results.leaderboard[1].figures
    return (
        _environment()
        .get_template("report.html")
        .render(
            results=results,
            table=results.summary,
            schema=results.schema,
            side=results.side,
            metric=METRIC_NAMES[results.metric],
            opening=opening(results),
            headline=tallies[ENSEMBLE],
            best_verdict=verdict(results.metric, best["gap_low"], best["gap_high"]),
            members=members,
            closest=_closest(results, members),
            plots={title: _base64(draw(title, tallies)) for title in PLOTS},
            sweep_plot=_base64(plot_sweep(results.sweep).encode()) if results.sweep else None,
            cuts=cuts_reaching(validation, _FLAGGED, _RECALLS).rows(),
            every_cut=[[row[0], *(round(share, 6) for share in row[1:4])] for row in every_cut],
            script=script,
            script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        )
    )
