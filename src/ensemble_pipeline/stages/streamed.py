"""Fit a large table in rounds: replicas learn from their own blocks, then merge in a fixed order."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ensemble_pipeline.inputs import Batch, join_batches
from ensemble_pipeline.learners.contract import Stream
from ensemble_pipeline.metrics import loss
from ensemble_pipeline.reading import storage
from ensemble_pipeline.stages.fit import Fit, Outcome
from ensemble_pipeline.structures.terms import Term
from ensemble_pipeline.table.parts import Span
from ensemble_pipeline.table.runner import Runner, run_one, share_out
from ensemble_pipeline.table.work import load, save

_MIXED_BLOCKS = 8
_STEP_ROWS = 16_384
_ROWS_PER_REPLICA = 3_000_000
_MOST_ROUNDS = 4
_PATIENCE = 2

Mix = Sequence[Span]


def count_replicas(rows: int) -> int:
    """It follows from the rows alone, so that the result is the same on any number of cores."""
    return 1 << max(1, (rows // 10_000_000).bit_length() - 1)


def _mixes(fit: Fit) -> list[Mix]:
    """Each mix is a fair sample, so that a sorted file learns as a shuffled one."""
    blocks = len(fit.folds.blocks(fit.fold))
    mixes = fit.folds.interleaved(fit.fold, -(-blocks // min(_MIXED_BLOCKS, max(2, blocks // 8))))
    return [mixes[i] for i in np.random.default_rng(fit.seed).permutation(len(mixes))]


def _shuffled(fit: Fit, spans: Mix, seed: int) -> Iterator[Batch]:
    batch = join_batches(
        fit.training_batch(fit.thin_negatives(fit.folds.read([s], fit.fold))) for s in spans
    )
    order = np.random.default_rng([fit.seed, seed, spans[0][0]]).permutation(len(batch))
    for start in range(0, len(batch), _STEP_ROWS):
        yield batch.take(order[start : start + _STEP_ROWS])


def _start(fit: Fit, spans: Mix, folder: str) -> str:
    assert fit.learner.streaming is not None
    opening = join_batches(_shuffled(fit, spans, 0))
    return save(
        folder,
        fit.learner.streaming.start(
            opening, fit.job(validated=False), fit.planned.model.learner_settings()
        ),
    )


def _advance(fit: Fit, file: str, folder: str, epoch: int, mixes: Sequence[Mix]) -> tuple[str, int]:
    """Returns the new state, and how many of the mixes there was time for."""
    state: Stream = load(file)
    for done, spans in enumerate(mixes):
        for batch in _shuffled(fit, spans, epoch):
            if time.time() > fit.deadline:
                return save(folder, state), done
            state.advance(batch)
    return save(folder, state), len(mixes)


@dataclass(frozen=True)
class _Merged:
    file: str
    loss: float = math.nan
    model_file: str = ""


def _merge(fit: Fit, base: str, replicas: list[str], folder: str, judge: bool) -> _Merged:
    state: Stream = load(base)
    state = state.merged(map(load, replicas)) if replicas else state
    if not judge:
        return _Merged(save(folder, state))
    terms = (Term(state.model()),)
    outcome, held_out = Outcome(terms, fit.score(terms)), fit.held_out
    judged = (
        loss(fit.metric, outcome.logits[0], held_out[0].label, held_out[0].weight)
        if held_out
        else math.nan
    )
    return _Merged(save(folder, state), judged, save(folder, outcome))


def fit_in_rounds(fit: Fit, runner: Runner, folder: str) -> Outcome:
    streaming, model = fit.learner.streaming, fit.planned.model
    assert streaming is not None
    mixes, rows = _mixes(fit), fit.folds.examples.training_rows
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
        bool(fit.folds.examples.space.categories) or "binned" in model.features.numbers
    )
    passes = (
        fit.earlier.settled["passes"]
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
        best = (
            len(results) - 1
            if math.isnan(state.loss)
            else int(np.argmin([r.loss for r in results]))
        )
        if late or len(results) - best > _PATIENCE:
            break
    outcome: Outcome = load(results[best].model_file)
    storage.remove(folder)
    return replace(
        outcome, settled={"passes": best + 1}, hurried=late, rows_seen=min(1, seen / len(mixes))
    )
