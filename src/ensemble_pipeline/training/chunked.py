"""Fit by chunks, many to a task: on a table that fits in memory, or on the shards of a large one."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ensemble_pipeline.execution.runner import Runner, run_one
from ensemble_pipeline.inputs import Batch, Inputs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Model
from ensemble_pipeline.schema.frame import Frame, Rows, join_rows
from ensemble_pipeline.structures.axes import count_top_chunks, passes_over_rows
from ensemble_pipeline.structures.chunks import ChunkFitter
from ensemble_pipeline.structures.language import Structure, parse
from ensemble_pipeline.structures.terms import Term, merge_terms
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.training.fit import Fit, FitResult, Scores
from ensemble_pipeline.validation.capacity import count_chunk_tasks, count_shard_tasks

# With less time left, no task but the first starts on its shards.
_LEAST_SECONDS = 1
# How much more than their share of the time the held-out rows of a large table need.
_CATCHING_UP = 1.5


@dataclass(frozen=True)
class _Task:
    """One `among` so many tasks, which take the top-level chunks in turn."""

    number: int
    among: int
    deadline: float

    def takes(self, chunk: int) -> bool:
        return chunk % self.among == self.number

    def share_of(self, chunks: int) -> int:
        return len(range(self.number, chunks, self.among))


class _Root:
    """Goes back in place of the root's model, or the driver would get a copy from every task."""

    def predict(self, inputs: Inputs) -> np.ndarray:
        raise TypeError("the driver puts the root's model back before anything is scored")


def _fitter(
    fit: Fit, rows: Rows, batch: Batch, positions: dict[str, np.ndarray], passes: float
) -> ChunkFitter:
    model = fit.planned.model
    return ChunkFitter(
        fit.learner,
        model.learner_settings(),
        fit.job(),
        batch,
        rows,
        fit.folds.scheme,
        fit.planned.axes,
        positions,
        model.pooling,
        model.fewest_rows,
        passes * len(rows),
        dict(fit.earlier.tuned_settings if fit.earlier else {}),
    )


def fitter_in_memory(fit: Fit, passes: float, most_rows: int | None = None) -> ChunkFitter:
    rows = fit.thin_negatives(fit.folds.training(fit.fold))
    rows = rows.thinned(most_rows or len(rows))
    return _fitter(fit, rows, fit.training_batch(rows), fit.positions(rows), passes)


def _result(
    fit: Fit, fitter: ChunkFitter, terms: list[Term], root: Model | None = None
) -> FitResult:
    hit_deadline = fit.clock() > fit.deadline
    merged = merge_terms(terms, fit.learner, keep=root)
    scores = fit.score(terms, fitter.validated, merged)
    return FitResult(
        tuple(merged), scores, fitter.tuned_settings, hit_deadline=hit_deadline, curve=fitter.curve
    )


def fit_sample(fit: Fit, most_rows: int) -> FitResult:
    """Fit all the chunks in this task, on at most so many rows."""
    structure = parse(fit.planned.structure)
    fitter = fitter_in_memory(fit, passes_over_rows(structure, fit.planned.axes), most_rows)
    return _result(fit, fitter, list(fitter.grow(fitter.everything(), (structure,))))


def _fit_root(fit: Fit) -> Fitted:
    """The model of all the rows, which the chunks of every task fall back on."""
    fitter = fitter_in_memory(fit, 1)
    model = fitter.fit(fitter.everything())
    return fitter.validated[0] if fitter.validated else Fitted(model, fitter.tuned_settings)


def _fit_chunks(fit: Fit, fitted_root: Fitted | None, task: _Task) -> FitResult:
    """Fit a task's share of the top-level chunks, with all that lies below them."""
    fit = replace(fit, deadline=task.deadline)
    structure = parse(fit.planned.structure)
    root = fitted_root.model if fitted_root else None
    passes = passes_over_rows(structure, fit.planned.axes) - (1 if fitted_root else 0)
    fitter = fitter_in_memory(fit, passes / task.among)
    if fitted_root and fitted_root.quarter_logits is not None:
        fitter.validated.append(fitted_root)
    terms = list(fitter.grow(fitter.everything(), (structure,), root, task.takes))
    result = _result(fit, fitter, terms, root)
    marked = (replace(t, model=_Root()) if t.model is root else t for t in result.terms)
    return replace(result, terms=tuple(marked))


def fitter_of_blocks(fit: Fit, blocks: list[Block], passes: float) -> ChunkFitter | None:
    """Encode block by block, and keep only the roles of the rows beside their inputs."""
    roles, batches, places = [], [], []
    for block in blocks:
        rows = fit.thin_negatives(fit.folds.read([block], fit.fold))
        batches.append(fit.training_batch(rows))
        places.append(fit.positions(rows))
        no_features = Frame(rows.frame.numbers[:0].copy(), rows.frame.keys[:0].copy())
        roles.append(replace(rows, frame=no_features))
    batch = join_batches(batches)
    batches.clear()
    if not len(batch):
        return None
    positions = {name: np.concatenate([own[name] for own in places]) for name in places[0]}
    return _fitter(fit, join_rows(roles), batch, positions, passes)


def _as_shards(structure: Structure) -> Structure:
    """A structure that one task can hold whole is a single shard."""
    return structure if structure.kind == "shards" else Structure("shards", 1, inner=(structure,))


