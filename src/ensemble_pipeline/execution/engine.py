"""What every stage works with."""

import math
import time
from dataclasses import dataclass, field

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.cache import Work
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.options import Options


@dataclass(frozen=True)
class Clock:
    limit: float | None = None
    started: float = field(default_factory=time.time)

    @property
    def left(self) -> float:
        return self.started + self.limit - time.time() if self.limit else math.inf

    def too_short(self) -> UserError:
        return UserError(
            f"--time-limit {self.limit:g} is too short for any model: "
            f"after {time.time() - self.started:.0f} s "
            "of starting up and reading, too little is left to fit and save one. Raise it."
        )


@dataclass(frozen=True)
class Workbench:
    options: Options
    work: Work
    runner: Runner
    clock: Clock = field(default_factory=Clock)
