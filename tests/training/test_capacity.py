"""A learner is given no more rows than its memory and its largest size allow."""

import pytest

from ensemble_pipeline.learners import LEARNERS
from tests.support import people, recipe_file
from tests.training.support import SetClock, work, worker


@pytest.fixture
def train(lab, monkeypatch):
    """Gives the structure in effect, and the rows of each saved model."""

    def run(table, validation, **fields):
        monkeypatch.setitem(LEARNERS, "first", worker("first", **fields))
        recipe = recipe_file(lab.folder, {"own": work(1, 1)}, validation=validation)
        trained = lab.train(table, recipe, clock=SetClock())
        (member,) = trained.model.members
        rows = [term.model.rows for fold in member.folds for term in fold.terms]
        return trained.plan.models[0].structure, rows

    return run


@pytest.mark.parametrize(
    ("fields", "shards", "most"),
    [({}, 2, 2000), ({"bytes_per_cell": 16}, 8, 500), ({"most_rows": 400}, 10, 400)],
)
def test_a_large_table_is_cut_by_the_learners_size(train, fields, shards, most):
    """A narrow row counts as 20 cells, so a shard has 2,000 rows at 4 bytes a cell."""
    structure, rows = train(people(4000), {"large_rows": 1000, "shard_cells": 40_000}, **fields)
    assert structure == f"shards({shards})"
    assert len(rows) == shards
    assert max(rows) <= most


@pytest.mark.parametrize(
    ("fields", "expected", "each"),
    [
        ({}, "all", 800),
        ({"most_rows": 1200}, "all", 800),
        ({"most_rows": 300}, "shards(4)", 200),
        ({"bytes_per_cell": 80}, "shards(8)", 100),
    ],
)
def test_a_table_that_is_not_large_is_sharded_only_for_a_learner_it_is_too_much_for(
    train, fields, expected, each
):
    """Each of three folds trains on 800 rows."""
    structure, rows = train(people(1200), {"large_cells": 60_000, "shard_cells": 60_000}, **fields)
    assert structure == expected
    assert set(rows) == {each}
    assert sum(rows) == 3 * 800


def test_shards_too_poor_in_positives_fall_back_on_no_more_rows_than_the_learner_takes(train):
    table = people(1200).assign(y=lambda t: t.index % 200 == 0)
    _, rows = train(table, {}, most_rows=300)
    assert max(rows) == 300
