"""Find columns that give the label away."""

import numpy as np

from ensemble_pipeline.features.fields import make_fields
from ensemble_pipeline.features.space import Space
from ensemble_pipeline.features.targets import make_counter
from ensemble_pipeline.metrics import tally
from ensemble_pipeline.schema.frame import Rows

SUSPICIOUS_AUC = 0.97


def find_leaks(space: Space, rows: Rows) -> dict[str, float]:
    """The columns that alone reach a suspicious AUC, out of fold, by value or by size."""
    stored = [j for j, origin in enumerate(space.origins) if not origin]
    numbers = [j for j in stored if space.is_number(j)]
    counter = make_counter(make_fields(space, [(j,) for j in stored], numbers, 32), rows, seed=0)
    encoded = counter.finish(counter.count(rows, counter.empty())).encode(rows)[:, :, 0]
    leaks: dict[str, float] = {}
    for j, scores in zip(numbers + stored, encoded, strict=True):
        if (auc := tally(scores, rows.label, np.ones(len(rows))).auc) >= SUSPICIOUS_AUC:
            column = space.features[j].columns[0]
            leaks[column] = max(auc, leaks.get(column, 0))
    return leaks
