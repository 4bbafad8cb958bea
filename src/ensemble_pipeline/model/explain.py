"""How far each of the user's columns moves a row's probability, for the whole ensemble."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.schema.frame import Frame, join_frames
from ensemble_pipeline.tokens import no_tokens


def _made_typical(
    feature_set: FeatureSet, frame: Frame, features: Sequence[int], third: int
) -> Frame:
    """The derived frame in which these features have a typical value, and no tokens.

    The stored ones are replaced first, so that all that is derived from them follows.
    """
    changed = replace(frame, numbers=frame.numbers.copy(), keys=frame.keys.copy())
    for j in features:
        if not feature_set.origins[j]:
            feature_set.values(changed, j)[:] = feature_set.profiles[j].typical[third]
    changed = feature_set.derive(changed)
    for j in features:
        if feature_set.origins[j]:
            feature_set.values(changed, j)[:] = feature_set.profiles[j].typical[third]
        if j in changed.tokens:
            changed.tokens[j] = no_tokens(len(frame))
    return changed


def effects(model: Ensemble, frame: Frame, columns: Sequence[str]) -> Floats:
    """A row's probability less its mean over three typical values of a column: (columns, rows)."""
    feature_set, features = model.feature_set, model.feature_set.features_by_column
    own = model.probabilities(feature_set.derive(frame))
    moved = []
    for column in columns:
        thirds = [_made_typical(feature_set, frame, features[column], third) for third in range(3)]
        moved.append(own - model.probabilities(join_frames(thirds)).reshape(3, -1).mean(axis=0))
    return np.array(moved).reshape(len(columns), len(frame))
