"""The budget: the time that a run has."""

import math
import threading
import time
from collections.abc import Callable

from ensemble_pipeline.errors import UserError

Clock = Callable[[], float]


class Budget:
    """So many seconds from `started`, on a clock that a test can set.

    The learners' nodes share it. `admitted` says, of each sub-model whose turn has come, whether
    there was time for it. Under a limit, a learner holds `turn` while it fits.
    """

    def __init__(
        self, limit: float | None = None, started: float | None = None, clock: Clock = time.time
    ) -> None:
        self.limit, self.clock = limit, clock
        self.started = clock() if started is None else started
        self.admitted: dict[str, bool] = {}
        self.turn = threading.Lock()
        self._whole: Budget | None = None

    @property
    def spent(self) -> float:
        return self.clock() - self.started

    @property
    def left(self) -> float:
        return self.limit - self.spent if self.limit else math.inf

    def part(self, seconds: float, limit: float | None) -> "Budget":
        """The next so many seconds, as what is left of a `limit`."""
        part = Budget(limit, self.clock() + seconds - limit if limit else None, self.clock)
        part._whole = self
        return part

    def too_short(self) -> UserError:
        if self._whole:
            return UserError(
                f"--time-limit {self._whole.limit:g} leaves each setting too little to fit a model. "
                "Raise it, or vary less."
            )
        return UserError(
            f"--time-limit {self.limit:g} is too short for any model: after {self.spent:.0f} s "
            "of starting up and reading, too little is left to fit and save one. Raise it."
        )
