"""The keys of a recipe file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, ValidationError, field_validator, model_validator

from ensemble_pipeline.errors import UserError, quote, suggestion
from ensemble_pipeline.features.encoding import Encoding
from ensemble_pipeline.features.space import TRANSFORMS
from ensemble_pipeline.features.subsets import Generated, Subset
from ensemble_pipeline.learners import LEARNERS
from ensemble_pipeline.recipes.validation import Validation, ValidationRequest
from ensemble_pipeline.stored import Settings, stored_as
from ensemble_pipeline.structures.language import parse

ENSEMBLE = "ensemble"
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
    """M = (learner, features, structure). A `spare` one is trained only if a time limit has room."""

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
            lists = {
                k: [v]
                for k, v in features.items()
                if k in ("numbers", "categories", "without") and isinstance(v, str)
            }
            features = _checked(Encoding, {**learner.encoding, **features, **lists}, "features")
        settings = _checked(learner.settings, given.get("settings") or {}, "settings")
        return given | {"features": features, "settings": settings}

    @field_validator("structure")
    @classmethod
    def _parses(cls, text: str) -> str:
        return str(parse(text))

    def learner_settings(self) -> Settings:
        return LEARNERS[self.learner].settings(**self.settings)

    def changed(self, **changes: Any) -> "SubModel":
        """`features` and `settings` are updated key by key."""
        own = self.model_dump()
        nested = {key: own[key] | changes.get(key, {}) for key in ("features", "settings")}
        return SubModel(**own | changes | nested)


@stored_as("Roles")
class DefaultRoles(Settings):
    """Roles that apply where the table has such a column and the user names no other."""

    id: str | None = None
    group: str | None = None
    categorical: tuple[str, ...] = ()


@stored_as("Recipe")
class Recipe(Settings):
    """With `adapt`, the sub-models are first fitted to the table's size and to the time limit."""

    roles: DefaultRoles = DefaultRoles()
    validation: Validation = Validation()
    transforms: dict[str, dict[str, Any] | None] = Field({}, validate_default=True)
    subsets: dict[Name, Generated | Subset] = {}
    models: dict[Name, SubModel] = Field(min_length=1)
    combine: Literal["best", "stack", "average"] = "best"
    adapt: bool = False

    @field_validator("transforms")
    @classmethod
    def _with_the_usual_ones(cls, given: dict[str, Any]) -> dict[str, Any]:
        usual: dict[str, Any] = {"counts": {}, "differences": {}}
        return {
            name: None if settings is None else _checked(TRANSFORMS[name].settings, settings, name)
            for name, settings in (usual | given).items()
        }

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
                if transform not in self.transforms:
                    raise UserError(f"models.{name}: {quote(transform)} is not among `transforms`.")
        return self

    @property
    def validation_request(self) -> ValidationRequest:
        adapt_folds = self.adapt and "folds" not in self.validation.model_fields_set
        return ValidationRequest(**self.validation.model_dump(), adapt_folds=adapt_folds)

    def only(self, names: tuple[str, ...]) -> "Recipe":
        for name in names:
            if name not in self.models:
                raise UserError(
                    f"--only: the recipe has no {quote(name)}. {suggestion(name, self.models)}"
                )
        kept = {name: m.changed(spare=False) for name, m in self.models.items() if name in names}
        return self.model_copy(update={"models": kept}) if names else self
