"""Run the fits of some sub-models, keeping every core busy."""

import importlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.training.chunked import fit_in_chunks
from ensemble_pipeline.training.finishing import finish
from ensemble_pipeline.training.fit import Fit, FitResult, Scores
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Cut, Plan, Planned
from ensemble_pipeline.training.schedule import Schedule
from ensemble_pipeline.training.streamed import fit_in_rounds
from ensemble_pipeline.validation.folds import Folds


@stored_as("Fits")
@dataclass(frozen=True)
class Fits:
    """For each sub-model, the file of each fold's result, or the reason why it was cut."""

    files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    cut: dict[str, Cut] = field(default_factory=dict)


def join_fits(all_fits: Iterable[Fits]) -> Fits:
    joined = Fits()
    for fits in all_fits:
        joined = Fits(joined.files | fits.files, joined.cut | fits.cut)
    return joined


def _import(module: str) -> None:
    importlib.import_module(module)


def _fit(runner: Runner, folder: str, fit: Fit, _time_limit: float | None) -> str:
    """Run a fit and save its result. The limit keys the cache, since it may cut the fit short."""
    started = fit.clock()
    if fit.planned.route == "stream":
        result = fit_in_rounds(fit, runner, f"{folder}/rounds")
    else:
        result = fit_in_chunks(fit, runner)
    result = finish(fit, result, runner)
    return save(folder, replace(result, span=(started, fit.clock())))


@dataclass(frozen=True)
class Fitter:
    """Fits sub-models of a plan on every fold."""

    engine: Engine
    folds: Folds
    choices: tuple[FoldChoices, ...]
    plan: Plan
    metric: Metric

    @property
    def _at_once(self) -> int:
        """A fit of a large table has tasks enough of its own."""
        return 1 if self.folds.scheme.large else self.engine.runner.workers

    def _run(
        self, planned: Planned, fold: int, deadline: float, earlier: FitResult | None = None
    ) -> str:
        choices = self.choices[fold].used_by(
            self.folds.labelled.feature_set, planned.model.features
        )
        budget = self.engine.budget
        fit = Fit(self.folds, planned, fold, choices, self.metric, deadline, budget.clock, earlier)
        return self.engine.cached(_fit, fit, budget.limit)

    def _fit_fold(self, schedule: Schedule, planned: Planned, fold: int) -> list[str]:
        """With a time column, the refit on all rows follows the last fold."""
        if (deadline := schedule.deadline(planned, fold)) is None:
            return []
        scheme = self.folds.scheme
        if not (scheme.timed and fold == scheme.count - 1):
            return [self._run(planned, fold, deadline)]
        halfway = (self.engine.budget.clock() + deadline) / 2
        file = self._run(planned, fold, halfway if self._at_once > 1 else deadline)
        earlier = replace(load(file), terms=(), scores=Scores())
        deadline = schedule.deadline(planned, fold + 1) or deadline
        return [file, self._run(planned, fold + 1, deadline, earlier)]

    def _fit_all(self, models: Sequence[Planned], node: str) -> dict[str, tuple[str, ...]]:
        engine = self.engine
        if engine.budget.limit:  # The first sub-model should not pay for its learner's imports.
            modules = {name for own in models for name in LEARNERS[own.model.learner].imports}
            engine.runner.map(_import, sorted(modules) * engine.runner.workers)
        fits = len(self.folds.numbers)
        schedule = Schedule(engine.budget, self.plan, fits, self._at_once, engine.runner.workers)
        pool = ThreadPoolExecutor(self._at_once)
        try:
            running = [
                (planned.name, pool.submit(self._fit_fold, schedule, planned, fold))
                for planned in models
                for fold in range(self.folds.scheme.count)
            ]
            files: dict[str, tuple[str, ...]] = {planned.name: () for planned in models}
            for done, (name, fold_files) in enumerate(running, 1):
                files[name] += tuple(fold_files.result())
                engine.progress[node] = done / len(running)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return files

    def fit(self, models: Sequence[Planned], node: str) -> Fits:
        """Fit those of the sub-models that are not cut, and tell progress under the name `node`."""
        cut = {planned.name: planned.cut for planned in models if planned.cut}
        if not (to_fit := [planned for planned in models if not planned.cut]):
            return Fits({}, cut)
        with self.engine.budget.turn if self.engine.budget.limit else nullcontext():
            files = self._fit_all(to_fit, node)
        cut |= {name: "no_time" for name, own in files.items() if not own}
        return Fits({name: own for name, own in files.items() if own}, cut)
