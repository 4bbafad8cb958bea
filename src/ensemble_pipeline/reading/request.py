"""What a reader is told beforehand."""

import codecs
from dataclasses import dataclass

from pydantic import field_validator

from ensemble_pipeline.schema.spelling import DateOrder, DecimalMark
from ensemble_pipeline.stored import Settings


class Reading(Settings):
    """What a file cannot say about itself."""

    encoding: str = "utf-8"
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known_to_python(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"{name!r} is no encoding; try utf-16 or cp1252") from None


@dataclass(frozen=True)
class Request:
    """What the rows of a file are wanted for.

    `landmarks` are names by which the header row is known. `headerless` is the width of a model's
    training files if they had no header, in which case a file that is one column narrower lacks
    the `label`. In `scoring`, each row gets an answer, so none between the header and the last
    row is left out. `unused` are the columns of a model's training rows that it does not use.
    """

    reading: Reading
    label: str
    landmarks: tuple[str, ...] = ()
    headerless: int | None = None
    scoring: bool = False
    unused: tuple[str, ...] = ()
