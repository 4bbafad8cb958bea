"""Set the level of a fit's logits, which in a stream wanders with the last rows that it saw."""

from collections.abc import Sequence

import numpy as np

from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.structures.terms import Term, score_terms
from ensemble_pipeline.training.calibration import count_rarer, shift_to
from ensemble_pipeline.training.fit import Fit

_LEVEL_ROWS = 300_000
_RARER_FOR_HALF_A_SHIFT = 400
# With so many held-out rows of the rarer class, calibration mends a level that is 2% off.
_RARER_TO_CALIBRATE = 15_000


def _sample(fit: Fit) -> Rows:
    return fit.folds.training(fit.fold).thinned(_LEVEL_ROWS)


def _intercept_for(fit: Fit, terms: Sequence[Term], rows: Rows) -> float:
    logits = score_terms(terms, fit.training_batch(rows).inputs, fit.positions(rows))
    return shift_to(float(np.average(rows.label, weights=rows.weight)), logits, rows.weight)


def own_level(fit: Fit, terms: Sequence[Term]) -> float:
    """The intercept with which the terms predict the rate of the fit's own rows."""
    return _intercept_for(fit, terms, _sample(fit))


def shift_of_stream(fit: Fit, terms: Sequence[Term]) -> float:
    """Toward the rate of its own rows, unless its held-out rows will do better.

    A sample with few rows of a class has less say.
    """
    held_out = None if fit.folds.scheme.timed else fit.held_out
    if held_out and count_rarer(held_out[0].label) >= _RARER_TO_CALIBRATE:
        return 0
    rows = _sample(fit)
    if not (rarer := count_rarer(rows.label)):
        return 0
    return _intercept_for(fit, terms, rows) * rarer / (rarer + _RARER_FOR_HALF_A_SHIFT)
