"""How the cost of a whole command grows with ten times the rows, and ten times the columns."""

import numpy as np
import pandas as pd

from benchmarks.measure import ENSEMBLE, WORK, measure, report


def growth() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for rows, columns in ((2_000, 100), (20_000, 100), (2_000, 1000)):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.standard_normal((rows, columns)).round(3)).add_prefix("x")
        table["y"] = table["x0"] + table["x1"] * table["x2"] > rng.logistic(size=rows)
        table.to_csv(WORK / "growth.csv", index=False)
        cost = measure(ENSEMBLE, "train", "growth.csv", "--label", "y", "--out", "growth")
        report("growth", rows=rows, columns=columns, **vars(cost))
