from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from ensemble_pipeline import UserError
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import Fitted, Job, Learner
from ensemble_pipeline.schema.frame import Frame, Rows
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.structures.axes import Axis
from ensemble_pipeline.structures.chunks import ChunkFitter
from ensemble_pipeline.structures.language import parse
from ensemble_pipeline.structures.terms import score_terms
from ensemble_pipeline.validation import capacity
from ensemble_pipeline.validation.schemes import RandomSplit
from tests.support import people, recipe_file


@dataclass
class Size:
    """A model whose logit is the number of rows that it was fitted on."""

    rows: int

    def predict(self, inputs):
        return np.full(len(inputs), float(self.rows))


def blank(rows):
    return Inputs(np.zeros((rows, 0), np.float32), np.zeros((rows, 0), np.int32))


def fitter(**positions):
    count = len(positions["a"])
    number, label, ones = np.arange(count, dtype=np.uint64), np.arange(count) % 2.0, np.ones(count)
    learner = Learner(
        "size", lambda batches, *_: Fitted(Size(len(batches[0]))), stops_early=lambda _: False
    )
    rows = Rows(
        Frame(np.zeros((0, count)), np.zeros((0, count), np.uint64)),
        number,
        label,
        ones,
        number,
        ones,
    )
    axes = {
        name: Axis(0, Vocabulary(np.arange(max(own) + 1, dtype=np.uint64)))
        for name, own in positions.items()
    }
    return ChunkFitter(
        learner,
        learner.settings(),
        Job(),
        Batch(blank(count), label, ones, 0 * ones),
        rows,
        RandomSplit(0.1, seed=0),
        axes,
        {name: np.array(own) for name, own in positions.items()},
        False,
        10,
    )


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60), st.integers(2, 5))
def test_exclusive_chunks_partition_the_rows_and_the_others_are_their_complements(values, k):
    own = fitter(a=values)
    for exclusive, overlapping in (
        (f"shards({k})", f"folds({k})"),
        (f"by(a, size={k})", f"without(a, size={k})"),
    ):
        parts, rests = (
            [c.members.tolist() for c in own.divide(parse(t), own.everything())]
            for t in (exclusive, overlapping)
        )
        assert sorted(row for part in parts for row in part) == list(range(len(values)))
        assert rests == [sorted(set(range(len(values))) - set(part)) for part in parts]


@pytest.mark.parametrize(
    ("structure", "logits"),
    [
        ("all", [104] * 4),
        ("shards(4)", [26] * 4),
        ("shards(rows=50)", [52] * 4),
        ("folds(4)", [78] * 4),
        ("by(a)", [40, 60, 104, 104]),
        ("by(a, size=2)", [100, 100, 104, 104]),
        ("without(a)", [(44 + 100) / 2, (64 + 100) / 2, (64 + 44) / 2, 104]),
        ("by(a, by(b))", [20, 60, 104, 104]),
        ("shards(1, by(a), by(b))", [(40 + 20) / 2, (60 + 20) / 2, (104 + 20) / 2, (104 + 20) / 2]),
    ],
)
def test_a_row_is_scored_by_the_chunks_whose_conditions_it_meets(structure, logits):
    """The rows scored have the values 0, 1, the too rare 2 and the unseen 3."""
    own = fitter(a=[0] * 40 + [1] * 60 + [2] * 4, b=[0] * 20 + [1] * 84)
    terms = list(own.grow(own.everything(), (parse(structure),)))
    assert_allclose(
        score_terms(terms, blank(4), {"a": np.arange(4), "b": np.zeros(4, int)}), logits
    )


def segments(difference, count):
    rng = np.random.default_rng(0)
    numbers, segment = rng.normal(size=(6000, 12)), rng.integers(0, count, 6000)
    slopes = 0.4 + difference * rng.normal(size=(count, 12))
    table = pd.DataFrame(numbers).add_prefix("x").assign(segment=[f"s{n}" for n in segment])
    return table.assign(y=rng.random(6000) < expit((numbers * slopes[segment]).sum(axis=1)))


def test_pooling_costs_nothing_where_segments_are_alike_and_gains_where_they_differ(lab):
    split = {"learner": "logistic", "structure": "by(segment)"}
    recipe = recipe_file(
        lab.folder,
        {"whole": {"learner": "logistic"}, "pooled": split, "plain": split | {"pooling": False}},
    )
    alike, different = (
        {name: trained.row(name)["validation_logloss"] for name in ("whole", "pooled", "plain")}
        for trained in (lab.train(segments(0, 20), recipe), lab.train(segments(0.6, 4), recipe))
    )
    assert alike["pooled"] < alike["whole"] + 0.001 < alike["plain"] - 0.01
    assert different["pooled"] < min(different["whole"] - 0.05, different["plain"] + 0.005)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_takes_a_structure_however_its_chunks_are_shared_out(
    lab, learner, monkeypatch
):
    models = {"own": {"learner": learner, "structure": "by(country, shards(2), by(member))"}}
    models["own"]["pooling"] = LEARNERS[learner].takes_offset
    table = people(1500)
    in_one_task = lab.train(table, recipe_file(lab.folder, models, folds=2))
    monkeypatch.setattr(capacity, "_CELLS_PER_TASK", 10)
    lab.folder /= "again"
    lab.folder.mkdir()
    in_many = lab.train(table, recipe_file(lab.folder, models, folds=2))
    assert in_many.engine.runner.tasks > in_one_task.engine.runner.tasks
    assert in_many.figures.leaderboard[1].chunk_count == 4 * (2 + 2)
    assert in_many.row("own")["validation_auc"] > 0.75
    assert_allclose(in_many.proba(table), in_one_task.proba(table), atol=1e-6)


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ("shards(1000, by(age))", "52,000 chunks"),
        ("by(agee)", "Did you mean 'age'"),
        ("by(y)", "the label"),
    ],
)
def test_a_structure_that_cannot_be_trained_is_refused(lab, structure, message):
    with pytest.raises(UserError, match=message):
        lab.train(
            people(2000),
            recipe_file(lab.folder, {"own": {"learner": "logistic", "structure": structure}}),
        )
