"""What every learner provides, and what it is given."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.metrics import Metric, best_intercept, loss
from ensemble_pipeline.stored import Settings

PARTS = 4


class Model(Protocol):
    """A `@stored` dataclass, which is all that saving and loading need."""

    def predict(self, inputs: Inputs) -> Floats:
        """One logit for each row, without the offset."""


@dataclass(frozen=True)
class Job:
    """The terms of one fit.

    `validation` may stop the fit, and is absent in a refit. Slots lie below `buckets`. `parts` deals
    the validation rows into `PARTS`, if they will also judge the fit: see `stopping.py`.
    """

    validation: Batch | None = None
    deadline: float = math.inf
    seed: int = 0
    metric: Metric = "logloss"
    buckets: int = 0
    parts: Integers | None = None
    clock: Callable[[], float] = time.time

    @property
    def out_of_time(self) -> bool:
        return self.clock() > self.deadline

    def loss_of(self, logits: Floats) -> float:
        rows = self.validation
        assert rows is not None
        return loss(self.metric, logits + rows.offset, rows.label, rows.weight)


@dataclass(frozen=True)
class Fitted:
    """A model, and where its fit stopped.

    `settled` holds the settings with which a fit without validation stops where this one did.
    `part_logits` has, for each part, the logits of all validation rows where the other parts would
    have stopped it.
    """

    model: Model
    settled: Mapping[str, Any] = field(default_factory=dict)
    part_logits: Floats | None = None


class Stream(Protocol):
    """A `@stored` fit in progress, for tables that no task can hold."""

    def advance(self, batch: Batch) -> None:
        """Learn from shuffled rows."""

    def merged(self, replicas: Iterable[Self]) -> Self:
        """Join copies of this state that have each advanced on their own rows."""

    def model(self) -> Model: ...


@dataclass(frozen=True)
class Streaming:
    """How a learner fits a table that no task can hold.

    `start` learns from the first `opening_rows`. If it `spends` them, they are not seen again.
    `own_settings` apply only to a streamed fit, and `idle_settings` only to one in memory.
    """

    start: Callable[[Batch, Job, Any], Stream]
    passes: Callable[[Any, bool], int]
    opening_rows: int = 250_000
    spends: bool = False
    own_settings: tuple[str, ...] = ()
    idle_settings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Learner:
    """Only `name` and `fit` are required.

    encoding: defaults for a sub-model's `features`.
    scaled: numbers arrive standardised and without gaps; otherwise raw, with NaN for empty.
    sparse: hashed features arrive as slots; otherwise folded into the numbers.
    stops_early: whether these settings make use of validation rows.
    keeps_judges: a fit that uses them gives `part_logits`; otherwise it is repeated for each half.
    merge: one model whose logit is the weighted sum of several.
    seconds: a rough time on one core for these settings, rows and features; it shares out a limit.
    streaming: without it, a large table is fitted in shards.
    imports: slow modules, which workers import before a fit's time starts to run.
    bytes_per_cell: the memory that a fit takes for each input of each row.
    most_rows: the most rows that one fit can take, whatever the memory.
    """

    name: str
    fit: Callable[[Iterable[Batch], Job, Any], Fitted]
    settings: type[Settings] = Settings
    encoding: Mapping[str, Any] = field(default_factory=dict)
    scaled: bool = True
    sparse: bool = False
    most_buckets: int = 256
    stops_early: Callable[[Any], bool] = lambda _: True
    merge: Callable[[Sequence[Any], Sequence[float]], Model] | None = None
    seconds: Callable[[Any, int, int], float] = lambda _, rows, width: 0.1 + 5e-7 * rows * width
    streaming: Streaming | None = None
    imports: tuple[str, ...] = ()
    keeps_judges: bool = False
    bytes_per_cell: float = 4
    most_rows: int | None = None


def fit_intercept(batch: Batch) -> float:
    return best_intercept(batch.offset, batch.label, batch.weight)
