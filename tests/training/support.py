"""A clock that moves only when told, and a learner whose work takes time on it."""

from dataclasses import dataclass

import numpy as np

from ensemble_pipeline.learners.contract import Fitted, Learner
from ensemble_pipeline.stored import Settings, stored

STEP_SECONDS = 0.25


class SetClock:
    """It starts far from the real time, so that a look at the wrong clock shows."""

    START = 1e10

    def __init__(self):
        self.spent = 0

    def __call__(self):
        return self.START + self.spent


class Work(Settings):
    """The seconds that a fit `needs`, and those that it `claims` beforehand."""

    needs: float = 1
    claims: float = 1


@stored
@dataclass(frozen=True)
class Worked:
    """The longer its fit, the steeper its slope on the first feature."""

    seconds: float
    rows: int

    def predict(self, inputs):
        return np.log1p(self.seconds) / 4 * inputs.numbers[:, 0]


def _work(batches, job, settings):
    seconds = 0
    while seconds < settings.needs and job.clock() <= job.deadline:
        job.clock.spent += STEP_SECONDS
        seconds += STEP_SECONDS
    return Fitted(Worked(seconds, sum(map(len, batches))))


def worker(name, **fields):
    return Learner(
        name, _work, Work, stops_early=lambda _: False, seconds=lambda own, *_: own.claims, **fields
    )


def work(needs, claims, learner="first", **keys):
    """A sub-model of a `worker`."""
    return {"learner": learner, "settings": {"needs": needs, "claims": claims}, **keys}
