"""Train one peer on one table, and write its test probabilities and timings.

Runs in the peers' own environment: python tabular.py PEER FOLDER ROLES_JSON SECONDS OUT
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, GroupShuffleSplit


def held_out(groups: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    return next(GroupShuffleSplit(1, test_size=0.15, random_state=0).split(groups, groups=groups))


def xgboost(train: pd.DataFrame, test: pd.DataFrame, label: str, groups: pd.Series) -> np.ndarray:
    from xgboost import XGBClassifier

    both = pd.concat([train, test]).drop(columns=label)
    both = both.astype(dict.fromkeys(both.select_dtypes("object"), "category"))
    fit, stop = held_out(groups)
    model = XGBClassifier(
        n_estimators=5000, learning_rate=0.05, enable_categorical=True, early_stopping_rounds=50
    )
    stopping = [(both.iloc[stop], train[label].iloc[stop])]
    model.fit(both.iloc[fit], train[label].iloc[fit], eval_set=stopping, verbose=False)
    return model.predict_proba(both.iloc[len(train) :])[:, 1]


def autogluon(train, label, groups, seconds, bagged, folder):
    from autogluon.tabular import TabularPredictor

    options = {"path": folder, "eval_metric": "log_loss", "verbosity": 0}
    fit = {"time_limit": seconds, "num_cpus": 2}
    if bagged:
        fit |= {
            "num_bag_folds": 5,
            "ag_args_ensemble": {"fold_fitting_strategy": "sequential_local"},
        }
    if not groups.is_unique and bagged:
        fold = np.zeros(len(train), int)
        for k, (_, rows) in enumerate(GroupKFold(5).split(train, groups=groups)):
            fold[rows] = k
        train, options["groups"] = train.assign(fold_of_group=fold), "fold_of_group"
    elif not groups.is_unique:
        rows, stop = held_out(groups)
        train, fit["tuning_data"] = train.iloc[rows], train.iloc[stop]
    return TabularPredictor(label, **options).fit(train, **fit)


def scoring_seconds(predictor, test: pd.DataFrame) -> dict[str, float]:
    predictor.persist()
    times = []
    for row in range(60):
        start = time.perf_counter()
        predictor.predict_proba(test.iloc[[row]])
        times.append(time.perf_counter() - start)
    batch = test.sample(100_000, replace=True, random_state=0).reset_index(drop=True)
    start = time.perf_counter()
    predictor.predict_proba(batch)
    return {"one_row": float(np.median(times)), "batch": time.perf_counter() - start}


def main(peer: str, folder: str, roles_json: str, seconds: str, out: str) -> None:
    roles = json.loads(roles_json)
    label = roles["label"]
    train, test = (
        pd.read_csv(Path(folder, f"{name}.csv.gz"), na_values=" ", dtype={label: str})
        for name in ("train", "test")
    )
    groups = train[roles["group"]] if "group" in roles else train.index.to_series()
    withheld = [roles[role] for role in ("id", "group") if role in roles]
    train, test = train.drop(columns=withheld), test.drop(columns=withheld)
    train[label] = (train[label] == roles["positive"]).astype(int)
    result = {}
    with tempfile.TemporaryDirectory() as models:
        if peer == "xgboost":
            probability = xgboost(train, test, label, groups)
        else:
            bagged = peer == "autogluon_bagged"
            predictor = autogluon(train, label, groups, float(seconds), bagged, models)
            probability = predictor.predict_proba(test)[1].to_numpy()
            if roles.get("time_scoring"):
                result = scoring_seconds(predictor, test)
    Path(out).write_text(json.dumps(result | {"probability": probability.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
