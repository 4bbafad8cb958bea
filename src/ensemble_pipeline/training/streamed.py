"""Fit a large table in rounds: replicas learn from their own blocks, then merge in a fixed order."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.runner import Runner, run_one, share_out
from ensemble_pipeline.inputs import Batch, join_batches
from ensemble_pipeline.learners.contract import Curve, Stream
from ensemble_pipeline.learners.stopping import JUDGES, judges_losses
from ensemble_pipeline.recipes.resolve import token_width
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.structures.terms import Term
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.training.calibration import back_to_level
from ensemble_pipeline.training.fit import Finish, Fit, FitResult, Scores
from ensemble_pipeline.training.levelling import shift_of_stream

_MIXED_BLOCKS = 8
_PLACES_IN_A_MIX = 4
_WANTED_MIXES = 8
_MOST_OPENING_SHARE = 1 / 8
_MOST_SPENT_SHARE = 1 / 2
_STEP_ROWS = 16_384
_ROWS_PER_REPLICA = 10_000_000
_ROWS_PER_ROUND = 3_000_000
_FEWEST_ROUNDS = 2
_MOST_ROUNDS = 4
_PATIENCE = 2
_MERGED_AT_ONCE = 4

Mix = Sequence[Block]


def _count_replicas(rows: int) -> int:
    """A power of two, from the rows alone, so that the result is the same on any number of cores."""
    return 2 ** int(math.log2(max(2, rows // _ROWS_PER_REPLICA)))


def _count_rounds(rows: int) -> int:
    wanted = rows / _count_replicas(rows) / _ROWS_PER_ROUND
    return int(np.clip(wanted, _FEWEST_ROUNDS, _MOST_ROUNDS))


def _count_opening(fit: Fit, blocks: int) -> int:
    """How many of the blocks the stream starts from."""
    rows = min(fit.streaming.opening_rows, fit.planned.shard_rows)
    wanted = math.ceil(blocks * rows / fit.folds.labelled.usable_rows)
    most = int(blocks * (_MOST_SPENT_SHARE if fit.streaming.spends else _MOST_OPENING_SHARE))
    return max(1, min(wanted, most))


def _mixes(fit: Fit, blocks: Sequence[Block]) -> list[Mix]:
    """Each mix is a few blocks from places far apart, whose rows are shuffled together.

    A place gives neighbours, since a file that was read in pieces has parts that span two blocks.
    Every replica gets as many in every round, so that none waits for another.
    """
    rows = fit.folds.labelled.usable_rows
    shares = _count_replicas(rows) * _count_rounds(rows)
    per_mix = min(_MIXED_BLOCKS, max(2, len(blocks) // _WANTED_MIXES))
    count = min(len(blocks), shares * math.ceil(len(blocks) / per_mix / shares))
    if not count:
        return []
    mixes: list[list[Block]] = [[] for _ in range(count)]
    stretch = count * max(1, per_mix // _PLACES_IN_A_MIX)
    for start in range(0, len(blocks), stretch):
        for mix, run in zip(mixes, share_out(blocks[start : start + stretch], count), strict=False):
            mix += run
    return [mixes[i] for i in np.random.default_rng(fit.seed).permutation(count)]


def _in_steps(batch: Batch, seed: int | list[int]) -> Iterator[Batch]:
    """The rows in a random order, a step at a time."""
    order = np.random.default_rng(seed).permutation(len(batch))
    for start in range(0, len(batch), _STEP_ROWS):
        yield batch.take(order[start : start + _STEP_ROWS])


def _shuffled(fit: Fit, blocks: Mix, seed: int) -> Iterator[Batch]:
    batch = join_batches(
        fit.training_batch(fit.thin_negatives(rows)) for rows in fit.folds.stream(blocks, fit.fold)
    )
    return _in_steps(batch, [fit.seed, seed, blocks[0][0]])


def _start(fit: Fit, blocks: Mix, folder: str) -> str:
    opening = join_batches(_shuffled(fit, blocks, 0))
    settings = fit.planned.model.learner_settings()
    return save(folder, fit.streaming.start(opening, fit.job(validated=False), settings))


def _advance(fit: Fit, file: str, folder: str, epoch: int, mixes: Sequence[Mix]) -> tuple[str, int]:
    """Returns the new state, and how many blocks there was time for."""
    state: Stream = load(file)
    done = 0
    for blocks in mixes:
        for batch in _shuffled(fit, blocks, epoch):
            if fit.clock() > fit.deadline:
                return save(folder, state), done
            state.advance(batch)
        done += len(blocks)
    return save(folder, state), done


def _merge(base: str, folder: str, replicas: Sequence[str]) -> str:
    if len(replicas) == 1:
        return replicas[0]
    state: Stream = load(base)
    return save(folder, state.merged(map(load, replicas)))


def merge_as_tree(runner: Runner, base: str, replicas: list[str], folder: str) -> str:
    """Merge a few states in each task, level by level. Their files go, and the result's is returned."""
    while len(replicas) > 1:
        groups = share_out(replicas, math.ceil(len(replicas) / _MERGED_AT_ONCE))
        merged = runner.map(partial(_merge, base, folder), groups)
        for spent in set(replicas) - set(merged):
            storage.remove(spent)
        replicas = merged
    return replicas[0] if replicas else base


