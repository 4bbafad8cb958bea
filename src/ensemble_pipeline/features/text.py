"""The transform `text`: each column of free text gives its length, and tokens weighted by TF-IDF."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats, Integers, compiled
from ensemble_pipeline.features.transform import Sample, Transform
from ensemble_pipeline.features.words import cut_texts, plain_text
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.stored import Settings, stored_as
from ensemble_pipeline.tokens import Tokens, side_by_side

RARITIES = 2**18
# Rarity is kept in whole steps of this size.
_STEP = 1 / 16
# The length of a row's vector of words, and of its runs. At this length the penalty that suits
# a table's other features suits its text too.
_LENGTH = 12.0


@compiled
def _weigh(starts: Integers, codes: Integers, times: Floats, rarity: Integers) -> Floats:
    values = np.empty(len(times), np.float32)
    for row in range(len(starts) - 1):
        squares = 0.0
        for i in range(starts[row], starts[row + 1]):
            values[i] = 1 + _STEP * rarity[codes[i] % RARITIES]
            if times[i] > 1:
                values[i] *= 1 + np.log(times[i])
            squares += values[i] * values[i]
        values[starts[row] : starts[row + 1]] *= np.float32(_LENGTH / np.sqrt(squares))
    return values


def _weighted(tokens: Tokens, rarity: Integers) -> Tokens:
    return replace(tokens, values=_weigh(tokens.starts, tokens.codes, tokens.values, rarity))


@stored_as("Text")
@dataclass(frozen=True, eq=False)
class Text:
    """For each column, the rarity of its tokens by their hash: the inverse document frequency."""

    rarities: dict[str, Integers]

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            feature
            for name in self.rarities
            for feature in (
                Feature(f"{name} (characters)", (name,)),
                Feature(f"{name} (tokens)", (name,), "tokens"),
            )
        )

    def apply(self, frame: Frame) -> list[Any]:
        values: list[Any] = []
        for name, rarity in self.rarities.items():
            texts = [plain_text(cell) for cell in frame.texts[name]]
            values.append([len(text) or np.nan for text in texts])
            values.append(side_by_side([_weighted(own, rarity) for own in cut_texts(texts)]))
        return values


def _text_columns(schema: Schema, _: Settings) -> list[str]:
    return [column.name for column in schema.columns if column.is_text]


def _rarity(cells: list[str]) -> Integers:
    tokens = side_by_side(cut_texts([plain_text(cell) for cell in cells]))
    rows_with_it = np.maximum(np.bincount(tokens.codes % RARITIES, minlength=RARITIES), 1)
    steps = np.log((1 + len(cells)) / (1 + rows_with_it)) / _STEP
    return np.clip(steps.round(), 0, 255).astype(np.uint8)


def fit_text(sample: Sample, _: Settings) -> Text:
    names = [column.name for column in sample.schema.used if column.is_text]
    return Text({name: _rarity(sample.frame.texts[name]) for name in names})


TEXT = Transform("text", fit_text, texts=_text_columns)
