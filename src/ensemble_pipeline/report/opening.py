"""How good a model is, in a few plain sentences."""

import math

from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.recipes.recipe import ENSEMBLE


def _interval(ends: tuple[float, ...]) -> str:
    low, high = ends
    if not math.isfinite(low) or low == high:
        return "these rows give no interval"
    return f"95% interval: {low:.1%} to {high:.1%}"


def _quality(results: Results) -> list[str]:
    own, label = results.side_tallies[ENSEMBLE], results.schema.label
    count = results.test.rows or results.held_out.rows
    rows = f"{count:,} {results.side} rows"
    if not 0 < own.base_rate < 1:
        return [f"The {rows} are all of one class, so they cannot show how good the model is."]
    gain = 1 - own.normalised_entropy
    return [
        f"Shown one “{label.positive}” row and one “{label.negative}” row from the {rows}, the model "
        f"ranks the two the right way round {own.auc:.1%} of the time "
        f"({_interval(results.headline.auc)}). A coin would manage 50%.",
        f"Its probabilities remove {gain:.1%} of the error ({_interval(results.headline.gain)}) that "
        f"comes of giving every row the overall rate, {own.base_rate:.1%}."
        + (" So they are worse than that." if gain < 0 else ""),
    ]


def _shortfalls(results: Results) -> list[str]:
    entries, sentences = results.leaderboard[1:], []
    if cut := [own.model for own in entries if own.status.cut == "no_time"]:
        sentences.append(
            f"The time limit cut {len(cut)} of the {len(entries)} sub-models that were to be "
            f"blended: {', '.join(cut)}."
        )
    if stopped := [own.model for own in entries if own.status.lacked_time and not own.status.cut]:
        sentences.append(f"Time ran out before the end for {', '.join(stopped)}.")
    if sentences:
        sentences.append("More time may give a better model.")
    unfit = (own for own in entries if own.status.cut and not own.status.lacked_time)
    return sentences + [f"The sub-model {own.model} was {own.status}." for own in unfit]


def opening(results: Results) -> str:
    return " ".join([*_quality(results), *_shortfalls(results)])
