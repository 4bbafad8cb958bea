"""Run the fits of one learner, keeping every core busy and sharing out the time that is left."""

import importlib
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.engine import Workbench
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.chunked import fit_in_chunks
from ensemble_pipeline.training.finishing import finish
from ensemble_pipeline.training.fit import Fit, Outcome, Scores
from ensemble_pipeline.training.planning import NO_TIME, USEFUL_SHARE, Plan, Planned
from ensemble_pipeline.training.streamed import fit_in_rounds

_OVERHEAD = 0.3


@stored_as("Fits")
@dataclass(frozen=True)
class Fits:
    """For each sub-model, the file of each fold's outcome, or the reason why it was cut."""

    files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    cut: dict[str, str] = field(default_factory=dict)


class _Schedule:
    """Gives a sub-model its share of the time when its first fit starts; what it leaves passes on."""

    def __init__(
        self, bench: Workbench, plan: Plan, waiting: list[Planned], at_once: int, has_model: bool
    ) -> None:
        self.bench, self.at_once, self.has_model = bench, at_once, has_model
        self.fits, self.reserve = len(plan.folds.numbers), plan.reserve
        self.waiting = {
            planned.name: planned.seconds for planned in waiting if not planned.model.spare
        }
        self.order = [planned.name for planned in plan.models]
        self.ends: dict[str, float | None] = {}
        self.lock = threading.Lock()

    def _admit(self, planned: Planned) -> float | None:
        # Sub-models that are worth more keep their whole claim, since learners take turns.
        worthier = sum(
            s
            for name, s in self.waiting.items()
            if self.order.index(name) < self.order.index(planned.name)
        )
        self.waiting.pop(planned.name, None)
        left, slots, rest = (
            self.bench.clock.left - self.reserve,
            self.bench.runner.workers,
            sum(self.waiting.values()),
        )
        if math.isinf(left):
            return math.inf
        least = _OVERHEAD * self.fits / self.at_once
        if planned.model.spare and (self.has_model or rest):
            left -= rest / slots
            if left < least + USEFUL_SHARE * planned.seconds / slots:
                return None
            rest = worthier = 0
        elif left < least * (2 if self.has_model else 0):
            return None
        self.has_model = True
        return time.time() + left * planned.seconds / (
            planned.seconds + worthier + 0.6 * (rest - worthier)
        )

    def deadline(self, planned: Planned, fold: int) -> float | None:
        """None if the sub-model is cut."""
        with self.lock:
            if planned.name not in self.ends:
                self.ends[planned.name] = self._admit(planned)
        if (end := self.ends[planned.name]) is None:
            return None
        now, waves = time.time(), -(-(self.fits - fold) // self.at_once)
        return now + (end - now) / waves - _OVERHEAD


def _import(module: str) -> None:
    importlib.import_module(module)


def _run_fit(bench: Workbench, fit: Fit) -> str:
    planned, features = fit.planned, fit.choices.features
    encoding = planned.model.features
    inputs = (
        fit.folds.key,
        fit.fold,
        planned.name,
        planned.model,
        planned.structure,
        fit.metric,
        bench.options.time_limit,
        features.subsets.get(encoding.subset or ""),
        encoding.codes and features.codes,
        encoding.pairs == "auto" and features.pairs,
    )

    def compute(folder: str) -> str:
        started = time.time()
        if planned.route == "stream":
            outcome = fit_in_rounds(fit, bench.runner, f"{folder}/rounds")
        else:
            outcome = fit_in_chunks(fit, bench.runner)
        outcome = finish(fit, outcome, bench.runner)
        return save(folder, replace(outcome, span=(started, time.time())))

    return bench.work.once("fit", inputs, compute)


def fit_learner(
    bench: Workbench, plan: Plan, earlier: Fits, learner: str, advance: Callable[[float], None]
) -> Fits:
    """Add one learner's sub-models to those fitted so far. `advance` is told each share done."""
    own = [planned for planned in plan.models if planned.model.learner == learner]
    to_fit = sorted(
        (planned for planned in own if not planned.cut), key=lambda planned: planned.model.spare
    )
    cut = earlier.cut | {planned.name: planned.cut for planned in own if planned.cut}
    if not to_fit:
        return Fits(earlier.files, cut)
    if bench.clock.limit:
        bench.runner.map(_import, LEARNERS[learner].imports * bench.runner.workers)
    folds, scheme = plan.folds, plan.folds.scheme
    to_come = list(LEARNERS)[list(LEARNERS).index(learner) :]
    waiting = [
        planned for planned in plan.models if planned.model.learner in to_come and not planned.cut
    ]
    at_once = (
        1 if scheme.large else bench.runner.workers
    )  # A large fit has tasks enough of its own.
    schedule = _Schedule(bench, plan, waiting, at_once, bool(earlier.files))

    def run(planned: Planned, fold: int) -> list[str]:
        if (deadline := schedule.deadline(planned, fold)) is None:
            return []
        refits = scheme.timed and fold == scheme.count - 1
        first = (time.time() + deadline) / 2 if refits and at_once > 1 else deadline
        fit = Fit(folds, planned, fold, plan.choices[fold], bench.options.metric, first)
        files = [_run_fit(bench, fit)]
        if refits:
            last: Outcome = replace(load(files[0]), terms=(), scores=Scores())
            deadline = schedule.deadline(planned, fold + 1) or deadline
            files.append(
                _run_fit(
                    bench,
                    replace(
                        fit,
                        fold=fold + 1,
                        choices=plan.choices[-1],
                        deadline=deadline,
                        earlier=last,
                    ),
                )
            )
        advance(1 / len(to_fit) / scheme.count)
        return files

    pool = ThreadPoolExecutor(at_once)
    try:
        running = {
            p.name: [pool.submit(run, p, fold) for fold in range(scheme.count)] for p in to_fit
        }
        files = {
            name: tuple(file for fit in fits for file in fit.result())
            for name, fits in running.items()
        }
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    cut |= {name: NO_TIME for name, own_files in files.items() if not own_files}
    return Fits(
        earlier.files | {name: own_files for name, own_files in files.items() if own_files}, cut
    )
