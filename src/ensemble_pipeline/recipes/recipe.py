"""The keys of a recipe file."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from ensemble_pipeline.errors import UserError, located, quote, suggestion
from ensemble_pipeline.features.derived import DERIVE
from ensemble_pipeline.features.encoding import Encoding
from ensemble_pipeline.features.expressions import parse_expression
from ensemble_pipeline.features.monotone import Direction
from ensemble_pipeline.features.space import TRANSFORMS
from ensemble_pipeline.features.subsets import Generated, Subset
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.plugins import import_plugins
from ensemble_pipeline.recipes.validation import Validation, ValidationRequest
from ensemble_pipeline.stored import Settings, stored_as
from ensemble_pipeline.structures.language import parse

ENSEMBLE = "ensemble"
# Keys of `features` that take a list, for which a single word may stand.
_LISTS = ("numbers", "categories", "without")
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+ -]{0,63}$")]


def explain(error: ValidationError) -> str:
    """The first few of pydantic's findings, each behind the path of its key."""
    lines = []
    for finding in error.errors()[:3]:
        message = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            message = "there is no such setting"
        path = ".".join(map(str, finding["loc"]))
        lines.append(f"{path}: {message}" if path else message)
    return "\n".join(lines)


def _checked(cls: type[Settings], given: Any, path: str) -> dict[str, Any]:
    for key in given if isinstance(given, dict) else ():
        if key not in cls.model_fields:
            raise UserError(
                f"{path} has no setting {quote(key)}. {suggestion(str(key), cls.model_fields)}"
            )
    try:
        return cls.model_validate(given).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise UserError(f"{path}.{explain(error)}") from None


@stored_as("SubModel")
class SubModel(Settings):
    """A learner with its features and structure. A `spare` one waits for time that is left over."""

    learner: str
    structure: str = "all"
    pooling: bool = True
    fewest_rows: int = Field(50, ge=4)
    negatives: float = Field(1, gt=0, le=1)
    spare: bool = False
    features: Encoding = Encoding()
    settings: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_the_learners_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("learner"), str):
            return given
        learner = LEARNERS[given["learner"]]
        features = given.get("features") or {}
        if isinstance(features, dict):
            lists = {key: [features[key]] for key in _LISTS if isinstance(features.get(key), str)}
            usual = {"text": "tokens"} if learner.takes_tokens else {}
            features = _checked(
                Encoding, {**usual, **learner.encoding, **features, **lists}, "features"
            )
        settings = _checked(learner.settings, given.get("settings") or {}, "settings")
        return given | {"features": features, "settings": settings}

    @field_validator("structure")
    @classmethod
    def _parses(cls, text: str) -> str:
        return str(parse(text))

    @model_validator(mode="after")
    def _offset_is_taken(self) -> Self:
        if LEARNERS[self.learner].takes_offset:
            return self
        lacking = f"needs an offset, which the learner {quote(self.learner)} cannot take"
        if self.negatives < 1:
            raise UserError(f"`negatives` {lacking}. Remove it.")
        if self.pooling and self.splits_by_column:
            raise UserError(f"pooling {lacking}. Set `pooling: false`.")
        return self

    @model_validator(mode="after")
    def _tokens_are_taken(self) -> Self:
        if self.features.text == "tokens" and not LEARNERS[self.learner].takes_tokens:
            raise UserError(
                f"features.text: the learner {quote(self.learner)} takes no tokens. Set `score`."
            )
        return self

    @property
    def splits_by_column(self) -> bool:
        return any(level.column is not None for level in parse(self.structure).walk())

    def learner_settings(self) -> Settings:
        return LEARNERS[self.learner].settings(**self.settings)

    def changed(self, **changes: Any) -> "SubModel":
        """A copy with changes, in which `features` and `settings` are updated key by key."""
        own = self.model_dump()
        nested = {key: own[key] | changes.get(key, {}) for key in ("features", "settings")}
        return SubModel(**own | changes | nested)


