"""Tell free text, URLs and e-mail addresses from categories and ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Keys
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.schema.hashing import EMPTY

_FEWEST_VALUES = 10
# With fewer distinct values for each cell, a new row will have a known one: it is a category.
_LEAST_VARIETY = 0.1
_CLASSES_AT_MOST = 100
_GLANCED_VALUES = 1000
_LEAST_SHARE = 0.3
_WORD = r"[\pL\pM'\x{2019}-]{2,}\pP*"
_FORMS = (
    # Three parts, of which two are words.
    rf"(^|\s){_WORD}(\s+\S+)+\s+{_WORD}(\s|$)|\S\s+{_WORD}\s+{_WORD}(\s|$)|(^|\s){_WORD}\s+{_WORD}\s+\S",
    # Two words, unless the second has a capital, as in a person's name. Or a list of tags.
    rf"^\s*{_WORD}\s+[\p{{Ll}}\p{{Lo}}]{_WORD}\s*$|^\s*{_WORD}([|,;]{_WORD})+\s*$",
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{5}",
    r"^\s*[^\s@]+@[^\s@]+\.\pL{2,}\s*$",
    r"^\s*(\pL+://|www\.|/[\w.-]+/)\S+\s*$",
    r"^\s*(?i:[\w-]+\.)+(?i:[a-z]{2,})(/\S*)?\s*$",  # A host, with any path
)


def is_free_text(texts: pa.Array, keys: Keys) -> bool:
    """Whether the values are varied, and many of them are made of parts that others may share."""
    filled = np.flatnonzero(keys != EMPTY)
    distinct = filled[np.unique(keys[filled], return_index=True)[1]]
    if len(distinct) < max(_FEWEST_VALUES, _LEAST_VARIETY * len(filled)):
        return False
    if len(distinct) <= _CLASSES_AT_MOST and 2 * len(distinct) < len(filled):
        return False
    glanced = texts.take(distinct[evenly(len(distinct), _GLANCED_VALUES)])
    return bool(
        pc.mean(pc.match_substring_regex(glanced, "|".join(_FORMS))).as_py() >= _LEAST_SHARE
    )
