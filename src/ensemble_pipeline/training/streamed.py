"""Fit a large table in rounds: replicas learn from their own blocks, then merge in a fixed order."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.runner import Runner, run_one, share_out
from ensemble_pipeline.inputs import Batch, join_batches
from ensemble_pipeline.learners.contract import Stream
from ensemble_pipeline.learners.stopping import JUDGES, judges_losses
from ensemble_pipeline.structures.terms import Term
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.training.fit import Fit, Outcome, Scores

_MIXED_BLOCKS = 8
_STEP_ROWS = 16_384
_ROWS_PER_REPLICA = 3_000_000
_MOST_ROUNDS = 4
_PATIENCE = 2

Mix = Sequence[Block]


def count_replicas(rows: int) -> int:
    """It follows from the rows alone, so that the result is the same on any number of cores."""
    return 1 << max(1, (rows // 10_000_000).bit_length() - 1)


def _mixes(fit: Fit) -> list[Mix]:
    """Each mix is a few blocks from far apart, whose rows are shuffled together."""
    blocks = len(fit.folds.blocks(fit.fold))
    mixes = fit.folds.interleaved(fit.fold, -(-blocks // min(_MIXED_BLOCKS, max(2, blocks // 8))))
    return [mixes[i] for i in np.random.default_rng(fit.seed).permutation(len(mixes))]


def _shuffled(fit: Fit, blocks: Mix, seed: int) -> Iterator[Batch]:
    batch = join_batches(
        fit.training_batch(fit.thin_negatives(fit.folds.read([s], fit.fold))) for s in blocks
    )
    order = np.random.default_rng([fit.seed, seed, blocks[0][0]]).permutation(len(batch))
    for start in range(0, len(batch), _STEP_ROWS):
        yield batch.take(order[start : start + _STEP_ROWS])


def _start(fit: Fit, blocks: Mix, folder: str) -> str:
    assert fit.learner.streaming is not None
    opening = join_batches(_shuffled(fit, blocks, 0))
    return save(
        folder,
        fit.learner.streaming.start(
            opening, fit.job(validated=False), fit.planned.model.learner_settings()
        ),
    )


def _advance(fit: Fit, file: str, folder: str, epoch: int, mixes: Sequence[Mix]) -> tuple[str, int]:
    """Returns the new state, and how many of the mixes there was time for."""
    state: Stream = load(file)
    for done, blocks in enumerate(mixes):
        for batch in _shuffled(fit, blocks, epoch):
            if time.time() > fit.deadline:
                return save(folder, state), done
            state.advance(batch)
    return save(folder, state), len(mixes)


@dataclass(frozen=True)
class _Merged:
    """A merged state. At the end of a pass it also has its terms, its scores and the judges' losses."""

    file: str
    terms_file: str = ""
    scores_file: str = ""
    losses: Floats | None = None


def _merge(fit: Fit, base: str, replicas: list[str], folder: str, judge: bool) -> _Merged:
    state: Stream = load(base)
    state = state.merged(map(load, replicas)) if replicas else state
    if not judge:
        return _Merged(save(folder, state))
    terms = (Term(state.model()),)
    scores = fit.score(terms)
    losses = judges_losses(fit.job(), scores.by_judge[-1]) if fit.held_out else None
    return _Merged(save(folder, state), save(folder, terms), save(folder, scores), losses)


def _best_passes(results: list[_Merged]) -> Integers:
    """The pass that each judge finds best before its patience runs out. A refit takes the last."""
    losses = np.array([result.losses for result in results if result.losses is not None])
    if not len(losses):
        return np.full(JUDGES, len(results) - 1)
    best = np.zeros(JUDGES, np.int64)
    for number, own in enumerate(losses):
        better = own < losses[best, np.arange(JUDGES)]
        best[better & (number - best <= _PATIENCE)] = number
    return best


def _scores_at(fit: Fit, files: list[str]) -> Scores:
    """From the scores of the pass that each judge chose."""
    each: list[Scores] = [load(file) for file in files]
    by_judge = np.array([scores.by_judge[-1] for scores in each])
    return fit.scores_of(each[-1].plain, each[-1].pooled, by_judge)


def fit_in_rounds(fit: Fit, runner: Runner, folder: str) -> Outcome:
    streaming, model = fit.learner.streaming, fit.planned.model
    assert streaming is not None
    mixes, rows = _mixes(fit), fit.folds.labelled.training_rows
    wanted = min(streaming.opening_rows, fit.planned.shard_rows)
    opening = int(
        np.clip(
            round(len(mixes) * wanted / rows),
            1,
            max(1, len(mixes) // (2 if streaming.spends else 8)),
        )
    )
    state = _Merged(
        run_one(runner, partial(_start, fit, [s for mix in mixes[:opening] for s in mix], folder))
    )
    has_slots = bool(model.features.buckets) and (
        bool(fit.folds.labelled.feature_set.categories) or "binned" in model.features.numbers
    )
    passes = (
        fit.earlier.tuned_settings["passes"]
        if fit.earlier
        else streaming.passes(model.learner_settings(), has_slots)
    )
    replicas, seen, results = count_replicas(rows), opening, list[_Merged]()
    for epoch in range(passes):
        own = mixes[opening:] if streaming.spends or not epoch else mixes
        count = int(np.clip(rows / replicas / _ROWS_PER_REPLICA, 2, _MOST_ROUNDS))
        rounds = share_out(own, max(1, min(count, len(own) // replicas))) or [[]]
        for number, round_mixes in enumerate(rounds, 1):
            advanced = runner.map(
                partial(_advance, fit, state.file, folder, epoch), share_out(round_mixes, replicas)
            )
            seen += sum(done for _, done in advanced)
            files, late = [file for file, _ in advanced], time.time() > fit.deadline
            old, state = (
                state,
                run_one(
                    runner,
                    partial(_merge, fit, state.file, files, folder, late or number == len(rounds)),
                ),
            )
            for file in (old.file, *files):
                storage.remove(file)
            if late:
                break
        results.append(state)
        best = _best_passes(results)
        if late or len(results) - best.max() > _PATIENCE:
            break
    chosen = [results[number].scores_file for number in best]
    agreed = len(set(chosen)) == 1
    scores = load(chosen[0]) if agreed else run_one(runner, partial(_scores_at, fit, chosen))
    terms, tuned_settings = load(results[best[-1]].terms_file), {"passes": int(best[-1]) + 1}
    storage.remove(folder)
    return Outcome(
        terms, scores, tuned_settings, hit_deadline=late, rows_seen=min(1, seen / len(mixes))
    )
