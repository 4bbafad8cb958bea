"""An alias in MLflow's registry. A move is one call, made only once its version is whole."""

import re
import time
from dataclasses import dataclass
from typing import Any

from ensemble_pipeline.errors import UserError, quote, redact
from ensemble_pipeline.tracking.models import GivenModel, open_model
from ensemble_pipeline.tracking.tracker import FINGERPRINT, Tracker

_NAME_AND_ALIAS = re.compile(r"(?:models:/)?([^/:@]+)@(?!(?i:latest|v[0-9]+)$)([A-Za-z0-9_-]+)")
_LONGEST_DESCRIPTION = 5000
_LONGEST_TRAIL = 500


def parse_alias(text: str | None) -> tuple[str, str]:
    if not (found := _NAME_AND_ALIAS.fullmatch(text or "")):
        raise UserError(
            f"{quote(text or '')} is not NAME@ALIAS, as in clicks@champion. An alias has letters, "
            "digits, - and _, and MLflow keeps `latest` and `v1` for itself."
        )
    return found[1], found[2]


@dataclass(frozen=True)
class Alias:
    """An `alias` of the registered model `name`. The tracker's run records what is done to it."""

    tracker: Tracker
    name: str
    alias: str

    def __str__(self) -> str:
        return f"{self.name}@{self.alias}"

    @property
    def _trail_tag(self) -> str:
        return f"{self.alias}.trail"

    def _registered(self) -> Any:
        from mlflow.exceptions import MlflowException

        try:
            return self.tracker.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
        return None

    def current(self) -> str | None:
        """The version that it is on."""
        registered = self._registered()
        version = registered.aliases.get(self.alias) if registered else None
        return None if version is None else str(version)

    def _tag(self, version: str, key: str) -> str | None:
        return self.tracker.client.get_model_version(self.name, version).tags.get(key)

    def _trail(self, current: str | None) -> list[str]:
        """The versions that promotions have led it through, up to the current one.

        The record is written apart from the move, so after a crash it may go one further.
        """
        if current is None:
            return []
        recorded = self._registered().tags.get(self._trail_tag, "").split()
        while current in recorded and recorded[-1] != current:
            recorded.pop()
        return recorded if current in recorded else [*recorded, current]

    def _record(self, trail: list[str]) -> None:
        text = " ".join(trail[-_LONGEST_TRAIL:])
        self.tracker.client.set_registered_model_tag(self.name, self._trail_tag, text)

    def before(self, current: str) -> str | None:
        """The version that it was on before the last promotion that still stands."""
        trail = self._trail(current)
        return trail[-2] if len(trail) > 1 else None

    def open(self, version: str) -> GivenModel:
        return open_model(f"models:/{self.name}/{version}", self.tracker.folder)

    def version_of(self, given: GivenModel) -> str | None:
        """The version that this model is already: that of the alias, or the one that its URI names."""
        if (current := self.current()) and self._tag(current, FINGERPRINT) == given.fingerprint:
            return current
        named = re.fullmatch(rf"models:/{re.escape(self.name)}(?:/([0-9]+)|@(.+))", given.name)
        if not named:
            return None
        return named[1] or Alias(self.tracker, self.name, named[2]).current()

    def register(self, given: GivenModel) -> str:
        """A new version with a copy of its own, which outlasts the folder and the training run."""
        tracker, client, folder = self.tracker, self.tracker.client, given.file.parents[1]
        if not (folder / "MLmodel").is_file():
            raise UserError(f"{given.name} is only a model's data. Name the whole output folder.")
        tracker.attach("model", folder)
        if self._registered() is None:
            client.create_registered_model(self.name)
        tags = {FINGERPRINT: given.fingerprint}
        if run_id := tracker.run_that_made(given.fingerprint):
            tags["model.run_id"] = run_id
        source = f"{client.get_run(tracker.run_id).info.artifact_uri}/model"
        version = str(client.create_model_version(self.name, source, tracker.run_id, tags).version)
        if self.open(version).fingerprint != given.fingerprint:
            raise UserError(f"{given.name} changed as it was copied, so {self} has not moved.")
        return version

    def move(self, old: str | None, new: str, reason: str, *, back: bool = False) -> None:
        """A move `back` shortens the trail, so that rollbacks go ever further."""
        client, reason = self.tracker.client, redact(reason)[:1000]
        if self.current() != old:
            raise UserError(f"{self} was moved by another command meanwhile. Run this one again.")
        self.tracker.log({}, {}, {"reason": reason, "from_version": old or "", "to_version": new})
        trail = self._trail(old)
        if not back:
            self._record([*trail, new])
        client.set_model_version_tag(self.name, new, f"{self.alias}.reason", reason)
        client.set_registered_model_alias(self.name, self.alias, new)
        if back:
            self._record(trail[:-1])
        now = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())
        earlier = client.get_model_version(self.name, new).description or ""
        if len(text := f"{earlier}\n\n{now}, {self.alias}: {reason}") < _LONGEST_DESCRIPTION:
            client.update_model_version(self.name, new, text.strip())
