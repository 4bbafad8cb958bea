"""Share the time that is left among the sub-models."""

import math
import threading
from collections.abc import Sequence

from ensemble_pipeline.execution.budget import Budget
from ensemble_pipeline.training.planning import LATER_SHARE, USEFUL_SHARE, Plan, Planned

# What Spark takes to start a fit and to return its result, in seconds.
_OVERHEAD = 0.3


class Schedule:
    """Gives a sub-model its share of the time when its first fit starts. What it leaves passes on.

    Each sub-model has `fits` fits, of which `at_once` run together on the `workers`.
    """

    def __init__(self, budget: Budget, plan: Plan, fits: int, at_once: int, workers: int) -> None:
        self._budget, self._plan = budget, plan
        self._fits, self._at_once, self._workers = fits, at_once, workers
        self._ends: dict[str, float | None] = {}
        self._lock = threading.Lock()

    def _waiting(self, models: Sequence[Planned]) -> float:
        """The seconds that those of the sub-models claim whose turn is yet to come."""
        return sum(
            planned.seconds
            for planned in models
            if not (planned.cut or planned.model.spare or planned.name in self._budget.admitted)
        )

    def _seconds_for(self, planned: Planned) -> float | None:
        left = self._budget.left - self._plan.reserve
        if math.isinf(left):
            return left
        least = _OVERHEAD * self._fits / self._at_once
        if not any(self._budget.admitted.values()):
            least = 0
        elif planned.model.spare:
            least += USEFUL_SHARE * planned.seconds / self._workers
        else:
            least *= 2
        if left < least:
            return None
        # Sub-models that are worth more keep their whole claim, since learners take turns.
        place = [own.name for own in self._plan.models].index(planned.name)
        claims = self._waiting(self._plan.models[:place])
        claims += LATER_SHARE * self._waiting(self._plan.models[place + 1 :])
        return left * planned.seconds / (planned.seconds + claims)

    def deadline(self, planned: Planned, fold: int) -> float | None:
        """When the fit of this fold must end. None if the sub-model is cut."""
        now = self._budget.clock()
        with self._lock:
            if planned.name not in self._ends:
                seconds = self._seconds_for(planned)
                self._budget.admitted[planned.name] = seconds is not None
                self._ends[planned.name] = None if seconds is None else now + seconds
        if (end := self._ends[planned.name]) is None:
            return None
        waves = math.ceil((self._fits - fold) / self._at_once)
        return now + (end - now) / waves - _OVERHEAD
