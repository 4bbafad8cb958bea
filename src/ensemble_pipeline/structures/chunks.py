"""Split training rows into chunks, fit each, and write the result as terms."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.inputs import Batch
from ensemble_pipeline.learners.contract import Curve, Fitted, Job, Learner, Model
from ensemble_pipeline.learners.stopping import fit_by_halves
from ensemble_pipeline.schema.frame import Rows, evenly
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.stored import Settings
from ensemble_pipeline.structures.axes import Axis
from ensemble_pipeline.structures.language import Structure
from ensemble_pipeline.structures.terms import Condition, Selector, Term

if TYPE_CHECKING:
    from ensemble_pipeline.validation.schemes import Scheme

_FEWEST_OF_A_CLASS = 2
# Of a chunk's time, the share for finding where to stop. The rest is for the fit on all its rows.
_TRIAL_SHARE = 0.45
# A chunk may take more than its share of the time, since most end early.
_TIME_SLACK = 1.5


def _within(job: Job, share: float) -> Job:
    """The job with this share of the time that it has left."""
    now = job.clock()
    return replace(job, deadline=now + (job.deadline - now) * share)


@dataclass(frozen=True)
class Chunk:
    """Some of a fold's training rows, which get a model of their own.

    `members` are their positions. `weight` is the chunk's share of a row's logit.
    `anchor` holds, for every training row, the logit that a pooled chunk corrects.
    """

    members: Integers
    weight: float = 1
    conditions: tuple[Condition, ...] = ()
    anchor: Floats | None = None
    path: tuple[int, ...] = ()


@dataclass
class ChunkFitter:
    """Fits the chunks of one sub-model on one fold.

    `rows` gives the roles of `batch`. `tuned_settings` overrides the settings of a chunk that has no
    validation rows. `rows_left` is roughly how many rows are still to be fitted, and shares out time.
    `validated` gathers the fits that the job's validation rows stopped.
    """

    learner: Learner
    settings: Settings
    job: Job
    batch: Batch
    rows: Rows
    scheme: "Scheme"
    axes: Mapping[str, Axis]
    positions: Mapping[str, Integers]
    pooling: bool
    fewest_rows: int
    rows_left: float = 0
    tuned_settings: dict[str, Any] = field(default_factory=dict)
    validated: list[Fitted] = field(default_factory=list)

    @property
    def curve(self) -> Curve:
        """That of the first fit that validation stopped: of all the rows, or of a shard."""
        return self.validated[0].curve if self.validated else Curve()

    def everything(self, weight: float = 1, path: tuple[int, ...] = ()) -> Chunk:
        return Chunk(np.arange(len(self.batch)), weight, path=path)

    def usable(self, members: Integers) -> bool:
        positives = self.batch.label[members].sum()
        return (
            len(members) >= self.fewest_rows
            and min(positives, len(members) - positives) >= _FEWEST_OF_A_CLASS
        )

    def _tune(self, batch: Batch, members: Integers, job: Job) -> Mapping[str, Any]:
        """Where to stop, by a trial on a chunk's own training rows."""
        fits, stops = (members[own] for own in self.scheme.stopping_split(self.rows.take(members)))
        if not batch.weight[stops].sum() or len(set(batch.label[fits])) < 2:
            return {}
        trial = replace(_within(job, _TRIAL_SHARE), validation=batch.take(stops))
        return self.learner.fit([batch.take(fits)], trial, self.settings).settled

    def _fit_validated(self, batch: Batch, job: Job) -> Model:
        if self.learner.keeps_judges:
            fitted = self.learner.fit([batch], job, self.settings)
        else:
            fitted = fit_by_halves(self.learner, batch, job, self.settings)
        self.validated.append(fitted)
        self.tuned_settings = self.tuned_settings or dict(fitted.settled)
        return fitted.model

    def _job_for(self, chunk: Chunk) -> Job:
        """With the chunk's own seed, and its share of the time that is left."""
        rows = len(chunk.members)
        share = min(1, _TIME_SLACK * rows / max(self.rows_left, rows))
        self.rows_left -= rows
        seed = np.random.SeedSequence([self.job.seed, *chunk.path]).generate_state(1)[0] >> 1
        return replace(_within(self.job, share), seed=int(seed))

    def fit(self, chunk: Chunk) -> Model:
        job = self._job_for(chunk)
        members, batch = chunk.members, self.batch
        if self.learner.most_rows:  # Shards are uneven, and one that is unusable falls back on all.
            members = members[evenly(len(members), self.learner.most_rows)]
        if chunk.anchor is not None:
            batch = replace(batch, offset=batch.offset + chunk.anchor)
        own = batch if len(members) == len(batch) else batch.take(members)
        stops_early = self.learner.stops_early(self.settings)
        if stops_early and not chunk.conditions and job.validation is not None:
            return self._fit_validated(own, job)
        job = replace(job, validation=None, quarters=None)
        tuned: Mapping[str, Any] = {}
        if stops_early:
            # Hundreds of chunks that each stopped on their own few held-out rows would overfit them.
            tuned = self._tune(batch, members, job) if chunk.conditions else self.tuned_settings
        return self.learner.fit([own], job, self.settings.model_copy(update=tuned)).model

    def divide(self, structure: Structure, parent: Chunk) -> Iterator[Chunk]:
        """The chunks that one level of a structure makes of its parent."""
        if structure.column is None:
            return self._at_random(structure, parent)
        return self._by_values(structure, structure.column, parent)

    def _at_random(self, structure: Structure, parent: Chunk) -> Iterator[Chunk]:
        members = parent.members
        count = structure.count_for(len(members))
        order = np.argsort(uniform(self.rows.number[members], "chunks", self.job.seed, parent.path))
        for i in range(count):
            dealt = order[i::count]
            own = np.delete(members, dealt) if structure.overlaps else members[np.sort(dealt)]
            yield replace(parent, members=own, weight=parent.weight / count, path=(*parent.path, i))

    def _by_values(self, structure: Structure, column: str, parent: Chunk) -> Iterator[Chunk]:
        members, size, complement = parent.members, structure.count, structure.overlaps
        seen, count = len(self.axes[column].values), self.axes[column].runs(size)
        select = Selector({column: self.positions[column][members]}, len(members))
        for i in range(count):
            run = Condition(column, i * size, min((i + 1) * size, seen), complement)
            conditions = (Condition(column, 0, seen), run) if complement else (run,)
            yield Chunk(
                members[np.sort(select(conditions))],
                parent.weight / (max(count - 1, 1) if complement else 1),
                parent.conditions + conditions,
                parent.anchor,
                (*parent.path, i),
            )

    def grow(
        self, chunk: Chunk, inner: tuple[Structure, ...], model: Model | None = None,
        mine: Callable[[int], bool] = lambda _: True,
    ) -> Iterator[Term]:  # fmt: skip
        """The terms of a chunk and of all below it.

        Tasks that share a chunk are each given its `model`, and told which sub-chunks are `mine`.
        """

        @cache
        def own() -> Model:
            return model or self.fit(chunk)

        def stand_in(weight: float, conditions: tuple[Condition, ...]) -> Term:
            return Term(own(), weight, conditions, pooled=chunk.anchor is not None)

        @cache
        def anchor() -> Floats:
            none = np.zeros(len(self.batch), np.float32)
            logits = none if chunk.anchor is None else chunk.anchor.copy()
            logits[chunk.members] += own().predict(self.batch.inputs.take(chunk.members))
            return logits

        siblings = inner or (Structure(),)
        for s, structure in enumerate(siblings):
            parent = replace(chunk, weight=chunk.weight / len(siblings), path=(*chunk.path, s))
            column = structure.column
            lone_run = (
                structure.kind == "without" and self.axes[str(column)].runs(structure.count) == 1
            )
            pooled = self.pooling and column is not None
            if structure.kind == "all" or lone_run or pooled:
                if mine(0):
                    yield stand_in(parent.weight, chunk.conditions)
                if not pooled or lone_run:
                    continue
            elif column is not None and mine(0):
                unseen = Condition(column, 0, len(self.axes[column].values), outside=True)
                yield stand_in(parent.weight, (*chunk.conditions, unseen))
            for i, child in enumerate(self.divide(structure, parent)):
                if not mine(i):
                    continue
                if self.usable(child.members) and not (column and self.job.out_of_time):
                    yield from self.grow(
                        replace(child, anchor=anchor()) if pooled else child, structure.inner
                    )
                elif not pooled:
                    yield stand_in(child.weight, child.conditions)
