"""Continue one fold's model of a sub-model on the new rows, in one task or as a stream."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.execution.cache import load_shared
from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.features.encoding import Encoder, Inner
from ensemble_pipeline.learners.contract import OPENING_ROWS, Curve, Job, Streaming
from ensemble_pipeline.model.ensemble import FoldModel, Member
from ensemble_pipeline.schema.frame import Rows, evenly
from ensemble_pipeline.structures.chunks import Chunk, ChunkFitter
from ensemble_pipeline.structures.terms import Condition, Selector, Term, score_terms
from ensemble_pipeline.training.chunked import fitter_in_memory, fitter_of_blocks
from ensemble_pipeline.training.fit import Finish, Fit, FitResult, Scores
from ensemble_pipeline.training.streamed import fit_in_rounds
from ensemble_pipeline.updating.parent import Parent
from ensemble_pipeline.updating.recounting import Recounted

# A change to a model that is stretched further, and cannot take that in, would overshoot.
_MOST_WEIGHT = 1.5


@dataclass(frozen=True, kw_only=True)
class Continuation(Fit):
    """A fit that goes on from the fold's model at the `place` (member, fold) in the parent.

    A stream takes one of its terms at a time: that numbered `term`. `recounts` has the files of
    the target encodings, which follow from the rest.
    """

    parent: Parent
    place: tuple[int, int]
    fade: float
    recounts: tuple[str, ...] = field(compare=False)
    term: int = 0

    @property
    def member(self) -> Member:
        return self.parent.model.members[self.place[0]]

    @property
    def old(self) -> FoldModel:
        return self.member.folds[self.place[1]]

    @cached_property
    def _recounted(self) -> Recounted:
        return Recounted(self.parent.model, lambda number: load_shared(self.recounts[number]))

    @cached_property
    def encoder(self) -> Encoder:
        return self._recounted.encoder(self.old.encoder)

    @cached_property
    def inner(self) -> Inner:
        return self._recounted.inner(self.old.encoder)

    @property
    def seed(self) -> int:
        return super().seed + self.place[1] + self.term

    @property
    def streaming(self) -> Streaming:
        """No opening rows are needed to grow trees on."""
        return replace(super().streaming, opening_rows=OPENING_ROWS, spends=False)

    def positions(self, rows: Rows) -> dict[str, Integers]:
        return {name: axis.positions(rows.frame) for name, axis in self.member.axes.items()}

    def whole_terms(self) -> list[Term]:
        """The old terms, weighted as if this fold's model were the only one."""
        return [replace(term, weight=term.weight / self.old.share) for term in self.old.terms]

    @property
    def whole_intercept(self) -> float:
        return self.old.intercept / self.old.share

    def among(self, term: Term, count: int) -> Term:
        """The same logits, from a model that could stand alone, as one of so many with equal weight."""
        if math.isclose(count * term.weight, 1):
            return term
        model = self.learner.stretched(term.model, count * term.weight)
        return term if model is None else replace(term, model=model, weight=1 / count)

    def job(self, *, validated: bool = True) -> Job:
        job = replace(super().job(validated=validated), fade=self.fade)
        if self.planned.route != "stream":
            return job
        terms = self.whole_terms()
        return replace(job, start=self.among(terms[self.term], len(terms)).model)


def _fitter(fit: Continuation) -> ChunkFitter | None:
    """Of a large table, it holds as many blocks as a shard would."""
    if not fit.folds.scheme.large:
        fitter: ChunkFitter | None = fitter_in_memory(fit, 1)
    else:
        blocks = fit.folds.blocks(fit.fold)
        wanted = math.ceil(len(blocks) * fit.planned.shard_rows / fit.folds.labelled.usable_rows)
        fitter = fitter_of_blocks(fit, [blocks[i] for i in evenly(len(blocks), wanted)], 1)
    if (
        fitter and fit.learner.keeps_judges
    ):  # What stopped the first training does not suit an update.
        fitter.learner = replace(fit.learner, stops_early=lambda _: True)
    return fitter


def _continue_term(
    fit: Continuation, fitter: ChunkFitter, term: Term, chunk: Chunk, judged: Floats | None
) -> tuple[Term, Floats]:
    """The new term, and what it adds to the chunk's logits.

    The chunk's anchor and `judged` are the logits of the training and the validation rows so far.
    The term's model learns all that those lack, and so terms that share the weight make a bag.
    """
    assert chunk.anchor is not None
    inputs, job = fitter.batch.inputs.take(chunk.members), fit.job()
    before, others = term.model.predict(inputs), chunk.anchor.copy()
    others[chunk.members] -= before
    if job.validation is not None and judged is not None and not term.conditions:
        validation = job.validation.after(judged - term.model.predict(job.validation.inputs))
        job = replace(job, validation=validation)
    fitter.job = fit.learner.checked(replace(job, start=term.model))
    model = fitter.fit(replace(chunk, anchor=others if fit.learner.takes_offset else None))
    return replace(term, model=model), term.weight * (model.predict(inputs) - before)


def _continue_terms(fit: Continuation, fitter: ChunkFitter, terms: list[Term]) -> list[Term]:
    """First the terms of all rows, and then those of ever smaller chunks, each on what is left."""
    by_rows: dict[tuple[Condition, ...], list[Term]] = defaultdict(list)
    for term in sorted(terms, key=lambda term: len(term.conditions)):
        by_rows[term.conditions].append(term)
    intercept, select = fit.whole_intercept, Selector(fitter.positions, len(fitter.batch))
    logits = intercept + score_terms(terms, fitter.batch.inputs, fitter.positions)
    judged = intercept + fit.score(terms).by_judge[-1] if fit.held_out else None
    continued: list[Term] = []
    for conditions, alike in by_rows.items():
        members = np.sort(select(conditions))
        if conditions and not fitter.usable(members):
            continued += alike
            continue
        anchor = logits.astype(np.float32)
        for term in alike:
            term = fit.among(term, len(alike))
            if fit.learner.takes_offset and term.weight * len(alike) > _MOST_WEIGHT:
                continued.append(term)
                continue
            chunk = Chunk(members, conditions=conditions, anchor=anchor, path=(len(continued),))
            new, change = _continue_term(fit, fitter, term, chunk, judged)
            logits[members] += change
            continued.append(new)
    return continued


def continue_in_a_task(fit: Continuation) -> FitResult:
    """The terms and the intercept are whole, and the scores include both."""
    terms, intercept = fit.whole_terms(), fit.whole_intercept
    fitter = _fitter(fit) if fit.learner.takes_start else None
    if fitter:
        terms = _continue_terms(fit, fitter, terms)
    scores = Scores(intercept + fit.score(terms, fitter.validated if fitter else ()).plain)
    tuned_settings = fitter.tuned_settings if fitter else {}
    curve = fitter.curve if fitter else Curve()
    return FitResult(tuple(terms), scores, tuned_settings, Finish(intercept=intercept), curve=curve)


def continue_in_rounds(fit: Continuation, runner: Runner, folder: str) -> FitResult:
    """Each term learns the whole logit, so none of the old intercept is left."""
    count = len(fit.old.terms)
    each = [fit_in_rounds(replace(fit, term=term), runner, folder) for term in range(count)]
    terms = tuple(replace(result.terms[0], weight=1 / count) for result in each)
    scores = Scores(np.mean([result.scores.plain for result in each], axis=0))
    finish = Finish(intercept=float(np.mean([result.finish.intercept for result in each])))
    return FitResult(terms, scores, each[0].tuned_settings, finish, curve=each[0].curve)
