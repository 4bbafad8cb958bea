"""What a user sets for a run, and the typed groups in which the nodes are given it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, ValidationError, field_validator, model_validator

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.model.decision import Rule, RuleKind
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.recipes.changes import BY_COLUMN, by_column, dotted, parse_assignments
from ensemble_pipeline.recipes.files import load_recipe, varied_in
from ensemble_pipeline.recipes.recipe import Recipe, explain
from ensemble_pipeline.stored import Settings
from ensemble_pipeline.table.roles import NamedColumns, Roles, Several
from ensemble_pipeline.table.sampling import Sampling

_RULES: tuple[RuleKind, ...] = get_args(RuleKind)


def _share(given: Any) -> float:
    text = str(given).strip()
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < share <= 1:
            return share
    raise UserError(f"{quote(given)} is no share above 0 and up to 1. Write it as 0.05 or 5%.")


def _costs(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(":")))


Share = Annotated[float, BeforeValidator(_share)]


class Options(NamedColumns, Reading):
    """The options of `ensemble`, which are also the flat parameters of `kedro run`."""

    train: Several = ()
    validation: Several = ()
    test: Several = ()
    score: Several = ()
    recipe: str = "auto"
    only: Several = ()
    sample: Share | None = None
    metric: Metric = "logloss"
    time_limit: float | None = Field(None, gt=0, allow_inf_nan=False)
    seed: int = Field(0, ge=0)
    master: str | None = None
    out: str = "data/08_reporting"
    work: str | None = None
    predictions: str = "data/07_model_output/predictions.csv"
    keep: Several = ()
    explain: bool = False
    threshold: Share | None = None
    top: Share | None = None
    recall: Share | None = None
    cost: str | None = None
    model: str | None = None
    against: str | None = None
    half_life: float | None = Field(None, gt=0, allow_inf_nan=False)
    by: str | None = None
    json_file: str | None = None
    fail_on_drift: bool = False
    alias: str | None = None
    if_better: Several = ()
    reason: str | None = None

    @field_validator("cost", mode="before")
    @classmethod
    def _two_costs(cls, given: Any) -> Any:
        text = ":".join(map(str, given)) if isinstance(given, list | tuple) else given
        with suppress(ValueError):
            if text is None or [0 < cost < math.inf for cost in _costs(str(text))] == [True] * 2:
                return text
        raise UserError(
            "write the cost of a false positive and that of a false negative, both above 0, as in 1:5. "
            'In a YAML file, put it in quotes: "1:5".'
        )

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if len(given := [f"--{kind}" for kind in _RULES if getattr(self, kind) is not None]) > 1:
            raise UserError(f"{' and '.join(given)} each set the decision rule. Choose one.")
        return self

    @property
    def decision_rule(self) -> Rule | None:
        for kind in _RULES:
            if (value := getattr(self, kind)) is not None:
                return Rule(kind=kind, values=_costs(value) if kind == "cost" else (value,))
        return None

    @property
    def sampling(self) -> Sampling | None:
        if self.sample is None or self.sample == 1:
            return None
        return Sampling(share=self.sample, seed=self.seed)

    @field_validator("positive", mode="before")
    @classmethod
    def _yaml_flag(cls, given: Any) -> Any:
        return str(given).lower() if isinstance(given, bool) else given

    @property
    def reading(self) -> Reading:
        return Reading(**self.model_dump(include=set(Reading.model_fields)))


TABLE_OPTIONS = {
    "train_table": "train",
    "validation_table": "validation",
    "test_table": "test",
    "scoring_table": "score",
}
# Every parameter that a user may set, and those that are made from them.
SETTABLE = (*Options.model_fields, *Recipe.model_fields, "set", "vary")
GROUPS = (
    "reading", "roles", "transforms", "validation", "recipe_settings", "decision_rule", "invocation",
    "sampling", "recipe_changes",
)  # fmt: skip


def parse_options(given: Mapping[str, Any]) -> Options:
    try:
        return Options.model_validate(dict(given))
    except ValidationError as error:
        raise UserError(explain(error)) from None


class Invocation(Settings):
    """Options, and the `folder` from which their paths count. Without a server, MLflow's store is there."""

    options: Options
    folder: Path


@dataclass(frozen=True)
class Parameters:
    """The options of a run, and its recipe with the user's `changes`. A sweep will `vary` these."""

    options: Options
    folder: Path
    recipe: Recipe
    changes: dict[str, Any]
    vary: Any = None

    def for_nodes(self) -> dict[str, Any]:
        """What the catalog holds as `params:NAME`."""
        roles = self.options.model_dump(include=set(NamedColumns.model_fields))
        return self.options.model_dump(mode="json", exclude=set(TABLE_OPTIONS.values())) | {
            "reading": self.options.reading,
            "roles": Roles(**roles, defaults=self.recipe.roles),
            "transforms": self.recipe.transforms,
            "validation": self.recipe.validation_request,
            "recipe_settings": self.recipe,
            "derive": self.recipe.derive,
            "monotone": self.recipe.monotone,
            "decision_rule": self.options.decision_rule,
            "invocation": Invocation(options=self.options, folder=self.folder),
            "sampling": self.options.sampling,
            "recipe_changes": self.changes,
            "vary": self.vary,
        }


def with_recipe(options: Options, changes: dict[str, Any], folder: Path) -> Parameters:
    recipe = load_recipe(options.recipe, changes, folder)
    recipe.only(options.only)  # Refuses an unknown name before any work is done.
    return Parameters(options, folder, recipe, changes)


def is_recipe_key(key: str) -> bool:
    return key.partition(".")[0] in Recipe.model_fields


def parse_parameters(given: Mapping[str, Any], folder: Path) -> Parameters:
    """From options and dotted or nested keys of the recipe. A recipe's file is found from `folder`."""
    options: dict[str, Any] = {}
    changes: dict[str, Any] = {}
    for key, value in given.items():
        if key == "validation" and not isinstance(value, Mapping):  # Alone, it names files.
            options[key] = value
        elif key in BY_COLUMN:
            changes |= by_column(key, value)
        elif is_recipe_key(key):
            changes |= dotted({key: value})
        elif key not in ("set", "vary"):
            options[key] = value
    for key, value in parse_assignments(given.get("set")).items():
        if key in Options.model_fields and not is_recipe_key(key):
            raise UserError(f"--set: {quote(key)} is an option, and no key of a recipe.")
        changes[key] = value
    if "validation.data" in changes:
        options["validation"] = changes.pop("validation.data")
    parameters = with_recipe(parse_options(options), changes, folder)
    return replace(
        parameters, vary=given.get("vary") or varied_in(parameters.options.recipe, folder)
    )
