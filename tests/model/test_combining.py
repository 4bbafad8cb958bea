import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from ensemble_pipeline.metrics import merge_tallies, tally
from ensemble_pipeline.training.combine import Evidence, combine
from ensemble_pipeline.validation.intervals import paired_intervals

RNG = np.random.default_rng(0)
PARTS = RNG.normal(size=(3, 20_000))
LABEL = (RNG.random(20_000) < expit(PARTS[0] + 0.5 * PARTS[1] - 0.3)).astype(float)
ONES, BLOCKS = np.ones(20_000), np.arange(20_000) // 4000


@given(st.integers(0, 1000), st.integers(1, 199))
def test_figures_from_merged_parts_are_those_of_scikit_learn(seed, cut):
    rng = np.random.default_rng(seed)
    logits, label, weight = rng.normal(size=200).round(1), rng.integers(0, 2, 200), rng.random(200)
    merged = merge_tallies(
        [tally(logits[own], label[own], weight[own]) for own in (slice(cut), slice(cut, None))]
    )
    assert merged.auc == pytest.approx(roc_auc_score(label, logits, sample_weight=weight))
    assert merged.logloss == pytest.approx(log_loss(label, expit(logits), sample_weight=weight))
    assert merged.predicted_to_observed == pytest.approx(weight @ expit(logits) / (weight @ label))


@pytest.mark.parametrize("metric", ["logloss", "auc"])
def test_the_stack_finds_planted_weights_and_drops_noise(metric):
    combination = combine("best", Evidence(PARTS, LABEL, ONES, metric), BLOCKS, forward=False)
    assert combination.weights[2] == 0
    assert combination.weights[0] / combination.weights[1] == pytest.approx(2, abs=0.25)
    if metric == "logloss":
        assert_allclose([*combination.weights, combination.intercept], [1, 0.5, 0, -0.3], atol=0.05)


@pytest.mark.parametrize(("forward", "unmoved"), [(False, [2]), (True, [0, 1, 2])])
def test_a_block_is_judged_by_weights_that_never_saw_its_labels(forward, unmoved):
    before, after = (
        combine("stack", Evidence(PARTS, label, ONES, "logloss"), BLOCKS, forward=forward).held_out
        for label in (LABEL, np.where(BLOCKS == 2, 1 - LABEL, LABEL))
    )
    assert ((before == after) == np.isin(BLOCKS, unmoved)).all()


@pytest.mark.parametrize(
    ("metric", "score"), [("logloss", lambda y, z: log_loss(y, expit(z))), ("auc", roc_auc_score)]
)
def test_intervals_hold_the_gap_and_do_not_shrink_with_copies_inside_groups(metric, score):
    member, reference, label = PARTS[:1, :2000], (PARTS[0] + 0.5 * PARTS[1])[:2000], LABEL[:2000]
    group = np.arange(2000, dtype=np.uint64)
    ((gap, low, high),) = paired_intervals(metric, member, reference, label, ONES[:2000], group)
    assert low < gap == pytest.approx(score(label, member[0]) - score(label, reference))
    draws = np.random.default_rng(1).integers(0, 2000, (200, 2000))
    spread = np.std(
        [score(label[own], member[0, own]) - score(label[own], reference[own]) for own in draws]
    )
    assert high - low == pytest.approx(3.92 * spread, rel=0.2)
    copies = (np.tile(own, 10) for own in (member, reference, label, ONES[:2000], group))
    assert_allclose(paired_intervals(metric, *copies), [[gap, low, high]])


@pytest.mark.parametrize("choice", ["best", "stack"])
def test_over_time_the_combination_is_never_worse_than_all_its_members(choice):
    """The old periods ask for a stretch and a shift, which the next one punishes."""
    members = np.array([0.6 * PARTS[0] - 1, 0.4 * PARTS[0] + 0.3 * PARTS[1] - 1])
    combination = combine(choice, Evidence(members, LABEL, ONES, "logloss"), BLOCKS, forward=True)
    assert (combination.weights.sum(), combination.intercept) == (pytest.approx(1), 0)
    later = np.random.default_rng(1).random(20_000) < expit(0.3 * PARTS[0] - 1.5)
    combined = log_loss(later, expit(combination.weights @ members + combination.intercept))
    assert combined <= max(log_loss(later, expit(member)) for member in members)


def test_a_block_has_no_say_in_the_method_by_which_it_is_judged():
    members, label, blocks = PARTS[:, :120], LABEL[:120], np.arange(120) % 6
    first, *others = (
        combine("best", Evidence(members, own, ONES[:120], "logloss"), blocks, forward=False)
        for block in range(-1, 6)
        for own in [np.where(blocks == block, 1 - label, label)]
    )
    assert any(other.method != first.method for other in others)
    for block, other in enumerate(others):
        assert_allclose(other.held_out[blocks == block], first.held_out[blocks == block])
