"""What every learner provides, and what it is given."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.metrics import Metric, best_intercept, loss
from ensemble_pipeline.stored import Settings, stored_as

# Validation rows are dealt into quarters: see `stopping.py`.
QUARTERS = 4
OPENING_ROWS = 250_000


class Model(Protocol):
    """A `@stored` dataclass, which is all that saving and loading need."""

    def predict(self, inputs: Inputs) -> Floats:
        """One logit for each row, without the offset."""


@dataclass(frozen=True)
class Job:
    """The terms of one fit.

    validation: rows that may stop the fit. A refit has none.
    buckets: slots and tokens lie below it.
    quarters: each validation row's quarter, if those rows will also judge the fit.
    start: a model of this learner, on the same inputs, from which the fit goes on.
    fade: how much the rows that `start` has learned still count, from 0 to 1.
    monotone: for each of the first numbers, 1 if the logit must not fall as it rises, -1 if it
        must not rise, and otherwise 0. Later numbers are free.
    clock: the time, by which `deadline` is meant.
    """

    validation: Batch | None = None
    deadline: float = math.inf
    seed: int = 0
    metric: Metric = "logloss"
    buckets: int = 0
    quarters: Integers | None = None
    start: Model | None = None
    monotone: tuple[int, ...] = ()
    clock: Callable[[], float] = time.time
    fade: float = 1

    @property
    def out_of_time(self) -> bool:
        return self.clock() > self.deadline

    def loss_of(self, logits: Floats) -> float:
        rows = self.validation
        assert rows is not None
        return loss(self.metric, logits + rows.offset, rows.label, rows.weight)


@stored_as("Curve")
@dataclass(frozen=True)
class Curve:
    """The validation loss at some steps of a fit. `unit` says what the steps count."""

    unit: str = ""
    losses: dict[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Fitted:
    """A model, and where its fit stopped.

    `settled` holds the settings with which a fit without validation stops where this one did.
    `quarter_logits` has, for each quarter, the logits of all validation rows where the other quarters would
    have stopped it.
    """

    model: Model
    settled: Mapping[str, Any] = field(default_factory=dict)
    quarter_logits: Floats | None = None
    curve: Curve = field(default_factory=Curve)

    def on_top_of(self, model: Model, known: Floats | None) -> "Fitted":
        """As the fit of `model`, of which it is a part. The rest gives the `known` validation logits."""
        if known is None or self.quarter_logits is None:
            return replace(self, model=model)
        return replace(self, model=model, quarter_logits=self.quarter_logits + known)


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

    `start` learns from the first `opening_rows`, going on from `job.start` if there is one. If it
    `spends` them, they are not seen again.
    `own_settings` apply only to a streamed fit, and `idle_settings` only to one in memory.
    """

    start: Callable[[Batch, Job, Any], Stream]
    passes: Callable[[Any, bool], int]
    opening_rows: int = OPENING_ROWS
    spends: bool = False
    own_settings: tuple[str, ...] = ()
    idle_settings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Learner:
    """A way to fit a model, with what it can take. docs/extending.md explains each field."""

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
    takes_tokens: bool = False
    takes_offset: bool = True
    takes_start: bool = False
    takes_monotone: bool = False
    requires: tuple[str, ...] = ()
    slot_settings: tuple[str, ...] = ()
    when_large: Callable[[int], Mapping[str, Any]] | None = None
    paces: Sequence[Mapping[str, Any]] = ()
    stretch: Callable[[Any, float], Model] | None = None

    def stretched(self, model: Model, factor: float) -> Model | None:
        """A model whose logits are so many times as large, if the learner can make one."""
        if self.stretch:
            return self.stretch(model, factor)
        return self.merge([model], [factor]) if self.merge else None

    def checked(self, job: Job) -> Job:
        """The job, unless it holds something that this learner would ignore."""
        if job.start is not None and not self.takes_start:
            raise UserError(f"the learner {quote(self.name)} cannot go on from a model.")
        if any(job.monotone) and not self.takes_monotone:
            raise UserError(f"the learner {quote(self.name)} cannot keep a column monotone.")
        return job


def fit_intercept(batch: Batch) -> float:
    return best_intercept(batch.offset, batch.label, batch.weight)
