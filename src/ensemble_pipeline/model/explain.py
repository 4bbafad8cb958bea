"""How far each of the user's columns moves a row's probability, for the whole ensemble."""

from collections.abc import Sequence

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.schema.frame import Frame, join_frames


def _made_typical(
    feature_set: FeatureSet, frame: Frame, features: Sequence[int], third: Integers
) -> Frame:
    """Replace the stored features, derive the others anew, then replace those derived from them alone."""
    changed = Frame(frame.numbers.copy(), frame.keys.copy(), frame.lists)
    for derived in (False, True):
        changed = feature_set.derive(changed) if derived else changed
        for j in features:
            if bool(feature_set.origins[j]) == derived:
                feature_set.values(changed, j)[:] = feature_set.profiles[j].typical[third]
    return changed


def effects(model: Ensemble, frame: Frame, columns: Sequence[str]) -> Floats:
    """A row's probability less its mean over three typical values of a column: (columns, rows)."""
    feature_set, features = model.feature_set, model.feature_set.features_by_column
    own = model.probabilities(feature_set.derive(frame))
    moved = []
    for column in columns:
        thirds = [
            _made_typical(feature_set, frame, features[column], np.array(third))
            for third in range(3)
        ]
        moved.append(own - model.probabilities(join_frames(thirds)).reshape(3, -1).mean(axis=0))
    return np.array(moved).reshape(len(columns), len(frame))