def _idle_keys(model: SubModel, recipe: "Recipe") -> Iterator[tuple[str, str]]:
    """The dotted keys that can have no effect on a sub-model, each with what it would need."""
    learner, features = LEARNERS[model.learner], model.features
    may_change = recipe.adapt and learner.when_large is not None
    reads_text = any(
        TRANSFORMS[name].texts for name, own in recipe.transforms.items() if own is not None
    )
    if not model.splits_by_column:
        yield "pooling", "a structure that splits by a column"
    if model.structure == "all":
        yield "fewest_rows", "a structure"
    if features.columns == "categories":
        yield "features.numbers", "number columns"
        yield "features.arithmetic", "number columns"
    if features.columns != "all":
        yield "features.text", "`columns: all`"
    if "binned" not in features.numbers:
        yield "features.bins", "binned numbers"
    if may_change or "hashed" in features.categories:
        return
    yield "features.hash_names", "hashed categories"
    if "target" not in features.categories:
        yield "features.codes", "hashed or target categories"
        yield "features.pairs", "hashed or target categories"
    if not features.hashes and not (features.text == "tokens" and reads_text):
        for key in ("features.buckets", *(f"settings.{own}" for own in learner.slot_settings)):
            yield key, "something hashed"


def _value(model: SubModel, key: str) -> Any:
    group, _, name = key.rpartition(".")
    groups = {"": model, "features": model.features, "settings": model.learner_settings()}
    return getattr(groups[group], name)


@stored_as("Roles")
class DefaultRoles(Settings):
    """Roles that apply where the table has such a column and the user names no other."""

    id: str | None = None
    group: str | None = None
    categorical: tuple[str, ...] = ()


@stored_as("Recipe")
class Recipe(Settings):
    """The sub-models to train, and how to combine them. docs/recipes.md explains each key."""

    roles: DefaultRoles = DefaultRoles()
    validation: Validation = Validation()
    transforms: dict[str, dict[str, Any] | None] = Field({}, validate_default=True)
    derive: dict[str, str] = {}
    monotone: dict[str, Direction] = {}
    subsets: dict[Name, Generated | Subset] = {}
    models: dict[Name, SubModel] = Field(min_length=1)
    combine: Literal["best", "stack", "average"] = "best"
    adapt: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_the_plugins_known(cls, given: Any) -> Any:
        import_plugins()
        return given

    @field_validator("transforms")
    @classmethod
    def _with_the_usual_ones(cls, given: dict[str, Any]) -> dict[str, Any]:
        usual: dict[str, Any] = {"counts": {}, "differences": {}, "text": {}}
        return {
            name: None if settings is None else _checked(TRANSFORMS[name].settings, settings, name)
            for name, settings in (usual | given).items()
        }

    @field_validator("derive", "monotone", mode="before")
    @classmethod
    def _without_removed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given or {}
        return {name: value for name, value in given.items() if value is not None}

    @field_validator("derive")
    @classmethod
    def _expressions_parse(cls, given: dict[str, str]) -> dict[str, str]:
        for name, text in given.items():
            with located(name):
                parse_expression(text)
        return given

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if ENSEMBLE in self.models:
            raise UserError(
                f"models: the name {ENSEMBLE!r} is taken by the combination. Rename it."
            )
        for name, model in self.models.items():
            if (subset := model.features.subset) and subset not in self.subsets:
                raise UserError(
                    f"models.{name}: the subset {quote(subset)} is not among `subsets`."
                )
            for transform in model.features.without:
                if transform not in (*self.transforms, DERIVE):
                    raise UserError(f"models.{name}: {quote(transform)} is not among `transforms`.")
        return self

    @model_validator(mode="after")
    def _every_setting_applies(self) -> Self:
        for name, model in self.models.items():
            # One with every key is the record of a run, and must train as it did then.
            if model.model_fields_set == set(SubModel.model_fields):
                continue
            usual = SubModel.model_validate({"learner": model.learner})
            for key, needs in _idle_keys(model, self):
                if _value(model, key) != (default := _value(usual, key)):
                    raise UserError(
                        f"models.{name}.{key} cannot apply without {needs}. "
                        f"Remove it, or set it back to {json.dumps(default)}."
                    )
        return self

    @property
    def validation_request(self) -> ValidationRequest:
        given = self.validation.model_fields_set
        return ValidationRequest(
            **self.validation.model_dump(),
            fold_by_size="folds" not in given,
            fold_by_time=self.adapt and "folds" not in given,
            large_by_time=self.adapt and "large_rows" not in given,
        )

    @property
    def sized_subsets(self) -> dict[str, Subset]:
        """All but the rules, which stand for several."""
        return {name: own for name, own in self.subsets.items() if isinstance(own, Subset)}

    def only(self, names: tuple[str, ...]) -> "Recipe":
        for name in names:
            if name not in self.models:
                raise UserError(
                    f"--only: the recipe has no {quote(name)}. {suggestion(name, self.models)}"
                )
        kept = {name: m.changed(spare=False) for name, m in self.models.items() if name in names}
        return self.model_copy(update={"models": kept}) if names else self
