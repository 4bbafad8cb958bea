"""What the user sets for one run: options of `ensemble`, parameters of `kedro run`."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError, field_validator

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.recipes.recipe import explain


class Options(Reading):
    label: str = ""
    positive: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    recipe: str = "auto"
    only: tuple[str, ...] = ()
    metric: Metric = "logloss"
    time_limit: float | None = Field(None, gt=0, allow_inf_nan=False)
    seed: int = Field(0, ge=0)
    master: str | None = None
    out: str = "data/08_reporting"
    work: str | None = None
    predictions: str = "data/07_model_output/predictions.csv"
    keep: tuple[str, ...] = ()
    explain: bool = False

    @field_validator("drop", "categorical", "number", "only", "keep", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return () if given is None else [given] if isinstance(given, str | int) else given

    @field_validator("positive", mode="before")
    @classmethod
    def _yaml_flag(cls, given: Any) -> Any:
        return str(given).lower() if isinstance(given, bool) else given

    @property
    def reading(self) -> Reading:
        return Reading(**self.model_dump(include=set(Reading.model_fields)))

    def of_ingestion(self) -> tuple[object, ...]:
        roles = (self.label, self.positive, self.id, self.group, self.time, self.weight)
        return (self.reading, *roles, self.drop, self.categorical, self.number)


def parse_options(given: Mapping[str, Any]) -> Options:
    try:
        return Options.model_validate(dict(given))
    except ValidationError as error:
        raise UserError(explain(error)) from None
