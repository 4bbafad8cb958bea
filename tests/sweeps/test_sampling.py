"""`--sample`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ensemble_pipeline import UserError
from tests.support import people


def drawn(lab, data, share, **given):
    return lab.run(["held_out_logits"], data, sample=share, **given).held_out


def test_a_sample_trains_as_a_file_of_its_rows_does(lab):
    table = people(2000)
    sampled = lab.train(table, sample="25%", id="id")
    numbers = sampled.held_out.number
    assert 430 < len(numbers) < 570
    assert sampled.held_out.typed["id"] == table.id[numbers].tolist()
    assert sampled.figures.held_out.rows == len(numbers)
    assert_allclose(sampled.proba(table), lab.train(table.iloc[numbers], id="id").proba(table))


def test_the_seed_decides_and_a_smaller_share_lies_within_a_larger(lab):
    table = people(1000)
    files = [lab.write(table[:300], "a.csv"), lab.write(table[300:], "b.csv")]
    small = set(drawn(lab, table, 0.2).number)
    assert small == set(drawn(lab, files, 0.2, workers=3).number)
    assert small < set(drawn(lab, table, 0.5).number)
    assert small != set(drawn(lab, table, 0.2, seed=1).number)


def test_groups_are_drawn_whole(lab):
    table = people(1000).assign(game=np.arange(1000) % 100)
    sizes = table.game[drawn(lab, table, 0.3, group="game").number].value_counts()
    assert 15 < len(sizes) < 45
    assert set(sizes) == {10}


def test_validation_and_test_rows_are_all_kept(lab):
    run = lab.train(people(1000), sample=0.3, validation=people(200, 1), test=people(100, 2))
    assert run.held_out.number.tolist() == list(range(1000, 1200))
    assert run.figures.held_out.rows == 200


@pytest.mark.parametrize(("share", "message"), [(0.005, "too few to train"), (20, "no share")])
def test_a_bad_share_is_named(lab, share, message):
    with pytest.raises(UserError, match=message):
        lab.train(people(), sample=share)
