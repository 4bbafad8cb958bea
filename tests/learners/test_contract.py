"""Every learner meets the same contract."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from ensemble_pipeline import UserError, stored
from ensemble_pipeline.inputs import Batch, Inputs
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.learners.contract import QUARTERS, Job
from ensemble_pipeline.learners.forest import from_xgboost
from ensemble_pipeline.learners.layers import Tape
from ensemble_pipeline.learners.network import NetworkSettings, start_network

BUCKETS = 8


def batch(rows=2000, seed=0, slots=True):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, 4)).astype(np.float32)
    slot = rng.integers(0, BUCKETS, (rows, int(slots)), np.int32)
    label = rng.random(rows) < expit(2 * numbers[:, 0] - numbers[:, 1] + (slot % 2).sum(axis=1))
    return Batch(
        Inputs(numbers, slot),
        label.astype(np.float32),
        np.ones(rows, np.float32),
        np.zeros(rows, np.float32),
    )


@pytest.fixture(params=list(LEARNERS))
def learner(request):
    return LEARNERS[request.param]


def those_with(declaration):
    able = [own for own in LEARNERS.values() if getattr(own, declaration)]
    return pytest.mark.parametrize("learner", able, ids=lambda own: own.name)


NEW = batch(seed=1)


def fit(learner, rows, settings=None, **job):
    return learner.fit(
        [rows], Job(**{"validation": NEW, "buckets": BUCKETS} | job), settings or learner.settings()
    )


def loss_of(model, rows=NEW):
    return log_loss(rows.label, expit(model.predict(rows.inputs)))


def test_it_learns_and_is_the_same_after_saving(learner):
    model = fit(learner, batch()).model
    assert roc_auc_score(NEW.label, model.predict(NEW.inputs)) > 0.83
    assert_allclose(
        stored.loads(stored.dumps(model)).predict(NEW.inputs), model.predict(NEW.inputs), atol=0
    )


def test_only_the_rows_and_the_seed_matter(learner):
    rows = batch()
    pieces = [rows.take(own) for own in np.array_split(np.arange(len(rows)), 3)]
    again = learner.fit(pieces, Job(NEW, buckets=BUCKETS), learner.settings()).model
    assert_allclose(
        again.predict(NEW.inputs), fit(learner, rows).model.predict(NEW.inputs), atol=1e-6
    )


@those_with("takes_offset")
def test_an_offset_that_explains_the_labels_leaves_little_to_learn(learner):
    def explained(rows):
        return replace(rows, offset=2 * rows.inputs.numbers[:, 0] - rows.inputs.numbers[:, 1])

    model = fit(
        learner, explained(batch(slots=False)), validation=explained(batch(seed=1, slots=False))
    ).model
    assert model.predict(batch(seed=2, slots=False).inputs).std() < 0.3


def test_weights_count(learner):
    rows = batch()
    flipped = np.arange(len(rows)) % 3 > 0
    rows = replace(
        rows,
        label=np.where(flipped, 1 - rows.label, rows.label),
        weight=np.where(flipped, 0.01, 1).astype(np.float32),
    )
    assert roc_auc_score(NEW.label, fit(learner, rows).model.predict(NEW.inputs)) > 0.78


def test_a_deadline_that_has_passed_gives_a_rougher_model(learner):
    losses = [
        loss_of(fit(learner, batch(), deadline=deadline, clock=lambda: 100).model)
        for deadline in (99, 101)
    ]
    assert np.log(2) + 0.01 > losses[0] > losses[1]


def test_the_settled_settings_repeat_the_fit_without_validation(learner):
    first = fit(learner, batch())
    again = fit(learner, batch(), learner.settings(**first.settled), validation=None)
    assert np.abs(first.model.predict(NEW.inputs) - again.model.predict(NEW.inputs)).mean() < 0.1


@those_with("sparse")
def test_slots_are_learned_as_categories(learner):
    model = fit(learner, batch()).model
    logits = model.predict(Inputs(np.zeros((BUCKETS, 4), np.float32), np.int32([range(BUCKETS)]).T))
    assert logits[1::2].mean() > logits[::2].mean() + 0.5


@those_with("takes_tokens")
def test_tokens_are_learned_and_count_by_their_values(learner):
    def as_tokens(rows, value=1):
        tokens = rows.inputs.slots_as_tokens()
        tokens = replace(tokens, values=tokens.values * np.float32(value))
        return replace(rows, inputs=Inputs(rows.inputs.numbers, rows.inputs.slots[:, :0], tokens))

    models = [fit(learner, as_tokens(batch()), validation=as_tokens(NEW)).model]
    if learner.streaming:
        job = Job(buckets=BUCKETS)
        models.append(learner.streaming.start(as_tokens(batch()), job, learner.settings()).model())
    odd = NEW.inputs.slots[:, 0] % 2 == 1
    for model in models:
        none, once, twice = (model.predict(as_tokens(NEW, value).inputs) for value in range(3))
        assert (once - none)[odd].mean() > (once - none)[~odd].mean() + 0.5
        assert_allclose(twice - once, once - none, atol=1e-5)


@those_with("takes_start")
def test_a_fit_goes_on_from_its_starting_model(learner):
    good, few = fit(learner, batch(8000)).model, batch(40, seed=2)
    assert loss_of(fit(learner, few, start=good, fade=0.99).model) < loss_of(good) + 0.01
    assert loss_of(fit(learner, few).model) > loss_of(good) + 0.03
    rough = fit(learner, batch(300, seed=2), deadline=0).model
    fitted = fit(learner, batch(), start=rough, fade=0.02, quarters=np.arange(len(NEW)) % QUARTERS)
    assert loss_of(fitted.model) < loss_of(rough) - 0.01
    if learner.keeps_judges:
        assert np.abs(fitted.quarter_logits - fitted.model.predict(NEW.inputs)).mean() < 0.15


@those_with("stretch")
def test_a_stretched_model_has_a_multiple_of_the_logits(learner):
    model = fit(learner, batch()).model
    logits = learner.stretched(model, 3).predict(NEW.inputs)
    assert_allclose(logits, 3 * model.predict(NEW.inputs), atol=1e-3)


@those_with("streaming")
def test_a_stream_goes_on_from_its_starting_model(learner):
    good = fit(learner, batch(8000)).model
    before, job = stored.dumps(good), Job(buckets=BUCKETS, start=good)
    state = learner.streaming.start(batch(40, seed=2), job, learner.settings())
    assert loss_of(state.model()) < loss_of(good) + 0.01
    assert stored.dumps(good) == before


@those_with("takes_monotone")
def test_monotone_numbers_never_move_the_logit_the_wrong_way(learner):
    directions = (1, 1, -1, 0)  # The second runs against the truth.
    model = fit(learner, batch(), monotone=directions).model
    assert roc_auc_score(NEW.label, model.predict(NEW.inputs)) > 0.75
    for j, direction in enumerate(directions):
        raised = NEW.inputs.numbers.copy()
        raised[:, j] += 0.3
        change = model.predict(Inputs(raised, NEW.inputs.slots)) - model.predict(NEW.inputs)
        assert (direction * change >= -1e-6).all()


@pytest.mark.parametrize(
    ("declaration", "job"),
    [("takes_start", Job(start=object())), ("takes_monotone", Job(monotone=(0, 1)))],
)
def test_a_job_holds_only_what_the_learner_declares(learner, declaration, job):
    assert replace(learner, **{declaration: True}).checked(job) is job
    with pytest.raises(UserError, match=learner.name):
        replace(learner, **{declaration: False}).checked(job)


def test_what_it_declares_of_settings_names_real_ones(learner):
    assert set(learner.slot_settings) <= set(learner.settings.model_fields)
    for pace in learner.paces:
        learner.settings(**pace)


@those_with("merge")
def test_a_merged_model_is_the_weighted_sum(learner):
    first, second = (fit(learner, batch(seed=seed)).model for seed in (2, 3))
    expected = 0.3 * first.predict(NEW.inputs) + 0.5 * second.predict(NEW.inputs)
    assert_allclose(
        learner.merge([first, second], [0.3, 0.5]).predict(NEW.inputs), expected, atol=1e-5
    )


@those_with("streaming")
def test_merged_replicas_improve_on_their_start(learner):
    start = learner.streaming.start(batch(300), Job(buckets=BUCKETS), learner.settings())
    replicas = [stored.loads(stored.dumps(start)) for _ in range(3)]
    for seed, replica in enumerate(replicas, 5):
        replica.advance(batch(20_000, seed))
    before, after = (
        log_loss(NEW.label, expit(s.model().predict(NEW.inputs)))
        for s in (start, start.merged(replicas))
    )
    assert after < before - 0.003


def test_logistic_regression_agrees_with_scikit_learn():
    rows, learner = batch(), LEARNERS["logistic"]
    matrix = np.hstack([rows.inputs.numbers, np.eye(BUCKETS)[rows.inputs.slots[:, 0]]])
    expected = LogisticRegression(C=0.1, tol=1e-8).fit(matrix, rows.label).decision_function(matrix)
    assert_allclose(
        fit(learner, rows, learner.settings(penalty=10)).model.predict(rows.inputs),
        expected,
        atol=0.01,
    )


def test_the_forest_scores_as_xgboost_does_with_empty_cells_too():
    rows = batch()
    rows.inputs.numbers[np.random.default_rng(0).random((2000, 4)) < 0.2] = np.nan
    matrix = xgboost.DMatrix(rows.inputs.numbers, rows.label)
    booster = xgboost.train(
        {"objective": "binary:logistic", "base_score": 0.5, "max_depth": 7}, matrix, 20
    )
    forest = from_xgboost(booster.save_raw("json"), 0)
    assert_allclose(
        forest.predict(rows.inputs), booster.predict(matrix, output_margin=True), atol=1e-5
    )
    assert (
        forest.leaves(rows.inputs) - forest.trees[:, 0] == booster.predict(matrix, pred_leaf=True)
    ).all()


def test_a_forest_scores_few_rows_as_it_does_many():
    """Few rows walk down each tree, and many are swept through its nodes."""
    rows = batch()
    rows.inputs.numbers[::7, 0] = np.nan
    for name in ("xgboost", "extra_trees"):
        model = fit(LEARNERS[name], rows).model
        few = [model.predict(rows.inputs.take(own)) for own in np.array_split(np.arange(2000), 50)]
        assert_allclose(np.concatenate(few), model.predict(rows.inputs), atol=0)


def test_no_leaf_of_the_extra_trees_holds_a_single_row():
    rows, learner = batch(), LEARNERS["extra_trees"]
    rows.inputs.numbers[::7, 0] = np.nan
    forest = fit(learner, rows, learner.settings(trees=5, leaf_rows=2)).model.forest
    assert np.unique(forest.leaves(rows.inputs), return_counts=True)[1].min() == 2


@pytest.mark.parametrize("copies", [1, 10])
def test_no_centre_of_the_kernel_is_a_row(copies):
    rows = batch(200).take(np.repeat(np.arange(200), copies))
    kernel = fit(LEARNERS["kernel"], rows).model
    gaps = kernel.centres[:, None] - kernel.points(rows.inputs)
    assert len(kernel.centres) > 50
    assert np.linalg.norm(gaps, axis=2).min() > 1e-4


def test_the_networks_gradient_matches_finite_differences():
    rows, settings = batch(64), NetworkSettings(hidden=(5, 3), knots=4, embedding=2)
    network = start_network(batch(), Job(buckets=BUCKETS), settings).network
    places, gradient = network.places(rows.inputs), np.zeros_like(network.flat)
    network.forward(
        rows.inputs,
        places,
        tape := Tape([np.ones((64, size), np.float32) for size in settings.hidden]),
    )
    by_slot = network.backward(tape, places, rows.label, 4, network.unpack(gradient))

    def slope(array, index):
        values = []
        for step in (0.01, -0.02):
            array[index] += step
            values.append(network.predict(rows.inputs) @ rows.label)
        array[index] += 0.01
        return (values[0] - values[1]) / 0.02

    assert_allclose(
        gradient, [slope(network.flat, i) for i in range(len(gradient))], atol=2e-3, rtol=1e-2
    )
    assert_allclose(
        by_slot[rows.inputs.slots[:, 0] == 3].sum(axis=0),
        [slope(network.table, (3, d)) for d in (0, 1)],
        atol=2e-3,
    )
