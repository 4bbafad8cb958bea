"""Fit by chunks, many to a task: on a table that fits in memory, or on the shards of a large one."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from ensemble_pipeline.execution.runner import Runner, run_one
from ensemble_pipeline.inputs import Batch, Inputs, join_batches
from ensemble_pipeline.learners.contract import Fitted, Model
from ensemble_pipeline.schema.frame import Frame, Rows, join_rows
from ensemble_pipeline.structures.chunks import ChunkFitter, passes_over_rows
from ensemble_pipeline.structures.language import Structure, parse
from ensemble_pipeline.structures.terms import Term, merge_terms
from ensemble_pipeline.training.fit import Fit, Outcome, Scores

_CELLS_PER_TASK = 20_000_000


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


def _outcome(
    fit: Fit, fitter: ChunkFitter, terms: list[Term], root: Model | None = None
) -> Outcome:
    hit_deadline = time.time() > fit.deadline
    merged = merge_terms(terms, fit.learner, keep=root)
    scores = fit.score(terms, fitter.validated, merged)
    return Outcome(tuple(merged), scores, fitter.tuned_settings, hit_deadline=hit_deadline)


def _fit_root(fit: Fit) -> Fitted:
    fitter = fitter_in_memory(fit, 1)
    model = fitter.fit(fitter.everything())
    return fitter.validated[0] if fitter.validated else Fitted(model, fitter.tuned_settings)


def fit_piece(
    fit: Fit,
    fitted_root: Fitted | None,
    pieces: int,
    task: tuple[int, float],
    most_rows: int | None = None,
) -> Outcome:
    """Fit every `pieces`-th chunk of the top level, with all that lies below it."""
    (piece, deadline), structure = task, parse(fit.planned.structure)
    fit = replace(fit, deadline=deadline)
    root = fitted_root.model if fitted_root else None
    passes = passes_over_rows(structure, fit.planned.axes) - (root is not None)
    fitter = fitter_in_memory(fit, passes / pieces, most_rows)
    if fitted_root and fitted_root.part_logits is not None:
        fitter.validated.append(fitted_root)
    terms = list(
        fitter.grow(fitter.everything(), (structure,), root, lambda i: i % pieces == piece)
    )
    outcome = _outcome(fit, fitter, terms, root)
    marked = (replace(t, model=_Root()) if t.model is root else t for t in outcome.terms)
    return replace(outcome, terms=tuple(marked))


def _fit_shards(fit: Fit, tasks: int, task: tuple[int, float]) -> Outcome | None:
    """Take every `tasks`-th shard's share of the blocks, and deal their rows among those shards."""
    (number, deadline), structure = task, parse(fit.planned.structure)
    if number and time.time() > fit.deadline - 1:
        return None
    fit = replace(fit, deadline=deadline)
    shards = len(range(number, structure.count, tasks))
    parts, batches, places = [], [], []
    for block in fit.folds.interleaved(fit.fold, tasks)[number]:
        rows = fit.thin_negatives(fit.folds.read([block], fit.fold))
        batches.append(fit.training_batch(rows))
        places.append(fit.positions(rows))
        parts.append(
            replace(rows, frame=Frame(rows.frame.numbers[:0].copy(), rows.frame.keys[:0].copy()))
        )
    batch = join_batches(batches)
    batches.clear()
    if not len(batch):
        return None
    positions = {name: np.concatenate([own[name] for own in places]) for name in fit.planned.axes}
    fitter = _fitter(
        fit, join_rows(parts), batch, positions, passes_over_rows(structure, fit.planned.axes)
    )
    everything = fitter.everything(shards / structure.count, (number,))
    return _outcome(fit, fitter, list(fitter.grow(everything, (replace(structure, count=shards),))))


def _deadlines(tasks: int, at_once: int, deadline: float) -> list[tuple[int, float]]:
    """Tasks that wait their turn must not find the time spent."""
    now, waves = time.time(), -(-tasks // at_once)
    return [(i, now + (deadline - now) * (i // at_once + 1) / waves) for i in range(tasks)]


def _in_memory(fit: Fit, runner: Runner, structure: Structure) -> Outcome:
    labelled, axes = fit.folds.labelled, fit.planned.axes
    passes = passes_over_rows(structure, axes)
    top = (
        structure.parts(labelled.training_rows)
        if structure.column is None
        else axes[structure.column].runs(structure.count)
    )
    pieces = int(
        min(
            top,
            16,
            1
            + passes
            * labelled.training_rows
            * len(labelled.feature_set.features)
            // _CELLS_PER_TASK,
        )
    )
    root = None
    if structure.column is not None and pieces > 1:
        now = time.time()
        root = run_one(
            runner, partial(_fit_root, replace(fit, deadline=now + (fit.deadline - now) / passes))
        )
    at_once = max(1, runner.workers // len(fit.folds.numbers))
    outcomes = runner.map(
        partial(fit_piece, fit, root, pieces), _deadlines(pieces, at_once, fit.deadline)
    )
    terms = [
        replace(t, model=root.model) if root and isinstance(t.model, _Root) else t
        for outcome in outcomes
        for t in outcome.terms
    ]
    return _joined(fit, outcomes, terms, dict(root.settled) if root else {})


def _joined(
    fit: Fit,
    outcomes: list[Outcome],
    terms: list[Term],
    tuned_settings: dict[str, object],
    seen: float = 1,
) -> Outcome:
    scores = Scores(
        np.sum([outcome.scores.plain for outcome in outcomes], axis=0) / seen,
        np.sum([outcome.scores.pooled for outcome in outcomes], axis=0) / seen,
        np.sum([outcome.scores.by_judge for outcome in outcomes], axis=0) / seen,
    )
    return Outcome(
        tuple(
            merge_terms([replace(term, weight=term.weight / seen) for term in terms], fit.learner)
        ),
        scores,
        tuned_settings or outcomes[0].tuned_settings,
        hit_deadline=any(outcome.hit_deadline for outcome in outcomes),
        rows_seen=seen,
    )


def _in_shards(fit: Fit, runner: Runner, structure: Structure) -> Outcome:
    blocks, count = len(fit.folds.blocks(fit.fold)), structure.count
    needed = 2 * -(-fit.folds.labelled.training_rows // (2 * fit.planned.shard_rows))
    # An equal number of shards in each task keeps them equal in size.
    tasks = next((n for n in range(needed, min(count, 2 * needed) + 1) if count % n == 0), needed)
    tasks = min(tasks, count, blocks)
    answers = runner.map(
        partial(_fit_shards, fit, tasks), _deadlines(tasks, runner.workers, fit.deadline)
    )
    seen = sum(len(range(i, count, tasks)) for i, outcome in enumerate(answers) if outcome) / count
    outcomes = list(filter(None, answers))
    return _joined(
        fit, outcomes, [term for outcome in outcomes for term in outcome.terms], {}, seen
    )


def fit_in_chunks(fit: Fit, runner: Runner) -> Outcome:
    route = _in_shards if fit.planned.route == "shards" else _in_memory
    return route(fit, runner, parse(fit.planned.structure))
