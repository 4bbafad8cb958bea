"""The dataset in which users name their files."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from kedro.io import AbstractDataset, DatasetError

from ensemble_pipeline.errors import UserError, redact


class _Url(str):
    """A file's name, which a notebook shows without its secret."""

    def __repr__(self) -> str:
        return repr(redact(str(self)))


def _signed_in(url: str, credentials: Mapping[str, str]) -> str:
    scheme, mark, rest = url.partition("://")
    if not (credentials and mark):
        return url
    if set(credentials) not in ({"key", "secret"}, {"username", "password"}):
        raise UserError(
            "the credentials of a FilesDataset are `key` and `secret`, or `username` and `password`. "
            "Name a store's address and region in AWS_ENDPOINT_URL and AWS_REGION."
        )
    name = credentials.get("key", credentials.get("username"))
    secret = credentials.get("secret", credentials.get("password"))
    return f"{scheme}://{quote(str(name), safe='')}:{quote(str(secret), safe='')}@{rest}"


class FilesDataset(AbstractDataset[None, tuple[str, ...]]):
    """Files, folders, globs or URLs. Loading gives their names; Spark tasks read the rows."""

    def __init__(
        self,
        files: str | list[str] | None = None,
        credentials: Mapping[str, str] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        names = [files] if isinstance(files, str) else files or []
        self.files = tuple(_Url(_signed_in(name, credentials or {})) for name in names)
        self.metadata = metadata

    def load(self) -> tuple[str, ...]:
        return self.files

    def save(self, data: None) -> None:
        raise DatasetError("input files are never written")

    def _exists(self) -> bool:
        return True

    def _describe(self) -> dict[str, Any]:
        return {"files": [redact(file) for file in self.files]}