def _judge(fit: Fit, file: str, folder: str, late: bool) -> tuple[str, Floats | None, float]:
    """The file of a state's scores, the judges' losses, and the shift that both include."""
    terms = (Term(load(file).model()),)
    scores, shift = fit.score(terms), 0 if late else shift_of_stream(fit, terms)
    scores = replace(scores, plain=scores.plain + shift, by_judge=scores.by_judge + shift)
    losses = judges_losses(fit.job(), scores.by_judge[-1]) if fit.held_out else None
    return save(folder, scores), losses, shift


def _loss_of(fit: Fit, file: str) -> float:
    return fit.job().loss_of(load(file).model().predict(fit.validation.inputs))


def _merge_and_measure(
    fit: Fit, runner: Runner, base: str, replicas: list[str], folder: str
) -> tuple[str, float | None]:
    """Also gives the validation loss of the `base`, from a core that the merging leaves idle."""
    if fit.fold == fit.folds.scheme.count:
        return merge_as_tree(runner, base, replicas, folder), None
    with ThreadPoolExecutor(1) as pool:
        loss = pool.submit(run_one, runner, partial(_loss_of, fit, base))
        return merge_as_tree(runner, base, replicas, folder), loss.result()


def _save_terms(fit: Fit, file: str, folder: str, late: bool) -> str:
    """If time allows, the state first learns the held-out rows too.

    The file then also has the new logits and the weights of the rows that stop fits.
    """
    state: Stream = load(file)
    if late or not fit.folds.catches_up:
        return save(folder, (Term(state.model()), None))
    assert fit.held_out is not None
    for batch in _in_steps(fit.held_out[0], fit.seed):
        state.advance(batch)
    model, rows = state.model(), fit.validation
    return save(folder, (Term(model), (model.predict(rows.inputs), rows.weight)))


@dataclass(frozen=True)
class _Pass:
    """The state after a pass over the rows, how it was judged, and how far time let it get.

    `curve` has the validation loss after so many of the pass's blocks.
    """

    file: str
    terms_file: str
    scores_file: str
    losses: Floats | None
    shift: float
    blocks_seen: int
    late: bool
    curve: dict[int, float]


def _best_passes(passes: list[_Pass]) -> Integers:
    """The pass that each judge finds best before its patience runs out. A refit takes the last."""
    losses = np.array([own.losses for own in passes if own.losses is not None])
    if not len(losses):
        return np.full(JUDGES, len(passes) - 1)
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


