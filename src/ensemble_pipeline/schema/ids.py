"""Tell columns that only identify rows from those that describe them."""

import numpy as np

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.names import is_derived, names_an_id, words

ID_BY_NAME = "an id by its name; --number keeps it"
ROW_COUNTER = "it counts the rows; --number keeps it"
ID_LIKE = "id-like: its values do not repeat; --text reads their parts"
FREE_TEXT = "free text"

_FEWEST_VALUES = 10
# Below so many rows, measurements can be close together and all different by chance.
_FEWEST_FOR_GAPS = 50
_RARE_REPEATS = 0.05
_MOSTLY_DISTINCT = 0.8
_EPOCH_SECONDS = (1e9, 4e9)


def hardly_repeat(keys: Keys, sampled_share: float) -> bool:
    """Repeats are rarer in a sample than in the whole, in proportion to its size."""
    keys = keys[keys != EMPTY]
    repeats = len(keys) - len(np.unique(keys))
    return len(keys) >= _FEWEST_VALUES and repeats <= _RARE_REPEATS * sampled_share * len(keys)


def number_id(name: str, values: Floats, keys: Keys, rows: int) -> str | None:
    """Why whole numbers are an id, if they are. `keys` are a sample's, and `rows` the table's."""
    sampled = len(keys)
    if is_derived(name) or not hardly_repeat(keys, sampled / rows):
        return None
    if names_an_id(name) or words(name)[:1] == ["id"]:
        return ID_BY_NAME
    if _EPOCH_SECONDS[0] <= values.min() <= _EPOCH_SECONDS[1] or len(values) < 0.9 * sampled:
        return None
    # A counter keeps its look when some rows have gone, as they do in a split.
    room = rows if rows < _FEWEST_FOR_GAPS else 2 * rows
    return ROW_COUNTER if np.ptp(values) < room else None


def text_id(keys: Keys, sampled_share: float, *, is_text: bool) -> str | None:
    """Why some cells can teach nothing as a category, if they cannot."""
    _, counts = np.unique(keys[keys != EMPTY], return_counts=True)
    if is_text and len(counts) >= _MOSTLY_DISTINCT * counts.sum():
        return FREE_TEXT
    if hardly_repeat(keys, sampled_share) and counts.max() < _FEWEST_VALUES:
        return ID_LIKE
    return None
