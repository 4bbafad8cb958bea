import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.feature_selection import f_classif

from ensemble_pipeline.features.encoding import Encoding, FoldFeatures, make_encoder
from ensemble_pipeline.features.fields import make_fields, name_keys
from ensemble_pipeline.features.screening import find_codes, find_pairs, fit_probe
from ensemble_pipeline.features.subsets import Subset, rank
from ensemble_pipeline.features.targets import inner_folds_of, make_counter
from tests.support import people, recipe_file


def examples_of(lab, data, **options):
    labelled = lab.split(data, **options).folds.labelled
    return labelled.feature_set, labelled.training()


def names(feature_set, features):
    return {feature_set.features[j].name for j in features}


def noise(columns, rows=400):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.integers(0, 30, (rows, len(columns))), columns=columns).assign(
        y=rng.random(rows) < 0.5
    )


@pytest.mark.parametrize(
    ("columns", "differences"),
    [
        (
            ["player.hp", "opponent.hp", "player.hero_card_id", "opponent.hero_card_id"],
            {"player.hp - opponent.hp"},
        ),
        (["ct_money", "t_money", "time_left"], {"ct_money - t_money"}),
        (
            ["blueKills", "redKills", "goals_home", "goals_away"],
            {"blueKills - redKills", "goals_home - goals_away"},
        ),
        (
            [f"{side}_{what}" for side in ("north", "south") for what in "abc"],
            {f"north_{w} - south_{w}" for w in "abc"},
        ),
        (["num_calls", "total_calls", "hero_1", "hero_2"], set()),
    ],
)
def test_differences_are_found_unaided_and_never_between_ids(lab, columns, differences):
    feature_set, _ = examples_of(lab, noise(columns))
    assert {feature.name for feature in feature_set.features} - set(columns) == differences


def test_differences_follow_configured_prefixes_and_skip_categories(lab):
    table = noise(["ours_x", "theirs_x"]).assign(
        ours_kind=["a", "b"] * 200, theirs_kind=["b", "a"] * 200
    )
    recipe = recipe_file(
        lab.folder, transforms={"differences": {"prefixes": [["ours_", "theirs_"]]}}
    )
    feature_set, rows = examples_of(lab, table, recipe=recipe)
    assert [feature.name for feature in feature_set.steps["differences"].features] == [
        "ours_x - theirs_x"
    ]
    assert rows.frame.numbers[-1].tolist() == (table.ours_x - table.theirs_x).tolist()


def test_the_commonest_values_of_a_list_are_counted(lab):
    hands = [[1, 1, 2], [1, 3], [], [2]] * 25
    lines = (
        json.dumps({"y": n % 2, "hand": [{"id": card} for card in hand]})
        for n, hand in enumerate(hands)
    )
    recipe = recipe_file(lab.folder, transforms={"counts": {"most_values": 2}})
    feature_set, rows = examples_of(lab, lab.write("\n".join(lines), "hands.jsonl"), recipe=recipe)
    counts = dict(
        zip((f.name for f in feature_set.features), rows.frame.numbers[:, :4].tolist(), strict=True)
    )
    assert counts == {
        "hand[]": [3, 2, 0, 1],
        "hand[].id=1": [2, 1, 0, 0],
        "hand[].id=2": [1, 0, 0, 1],
    }


def test_kbest_follows_scikit_learn_and_rfe_sees_what_it_misses(lab):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 12))).add_prefix("x")
    signal = rng.normal(size=3000)
    table["masked"], table["x0"] = signal + 2 * table["x11"], table["x0"] + 0.4 * signal
    table["y"] = rng.random(3000) < expit(2 * signal + 0.3 * table["x1"] + 0.2 * table["x2"])
    feature_set, rows = examples_of(lab, table)
    ranking = rank(fit_probe(feature_set, rows, 0))
    chosen = {own: ranking.select(Subset(method=own, size=3)) for own in ("kbest", "rfe", "union")}
    scores = pd.Series(f_classif(table.drop(columns="y"), table.y)[0], table.columns[:-1])
    assert names(feature_set, chosen["kbest"]) == set(scores.nlargest(3).index)
    assert "x11" in names(feature_set, chosen["rfe"]) - names(feature_set, chosen["kbest"])
    assert set(chosen["union"]) == {*chosen["kbest"], *chosen["rfe"]}


def test_a_planted_code_and_pair_are_found_and_a_smooth_number_is_no_code(lab):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": rng.integers(0, 200, 8000), "size": rng.integers(0, 200, 8000)})
    table = table.assign(**{name: rng.choice(list("abcd"), 8000) for name in "pqr"})
    logit = (
        rng.normal(size=200)[table.code] + np.cos(table["size"] / 40) + 1.5 * (table.p == table.q)
    )
    feature_set, rows = examples_of(lab, table.assign(y=rng.random(8000) < expit(logit)))
    codes = find_codes(feature_set, probe := fit_probe(feature_set, rows, 0))
    assert [names(feature_set, field) for field in codes] == [{"code"}]
    pairs = [names(feature_set, field) for field in find_pairs(feature_set, probe, codes)]
    assert [pair for pair in pairs if "code" not in pair] == [{"p", "q"}]


def test_target_counts_add_up_and_a_row_never_meets_its_own_label(lab):
    feature_set, rows = examples_of(lab, people())
    counter = make_counter(make_fields(feature_set, [(len(feature_set.numbers),)]), rows, 0)
    whole, parts = counter.count(rows, counter.empty()), counter.empty()
    for own in np.array_split(np.arange(len(rows)), 7):
        counter.count(rows.take(own), parts)
    assert_allclose(parts, whole)
    keys, part = rows.frame.keys[0], inner_folds_of(rows.group, 0)
    others, prior = rows.label[(keys == keys[0]) & (part != part[0])], rows.label.mean()
    expected = np.log((others.sum() / prior + 5) / ((1 - others).sum() / (1 - prior) + 5))
    assert counter.finish(whole).encode(rows)[0, 0, 0] == pytest.approx(expected, abs=1e-6)


def test_hashing_for_trees_is_the_papers_algorithm_one(lab):
    table = pd.DataFrame(
        {
            "n": [2.5, 4.0] * 10,
            "a": ["red", "blue"] * 10,
            "b": ["red", "green"] * 10,
            "y": [0, 1] * 10,
        }
    )
    feature_set, rows = examples_of(lab, table)
    encoding = Encoding(categories=("hashed",), buckets=1000, hash_names=False)
    vectors = (
        make_encoder(feature_set, encoding, FoldFeatures(), scaled=False, sparse=False)
        .encode(rows.frame)
        .numbers
    )
    assert vectors[:2, int(name_keys(["n"])[0] % 1000)].tolist() == [2.5, 4]
    assert [sorted(vector[vector > 0]) for vector in vectors[:2]] == [[2, 2.5], [1, 1, 4]]
