"""Logistic regression: solved exactly in memory, and streamed on a large table."""

from collections.abc import Iterable
from copy import copy

from pydantic import Field

from ensemble_pipeline.inputs import Batch, join_batches
from ensemble_pipeline.learners.contract import Fitted, Job, Learner, Streaming
from ensemble_pipeline.learners.linear import merge_linear
from ensemble_pipeline.learners.online import start_online
from ensemble_pipeline.learners.stopping import Judges
from ensemble_pipeline.stored import Settings

_PENALTIES = (10000, 3000, 1000, 300, 100, 30, 10, 3, 1, 0.3, 0.1)
_FEW_ROWS = 10_000
_PENALTY_WITHOUT_VALIDATION = 10
_SEARCH_TOLERANCE = 3e-4


class LogisticSettings(Settings):
    """The settings of `logistic`.

    `penalty` is scikit-learn's 1/C. `rate` and `passes` apply when the rows are streamed.
    """

    penalty: float | None = Field(None, gt=0)
    rate: float | None = Field(None, gt=0)
    passes: int | None = Field(None, ge=1)


def fit_logistic(batches: Iterable[Batch], job: Job, settings: LogisticSettings) -> Fitted:
    """Without a penalty, walk from a middling one, and stop when validation gets worse."""
    # Scoring does without SciPy.
    from ensemble_pipeline.learners.newton import EVEN_PENALTY, Solver

    batch = join_batches(batches)
    solver = Solver(batch, job)
    if job.validation is None or (settings.penalty and job.start is None):
        usual = _PENALTY_WITHOUT_VALIDATION if job.start is None else EVEN_PENALTY
        return Fitted(solver.solve(settings.penalty or usual))
    judges, inputs, models = Judges(job), job.validation.inputs, {}
    first = _PENALTIES.index(30 if len(batch) < _FEW_ROWS else 100)
    if job.start is not None:
        first = _PENALTIES.index(EVEN_PENALTY)
    models[first] = solver.solve(_PENALTIES[first], _SEARCH_TOLERANCE)
    judges.see(first, models[first].predict(inputs))
    for steps in (range(first + 1, len(_PENALTIES)), range(first - 1, -1, -1)):
        # Both walks set out from the first solution, so neither depends on how far the other went.
        walker = copy(solver)
        judges.watching = judges.steps == first
        for step in steps:
            if job.out_of_time or not judges.watching.any():
                break
            models[step] = walker.solve(_PENALTIES[step], _SEARCH_TOLERANCE)
            margin = judges.doubt if step > first else 0
            judges.watching = judges.see(step, models[step].predict(inputs), margin)
    unit = f"places, from 0, among the penalties {_PENALTIES}"
    return judges.fitted(models[judges.chosen], {"penalty": _PENALTIES[judges.chosen]}, unit)


LOGISTIC = Learner(
    name="logistic",
    fit=fit_logistic,
    settings=LogisticSettings,
    encoding={"categories": ("hashed",)},
    sparse=True,
    takes_tokens=True,
    takes_start=True,
    takes_monotone=True,
    # A streamed fit learns a weight for each value, and needs no target encoding.
    when_large=lambda _: {"features": {"categories": ["hashed"]}},
    most_buckets=2**22,
    stops_early=lambda settings: settings.penalty is None,
    keeps_judges=True,
    merge=merge_linear,
    seconds=lambda _, rows, width: 0.05 + rows * (3e-6 + 1.2e-7 * width),
    streaming=Streaming(
        start=lambda opening, job, settings: start_online(opening, job, settings.rate),
        # A second pass overfits hashed slots, which have no penalty here, but helps dense weights.
        passes=lambda settings, has_slots: settings.passes or (1 if has_slots else 2),
        own_settings=("rate", "passes"),
        idle_settings=("penalty",),
    ),
)
