"""Find columns that give the label away."""

import numpy as np

from ensemble_pipeline.features.fields import make_fields
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import make_counter
from ensemble_pipeline.metrics import tally
from ensemble_pipeline.schema.frame import Rows

SUSPICIOUS_AUC = 0.97


def find_leaks(feature_set: FeatureSet, rows: Rows) -> dict[str, float]:
    """The columns that alone reach a suspicious AUC, out of fold, by value or by size.

    A column is judged by each of its features, and by all of them together.
    """
    features_of = feature_set.features_by_column
    own = [j for features in features_of.values() for j in features]
    numbers = [j for j in own if feature_set.is_number(j)]
    counter = make_counter(make_fields(feature_set, [(j,) for j in own], numbers, 32), rows, seed=0)
    encoded = counter.finish(counter.count(rows, counter.empty())).encode(rows)[:, :, 0]
    by_size = dict(zip(numbers, encoded, strict=False))
    by_value = dict(zip(own, encoded[len(numbers) :], strict=True))
    leaks = {}
    for column, features in features_of.items():
        scores = [by_value[j] for j in features] + [by_size[j] for j in features if j in by_size]
        if len(features) > 1:
            scores.append(np.sum(scores, axis=0))
        auc = max(tally(each, rows.label, np.ones(len(rows))).auc for each in scores)
        if auc >= SUSPICIOUS_AUC:
            leaks[column] = auc
    return leaks
