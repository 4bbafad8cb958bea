"""Simulated subscribers, some of whom leave."""

import numpy as np
import pyarrow as pa

from ensemble_pipeline.metrics import sigmoid


def churn_rows(rows: int, seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)
    plan = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    months = rng.geometric(1 / (12 + 12 * plan))
    fee = np.round(rng.gamma(9, 5 + plan), 2)
    calls, town = rng.poisson(1.2, rows), np.minimum(rng.zipf(1.3, rows), 300)
    usage, paperless = np.round(rng.lognormal(2.5, 0.9, rows), 1), rng.random(rows) < 0.6
    logit = (
        0.6 - 0.7 * plan - 0.45 * np.log(months) + 0.02 * (fee - 50) * (plan == 0)
        + 1.3 * (calls >= 3) + 0.9 * (usage < 5) + 0.3 * paperless + 0.6 * np.sin(town * 12.9)
    )  # fmt: skip
    return pa.table({
        "customer": [f"{seed:02d}-{row:06d}" for row in range(rows)],
        "plan": np.array(["monthly", "yearly", "two years"])[plan],
        "town": [f"town {number}" for number in town],
        "joined": np.datetime64("2025-01-01") - (months * 30 + rng.integers(0, 30, rows)),
        "monthly_fee": fee,
        "support_calls": calls,
        "gigabytes": pa.array(usage, mask=rng.random(rows) < 0.04),
        "paperless": paperless,
        "churned": np.where(rng.random(rows) < sigmoid(logit), "yes", "no"),
    })  # fmt: skip
