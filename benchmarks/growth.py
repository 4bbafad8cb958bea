"""How cost grows with a table's rows and columns, and how accuracy grows with its rows."""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from benchmarks.measure import ENSEMBLE, WORK, measure, our_probabilities, quality, report


def growth() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for rows, columns in ((2_000, 100), (20_000, 100), (2_000, 1000)):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.standard_normal((rows, columns)).round(3)).add_prefix("x")
        table["y"] = table["x0"] + table["x1"] * table["x2"] > rng.logistic(size=rows)
        table.to_csv(WORK / "growth.csv", index=False)
        cost = measure(ENSEMBLE, "train", "growth.csv", "--label", "y", "--out", "growth")
        report("growth", rows=rows, columns=columns, **vars(cost))


def _with_interactions(rows: int, seed: int) -> pd.DataFrame:
    """Simulated. A shorter table is the start of a longer one."""
    truth = np.random.default_rng(0)
    by_shop, by_pair = truth.normal(0, 0.4, 300), truth.normal(0, 0.4, (12, 12))
    draws = np.random.default_rng(seed).random((rows, 12))
    x = ndtri(draws[:, :8]).round(3).T
    shop = (300 * draws[:, 8] ** 2).astype(int)
    kind, region = (12 * draws[:, 9:11].T).astype(int)
    logit = 0.5 * x[0] + 0.8 * x[1] * x[2] + np.sin(2 * x[3]) * (x[4] > 0) + by_shop[shop]
    logit += 0.6 * x[5] * (kind % 3 - 1) + by_pair[kind, region] + 0.5 * np.sign(x[0] * x[6]) * x[7]
    table = pd.DataFrame(x.T).add_prefix("x")
    for name, codes in (("shop", shop), ("kind", kind), ("region", region)):
        table[name] = np.array([f"{name} {code}" for code in range(codes.max() + 1)])[codes]
    return table.assign(y=draws[:, 11] < expit(logit))


def more_rows(sizes: list[int], seconds: float | None) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    test = _with_interactions(300_000, seed=2)
    test.to_parquet(WORK / "rows-test.parquet")
    limit = ["--time-limit", seconds] if seconds else []
    for rows in sizes:
        _with_interactions(rows, seed=1).to_parquet(WORK / "rows.parquet")
        cost = measure(
            ENSEMBLE, "train", "rows.parquet", "--label", "y", "--out", f"rows-{rows}", *limit
        )
        probabilities = our_probabilities(WORK / f"rows-{rows}", WORK / "rows-test.parquet")
        report("rows", rows=rows, limit=seconds, **vars(cost), **quality(test["y"], probabilities))
