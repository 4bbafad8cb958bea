"""Card counts: how often each value of a key appears in a list."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.features.transform import Sample, Transform
from ensemble_pipeline.schema.columns import Feature
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.hashing import Vocabulary
from ensemble_pipeline.schema.names import LIST_MARK
from ensemble_pipeline.stored import Settings, stored_as


class CountSettings(Settings):
    most_values: int = Field(64, ge=1, le=1000)
    fewest_items: int = Field(5, ge=1)


@stored_as("Counts")
@dataclass(frozen=True)
class Counts:
    features: tuple[Feature, ...]
    vocabularies: tuple[Vocabulary, ...]

    def apply(self, frame: Frame) -> Floats:
        blocks, rows = [], len(frame)
        for vocabulary, items in zip(self.vocabularies, frame.lists, strict=True):
            cells = vocabulary.find(items.keys).astype(np.int64) * rows + items.rows
            counts = np.bincount(cells, minlength=(len(vocabulary) + 1) * rows)
            blocks.append(counts.reshape(len(vocabulary) + 1, rows)[:-1])
        return np.vstack(blocks).astype(np.float64)


def fit_counts(sample: Sample, settings: CountSettings) -> Counts:
    features: list[Feature] = []
    vocabularies, seen = [], set()
    for column, items in zip(sample.schema.lists, sample.frame.lists, strict=True):
        keys, first, counts = np.unique(items.keys, return_index=True, return_counts=True)
        top = np.lexsort((first, -counts))[: settings.most_values]
        top = top[counts[top] >= settings.fewest_items]
        # A card's name repeats its id: the same counts, first met at the same places.
        pattern = (items.rows[first[top]].tobytes(), counts[top].tobytes())
        if pattern in seen:
            top = top[:0]
        seen.add(pattern)
        vocabularies.append(Vocabulary(keys[top]))
        stem = column.removesuffix(LIST_MARK)
        features += [Feature(f"{stem}={sample.names[int(key)]}", (column,)) for key in keys[top]]
    return Counts(tuple(features), tuple(vocabularies))


COUNTS = Transform("counts", fit_counts, CountSettings)
