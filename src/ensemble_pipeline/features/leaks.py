"""Find columns that give the label away."""

import numpy as np

from ensemble_pipeline.features.fields import make_fields
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.features.targets import count_targets
from ensemble_pipeline.features.text_scores import fit_text_score
from ensemble_pipeline.metrics import tally
from ensemble_pipeline.schema.frame import Rows

SUSPICIOUS_AUC = 0.97


def find_leaks(feature_set: FeatureSet, rows: Rows) -> dict[str, float]:
    """The columns that alone reach a suspicious AUC, out of fold, by value, size or words.

    A column is judged by each of its features, and by all of them together.
    """
    features_of = feature_set.features_by_column
    own = [j for features in features_of.values() for j in features]
    numbers = [j for j in own if feature_set.is_number(j)]
    fields = make_fields(feature_set, [(j,) for j in own], numbers, 32)
    encoded = count_targets(fields, rows, seed=0).encode(rows)[:, :, 0]
    by_size = dict(zip(numbers, encoded, strict=False))
    by_value = dict(zip(own, encoded[len(numbers) :], strict=True))
    for j in feature_set.token_counts.keys() & by_value.keys():
        by_value[j] = fit_text_score(rows, j, seed=0).numbers(rows)[0]
    leaks = {}
    for column, features in features_of.items():
        scores = [by_value[j] for j in features] + [by_size[j] for j in features if j in by_size]
        if len(features) > 1:
            scores.append(np.sum(scores, axis=0))
        auc = max(tally(each, rows.label, np.ones(len(rows))).auc for each in scores)
        if auc >= SUSPICIOUS_AUC:
            leaks[column] = auc
    return leaks
