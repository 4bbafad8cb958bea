"""The contract of a transform, which derives number features from a row without seeing labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.stored import Settings


class Step(Protocol):
    """A fitted transform: a `@stored` dataclass."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    def apply(self, frame: Frame) -> Floats:
        """An array of the shape (features, rows), in which no row depends on another."""


@dataclass(frozen=True)
class Sample:
    """Rows to fit on. `names` gives the text behind the keys of each column of lists."""

    schema: Schema
    frame: Frame
    names: dict[int, str]


@dataclass(frozen=True)
class Transform:
    name: str
    fit: Callable[[Sample, Any], Step]
    settings: type[Settings] = Settings
