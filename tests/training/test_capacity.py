"""A learner is given no more rows than its memory and its largest size allow."""

import pandas as pd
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


@pytest.mark.parametrize("by", ["y", "w"])
@pytest.mark.parametrize(("usable", "sampled"), [(1000, 1000), (3000, 2000)])
def test_rows_that_are_left_out_take_no_room_in_the_sample(lab, monkeypatch, by, usable, sampled):
    monkeypatch.setattr("ensemble_pipeline.table.usable._SAMPLE_CELLS", 1)
    assert lab.split(padded(12_000, usable, by), weight="w").feature_set.sampled_rows == sampled


@pytest.mark.parametrize("by", ["y", "w"])
def test_the_report_finds_a_few_usable_rows_wherever_they_lie(lab, by):
    """They lie between the blocks of a first draw, and the other rows have far higher incomes."""
    usable = people(400).assign(w=1)
    others = people(30_000, 1).assign(w=1, income=1e6).assign(**{by: {"y": None, "w": 0}[by]})
    among, alone = (
        lab.run(["figures", "effects"], table.drop(columns="id"), weight="w")
        for table in (pd.concat([others[:1100], usable, others[1100:]]), usable)
    )
    assert among.importance == pytest.approx(alone.importance, abs=0.15)
    assert among.effects.keys() == alone.effects.keys() >= {"income"}
    assert [cell for cell, _ in among.effects["income"]] == [
        cell for cell, _ in alone.effects["income"]
    ]
    assert [note[:16] for note in among.table_summary.notes] == ["30,000 rows have"]
    assert among.table_summary.positives == alone.table_summary.positives


@pytest.mark.parametrize("by", ["y", "w"])
def test_values_that_only_rows_left_out_have_shape_no_type_and_make_no_segment(lab, by):
    table = padded(3000, 1000, by)
    table["country"] = table.country.where(table.index < 1000, table.id)
    table["age"] = table.age.astype(str).where(table.index < 1000, "withheld")
    recipe = recipe_file(lab.folder, {"split": {"learner": "logistic", "structure": "by(country)"}})
    trained = lab.train(table, recipe, weight="w", test=table)
    assert (trained.schema["age"].kind, trained.schema["age"].takes_words) == ("number", False)
    (planned,) = trained.plan.models
    assert [len(axis.names) for axis in planned.named_axes.values()] == [4]
