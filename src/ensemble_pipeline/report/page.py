"""report.html: one file that works offline."""

import base64
from importlib.resources import files

import jinja2
import numpy as np

from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.report.curves import cuts_at, thresholds_for
from ensemble_pipeline.report.plots import PLOTS, draw
from ensemble_pipeline.report.terminal import figure

_FLAGGED = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75])


def render_report(results: Results) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "figure": figure,
        "share": lambda value: f"{value:.1%}" if value == value else "",
        "thousands": "{:,}".format,
    }
    template = environment.from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    tallies = results.test.tallies or results.tallies
    own = results.tallies[ENSEMBLE]
    cuts = cuts_at(own, np.union1d(thresholds_for(own, _FLAGGED), [0.5])[::-1])
    return template.render(
        results=results,
        table=results.summary,
        schema=results.schema,
        side="test" if results.test.tallies else "validation",
        headline=tallies[ENSEMBLE],
        best=results.leaderboard[1],
        members=[name for name in results.tallies if name != ENSEMBLE],
        weights=results.combination.weights.tolist(),
        plots={title: base64.b64encode(draw(title, tallies)).decode() for title in PLOTS},
        cuts=np.column_stack(
            [
                cuts.threshold,
                cuts.flagged,
                cuts.precision,
                cuts.recall,
                cuts.false_alarms,
                cuts.lift,
            ]
        ).tolist(),
    )
