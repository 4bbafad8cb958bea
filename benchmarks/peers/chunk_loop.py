"""Equation 1 as a plain scikit-learn loop: python chunk_loop.py TRAIN TEST OUT"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

HEROES = ("opponent.hero_card_id", "player.hero_card_id")
SHARDS = 30


def main(train: str, test: str, out: str) -> None:
    started = time.perf_counter()
    rows = pd.read_parquet(train)
    label, numbers = rows.pop("decision").to_numpy(), rows.to_numpy(np.float32)
    centre, scale = numbers[:100_000].mean(axis=0), numbers[:100_000].std(axis=0)
    numbers = np.ascontiguousarray((numbers - centre) / scale)
    shard, models = np.random.default_rng(0).integers(SHARDS, size=len(rows)), []
    for hero in HEROES:
        for (_, value), own in rows.groupby([shard, hero]).indices.items():
            models.append((hero, value, LogisticRegression(C=1).fit(numbers[own], label[own])))
    seconds = time.perf_counter() - started
    rows = pd.read_parquet(test).drop(columns="decision")
    numbers, logits = (rows.to_numpy(np.float32) - centre) / scale, np.zeros(len(rows))
    for hero, value, model in models:
        own = (rows[hero] == value).to_numpy()
        logits[own] += model.decision_function(numbers[own]) / SHARDS / len(HEROES)
    np.savez(out, probability=expit(logits), seconds=seconds)


if __name__ == "__main__":
    with threadpool_limits(1):  # Fits this small are several times slower on more threads.
        main(*sys.argv[1:])
