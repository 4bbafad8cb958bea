"""The parameters of each setting of a sweep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ensemble_pipeline.errors import UserError, listing, located
from ensemble_pipeline.parameters import Invocation, Options, Parameters, parse_options, with_recipe
from ensemble_pipeline.recipes.varying import (
    VARIED_OPTIONS,
    as_written,
    combinations,
    values_by_key,
)


@dataclass(frozen=True)
class Setting:
    """One training of a sweep. `varied` has its own values, as they are shown."""

    varied: dict[str, str]
    parameters: Parameters

    def __str__(self) -> str:
        return _named(self.varied)


def _named(varied: Mapping[str, Any]) -> str:
    return "setting " + ", ".join(f"{key}={as_written(value)}" for key, value in varied.items())


def _setting(invocation: Invocation, changes: dict[str, Any], varied: dict[str, Any]) -> Setting:
    options = invocation.options
    for key, value in varied.items():
        if key in changes or (key in VARIED_OPTIONS and getattr(options, key)):
            raise UserError(f"{key} is both set and varied. Remove one of the two.")
        if key in VARIED_OPTIONS:
            options = parse_options(options.model_dump() | {key: value})
        elif key in Options.model_fields:
            raise UserError(f"of the options, only {listing(VARIED_OPTIONS)} can vary.")
        else:
            changes = changes | {key: value}
    parameters = with_recipe(options, changes, invocation.folder)
    shown = {key: as_written(value) for key, value in varied.items()}
    for name, model in parameters.recipe.models.items():
        if (key := f"models.{name}.structure") in shown:
            shown[key] = model.structure  # With the real columns of any segments.
    return Setting(shown, parameters)


def list_settings(invocation: Invocation, changes: dict[str, Any], vary: Any) -> list[Setting]:
    settings = []
    for varied in combinations(values_by_key(vary)):
        with located(_named(varied)):
            settings.append(_setting(invocation, changes, varied))
    return settings


def refuse_idle_keys(settings: Sequence[Setting], trained: Sequence[str]) -> None:
    """`trained` has a fingerprint of what each setting would train."""
    for key in settings[0].varied:
        alike = defaultdict(list)
        for setting, own in zip(settings, trained, strict=True):
            alike[str(setting.varied | {key: ""})].append(own)
        if len(alike) < len(settings) and all(len(set(own)) == 1 for own in alike.values()):
            raise UserError(
                f"--vary {key} changes nothing that is trained. Is its sub-model left out by "
                "--only, or a spare without a time limit?"
            )