def _count_passes(fit: Fit) -> int:
    if fit.earlier:
        return int(fit.earlier.tuned_settings["passes"])
    model, feature_set = fit.planned.model, fit.folds.labelled.feature_set
    hashes = feature_set.categories or "binned" in model.features.numbers
    has_slots = model.features.buckets and (hashes or token_width(model, feature_set))
    return fit.streaming.passes(model.learner_settings(), bool(has_slots))


def _run_pass(
    fit: Fit, runner: Runner, folder: str, file: str, epoch: int, mixes: list[Mix]
) -> _Pass:
    """From the state in `file`. In each round the replicas advance, and are then merged."""
    rows = fit.folds.labelled.usable_rows
    replicas = _count_replicas(rows)
    rounds = share_out(mixes, max(1, min(_count_rounds(rows), len(mixes) // replicas))) or [[]]
    seen, start, curve = 0, file, {}
    for own in rounds:
        advanced = runner.map(partial(_advance, fit, file, folder, epoch), share_out(own, replicas))
        late, base = fit.clock() > fit.deadline, file
        file, loss = _merge_and_measure(fit, runner, base, [state for state, _ in advanced], folder)
        if loss is not None:
            curve[seen] = loss
        seen += sum(done for _, done in advanced)
        if base not in (start, file):
            storage.remove(base)
        if late:
            break
    # Only the best pass needs its terms, but here they take a core that would be idle.
    steps: list[Callable[[], Any]] = [
        partial(_judge, fit, file, folder, late),
        partial(_save_terms, fit, file, folder, late),
    ]
    (scores_file, losses, shift), terms_file = runner.map(lambda step: step(), steps)
    if losses is not None:
        curve[seen] = float(losses[-1])
    return _Pass(file, terms_file, scores_file, losses, shift, seen, late, curve)


def _curve(passes: list[_Pass], opening: int, blocks: int) -> Curve:
    losses: dict[int, float] = {}
    before = opening
    for own in passes:
        losses |= {100 * (before + seen) // blocks: loss for seen, loss in own.curve.items()}
        before += own.blocks_seen
    return Curve("hundredths of a pass over the rows", losses)


def _result(fit: Fit, runner: Runner, passes: list[_Pass], rows_seen: float) -> FitResult:
    """The terms of the best pass, with the scores of the pass that each judge chose."""
    best = _best_passes(passes)
    files = [passes[number].scores_file for number in best]
    agreed = len(set(files)) == 1
    scores = load(files[0]) if agreed else run_one(runner, partial(_scores_at, fit, files))
    chosen = passes[best[-1]]
    term, caught_up = load(chosen.terms_file)
    tuned_settings = {"passes": int(best[-1]) + 1}
    shift = chosen.shift if caught_up is None else back_to_level(scores.by_judge[-1], *caught_up)
    return FitResult(
        (term,), scores, tuned_settings, Finish(intercept=shift), passes[-1].late, rows_seen
    )


def fit_in_rounds(fit: Fit, runner: Runner, folder: str) -> FitResult:
    blocks = fit.folds.blocks(fit.fold)
    opening = [blocks[i] for i in evenly(len(blocks), _count_opening(fit, len(blocks)))]
    others = sorted(set(blocks) - set(opening))
    file = run_one(runner, partial(_start, fit, opening, folder))
    passes: list[_Pass] = []
    for epoch in range(_count_passes(fit)):
        mixes = _mixes(fit, others if fit.streaming.spends or epoch == 0 else blocks)
        passes.append(_run_pass(fit, runner, folder, file, epoch, mixes))
        file = passes[-1].file
        if passes[-1].late or len(passes) - _best_passes(passes).max() > _PATIENCE:
            break
    seen = len(opening) + sum(own.blocks_seen for own in passes)
    result = _result(fit, runner, passes, min(1, seen / len(blocks)))
    storage.remove(folder)
    return replace(result, curve=_curve(passes, len(opening), len(blocks)))
