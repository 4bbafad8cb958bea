"""A learner is given no more rows than its memory and its largest size allow."""

import pytest

from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.validation import choosing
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
    assert len(rows) == shards + 1  # The held-out rows are one more.
    assert max(rows) <= most


def test_a_large_table_stays_whole_for_a_learner_that_can_hold_it(train):
    structure, (fitted, held_out) = train(people(4000), {"large_rows": 1000})
    assert (structure, fitted + held_out) == ("all", 4000)
    assert held_out == pytest.approx(400, abs=50)


@pytest.mark.parametrize(
    ("rows", "limit", "folds", "is_large"),
    [
        (320_000, None, 6, False),
        (500_000, None, 4, False),
        (1_000_000, None, 2, False),
        (320_000, 50, 4, False),
        (1_000_000, 30, 2, True),
        (3_000_000, None, 2, True),
    ],
)
def test_folds_get_fewer_step_by_step(rows, limit, folds, is_large):
    validation = load_recipe("auto").validation_request.within(rows, 20, limit)
    assert (validation.folds, rows > validation.large_rows) == (folds, is_large)


def test_the_folds_of_a_long_table_hold_out_a_part_and_each_learns_the_rest(lab, monkeypatch):
    monkeypatch.setattr(choosing, "_MOST_HELD_OUT", 400)
    folds = lab.split(people(2000), recipe_file(lab.folder, folds=2)).folds
    held_out = [set(folds.held_out(fold).number) for fold in range(2)]
    learned = [set(folds.training(fold).number) for fold in range(2)]
    assert [len(own) for own in held_out + learned] == [200, 200, 1800, 1800]
    assert held_out[0] <= learned[1] - learned[0]
    assert held_out[1] <= learned[0] - learned[1]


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


def padded(rows, usable, by, seed=0):
    table = people(rows, seed).assign(w=1)
    table.loc[usable:, by] = {"y": None, "w": 0}[by]
    return table.sample(frac=1, random_state=0)


@pytest.mark.parametrize("by", ["y", "w"])
def test_rows_that_are_left_out_do_not_count_toward_a_tables_size(lab, by):
    recipe = recipe_file(lab.folder, validation={"large_rows": 2000, "held_out_rows": 200})
    small = lab.train(padded(12_000, 1000, by), recipe, weight="w")
    assert len(small.held_out.number) == small.model.history.first_rows == 1000
    large = lab.train(padded(12_000, 3000, by), recipe, weight="w")
    assert len(large.held_out.number) == pytest.approx(200, abs=40)
    with_padding, alone = (
        lab.update(small.model, table)
        for table in (padded(12_000, 400, by, 1), padded(400, 400, by, 1))
    )
    assert len(with_padding.new_held_out_logits.number) == 100
    assert with_padding.new_rows.fade == alone.new_rows.fade


def test_rows_without_a_label_take_no_room_in_the_sample(lab, monkeypatch):
    monkeypatch.setattr("ensemble_pipeline.table.labelled._SAMPLE_CELLS", 1)
    assert lab.split(padded(12_000, 1000, "y")).feature_set.sampled_rows == 1000
