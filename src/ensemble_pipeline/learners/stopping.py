"""Choose where a fit stops, so that no row decides the stopping point by which it is judged.

The validation rows are dealt into quarters. One fit then has several judges: for each quarter the rows
of all other quarters, and last all the rows. The model stops where the last judge says. A quarter is
scored by the fit as it stood where the judge without that quarter would have stopped it.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, Mask
from ensemble_pipeline.inputs import Batch
from ensemble_pipeline.learners.contract import QUARTERS, Curve, Fitted, Job, Learner, Model
from ensemble_pipeline.metrics import Tally, row_losses
from ensemble_pipeline.stored import Settings

JUDGES = QUARTERS + 1
FITS_BY_HALVES = 3
# A few rows favour any change by chance. An update must gain so much summed log loss on them.
_WORTH_A_CHANGE = 2.0


def _for_each_judge(by_quarter: Floats) -> list[Floats]:
    """Sum over the quarters that each judge holds."""
    return [by_quarter[np.arange(QUARTERS) != judge].sum(axis=0) for judge in range(JUDGES)]


def judges_losses(job: Job, logits: Floats) -> Floats:
    """Each judge's loss. One with a single class goes by log loss, and one with no rows says 0."""
    rows = job.validation
    assert rows is not None
    quarters = np.zeros(len(rows), np.int64) if job.quarters is None else job.quarters
    logits = logits.astype(np.float64) + rows.offset
    sums = np.bincount(quarters, rows.weight * row_losses(logits, rows.label), QUARTERS)
    sizes = np.bincount(quarters, rows.weight, QUARTERS)
    losses = np.array(_for_each_judge(sums)) / np.maximum(_for_each_judge(sizes), 1e-30)
    if job.metric == "logloss":
        return losses
    distinct, position = np.unique(logits, return_inverse=True)
    cells, shape = quarters * len(distinct) + position, (QUARTERS, len(distinct))
    positives, negatives = (
        _for_each_judge(np.bincount(cells, rows.weight * side, np.prod(shape)).reshape(shape))
        for side in (rows.label, 1 - rows.label)
    )
    aucs = np.array([Tally(distinct, *own).auc for own in zip(positives, negatives, strict=True)])
    return np.where(np.isnan(aucs), losses, 1 - aucs)


class Judges:
    """The best step so far of each judge, with the validation rows' logits at that step.

    A judge whose patience has run out is no longer `watching`, and keeps its choice.
    """

    def __init__(self, job: Job) -> None:
        assert job.validation is not None
        self.job = job
        self.steps: Integers = np.zeros(JUDGES, np.int64)
        self.watching: Mask = np.ones(JUDGES, bool)
        self._least = np.full(JUDGES, np.inf)
        self._logits = np.zeros((JUDGES, len(job.validation)))
        self._seen: dict[int, float] = {}

    @property
    def doubt(self) -> float:
        """The margin by which an update must beat what was learned before. Other fits have none."""
        return 0 if self.job.start is None else _WORTH_A_CHANGE / self._logits.shape[1]

    def see_start(self, logits: Floats) -> None:
        """Show the starting model as step 0, with the benefit of the doubt."""
        self.see(0, logits)
        self._least -= self.doubt

    def see(self, step: int, logits: Floats, margin: Floats | float = 0) -> Mask:
        """Show a step to those who watch. Returns who finds it better, by more than `margin`."""
        losses = judges_losses(self.job, logits)
        self._seen[step] = float(losses[-1])
        better = self.watching & (losses < self._least - margin)
        self.steps[better] = step
        self._least[better] = losses[better]
        self._logits[better] = logits
        return better

    @property
    def chosen(self) -> int:
        """The step at which the model stops."""
        return int(self.steps[-1])

    @property
    def quarter_logits(self) -> Floats:
        return self._logits[:QUARTERS]

    def fitted(self, model: Model, settled: Mapping[str, Any], unit: str) -> Fitted:
        """The fit that these judges have stopped. `unit` says what its steps count."""
        return Fitted(model, settled, self.quarter_logits, Curve(unit, self._seen))


def fit_by_halves(learner: Learner, batch: Batch, job: Job, settings: Settings) -> Fitted:
    """For a learner that keeps no judges: each half of the quarters is scored by a fit of its own."""
    rows, quarters = job.validation, job.quarters
    assert rows is not None
    assert quarters is not None
    started, fits, logits = job.clock(), [], []
    for half in (0, 1):
        others = np.flatnonzero(quarters % 2 != half)
        deadline = started + (job.deadline - started) * (half + 1) / FITS_BY_HALVES
        validation = rows.take(others) if len(others) else None
        own = replace(job, validation=validation, quarters=None, deadline=deadline)
        fits.append(learner.fit([batch], own, settings))
        logits.append(fits[-1].model.predict(rows.inputs))
    # Where the halves agree, all the rows would say the same.
    whole = fits[0] if np.array_equal(logits[0], logits[1]) else learner.fit([batch], job, settings)
    return replace(
        whole, quarter_logits=np.array([logits[quarter % 2] for quarter in range(QUARTERS)])
    )
