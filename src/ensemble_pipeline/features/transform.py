"""The contract of a transform, which derives features from a row without seeing labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.stored import Settings


class Step(Protocol):
    """A fitted transform: a `@stored` dataclass. For `trends`, see docs/extending.md."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    def apply(self, frame: Frame) -> Floats | Sequence[Any]:
        """For each feature, its value in each row. No row may depend on another.

        By the feature's `kind`, a value is a number, a text or a list of texts. Numbers alone may
        come as one array of the shape (features, rows), and a feature's lists as `Tokens`.
        """


@dataclass(frozen=True)
class Sample:
    """Rows to fit on. `names` gives the text behind the keys of each column of lists."""

    schema: Schema
    frame: Frame
    names: dict[int, str]


@dataclass(frozen=True)
class Transform:
    """A way to derive features. `texts` names the columns whose text it needs in `frame.texts`."""

    name: str
    fit: Callable[[Sample, Any], Step]
    settings: type[Settings] = Settings
    texts: Callable[[Schema, Any], Iterable[str]] | None = None