def _fit_shards(fit: Fit, task: _Task) -> FitResult | None:
    """Read a task's share of the blocks, and deal their rows among its share of the shards."""
    if task.number and fit.clock() > fit.deadline - _LEAST_SECONDS:
        return None
    fit = replace(fit, deadline=task.deadline)
    structure = _as_shards(parse(fit.planned.structure))
    blocks = fit.folds.interleaved(fit.fold, task.among)[task.number]
    fitter = fitter_of_blocks(fit, blocks, passes_over_rows(structure, fit.planned.axes))
    if fitter is None:
        return None
    shards = task.share_of(structure.count)
    everything = fitter.everything(shards / structure.count, (task.number,))
    return _result(fit, fitter, list(fitter.grow(everything, (replace(structure, count=shards),))))


def _tasks(fit: Fit, count: int, at_once: int) -> list[_Task]:
    """Each wave of tasks has its own deadline, or those that wait would find the time spent."""
    now = fit.clock()
    per_wave = (fit.deadline - now) / math.ceil(count / at_once)
    return [_Task(i, count, now + per_wave * (i // at_once + 1)) for i in range(count)]


def _shared_root(fit: Fit, runner: Runner, passes: float) -> Fitted:
    now = fit.clock()
    first_pass = replace(fit, deadline=now + (fit.deadline - now) / passes)
    return run_one(runner, partial(_fit_root, first_pass))


def _in_memory(fit: Fit, runner: Runner, structure: Structure) -> FitResult:
    labelled = fit.folds.labelled
    passes = passes_over_rows(structure, fit.planned.axes)
    chunks = count_top_chunks(structure, fit.planned.axes, labelled.usable_rows)
    count = count_chunk_tasks(labelled, passes, chunks)
    root = _shared_root(fit, runner, passes) if structure.column is not None and count > 1 else None
    at_once = max(1, runner.workers // len(fit.folds.numbers))
    results = runner.map(partial(_fit_chunks, fit, root), _tasks(fit, count, at_once))
    return _joined(fit, results, root)


def _joined(
    fit: Fit, results: list[FitResult], root: Fitted | None = None, seen: float = 1
) -> FitResult:
    """The tasks' results as one. They hold the share `seen` of the rows, and are scaled up to all."""
    terms = []
    for result in results:
        for term in result.terms:
            model = root.model if root and isinstance(term.model, _Root) else term.model
            terms.append(replace(term, model=model, weight=term.weight / seen))
    tuned_settings = dict(root.settled) if root else {}
    scores = Scores(
        np.sum([result.scores.plain for result in results], axis=0) / seen,
        np.sum([result.scores.pooled for result in results], axis=0) / seen,
        np.sum([result.scores.by_judge for result in results], axis=0) / seen,
    )
    return FitResult(
        tuple(merge_terms(terms, fit.learner)),
        scores,
        tuned_settings or results[0].tuned_settings,
        hit_deadline=any(result.hit_deadline for result in results),
        rows_seen=seen,
        curve=results[0].curve,
    )


def _fit_held_out(fit: Fit, shards: Structure, tuned_settings: dict[str, Any]) -> list[Term] | None:
    """Fit the held-out rows as one more shard, which stops where the others did. None if time ran out."""
    rows = fit.folds.held_out(fit.fold)
    assert rows is not None
    assert fit.held_out is not None
    fitter = _fitter(fit, rows, *fit.held_out, passes_over_rows(shards, fit.planned.axes))
    fitter = replace(fitter, job=fit.job(validated=False), tuned_settings=tuned_settings)
    terms = list(fitter.grow(fitter.everything(path=(shards.count,)), shards.inner))
    return None if fit.clock() > fit.deadline else terms


def _with_held_out(
    fit: Fit, runner: Runner, shards: Structure, result: FitResult, share: float
) -> FitResult:
    """The result in which the held-out rows count for their `share`. Its scores stay as they are."""
    added = run_one(runner, partial(_fit_held_out, fit, shards, result.tuned_settings))
    if added is None:
        return replace(result, hit_deadline=True)
    terms = [replace(term, weight=term.weight * (1 - share)) for term in result.terms]
    terms += [replace(term, weight=term.weight * share) for term in added]
    return replace(result, terms=tuple(merge_terms(terms, fit.learner)))


def _in_shards(fit: Fit, runner: Runner, structure: Structure) -> FitResult:
    folds, rows = fit.folds, fit.folds.labelled.usable_rows
    shards = _as_shards(structure)
    count = count_shard_tasks(rows, fit.planned.shard_rows, shards.count)
    count = min(count, len(folds.blocks(fit.fold)))
    held_out_share = folds.held_out_rows / rows if folds.catches_up else 0
    # The held-out rows are fitted afterwards, on one core, so they need more than their share of time.
    share_of_time = 1 / (1 + _CATCHING_UP * held_out_share * min(count, runner.workers))
    now = fit.clock()
    judged = replace(fit, deadline=now + (fit.deadline - now) * share_of_time)
    tasks = _tasks(judged, count, runner.workers)
    results = runner.map(partial(_fit_shards, judged), tasks)
    fitted = sum(t.share_of(shards.count) for t, own in zip(tasks, results, strict=True) if own)
    result = _joined(fit, list(filter(None, results)), seen=fitted / shards.count)
    if not held_out_share or result.rows_seen < 1:
        return result
    return _with_held_out(fit, runner, shards, result, held_out_share)


def fit_in_chunks(fit: Fit, runner: Runner) -> FitResult:
    route = _in_shards if fit.planned.route == "shards" else _in_memory
    return route(fit, runner, parse(fit.planned.structure))
