"""Which of the driver's `AWS_*` variables an executor takes over."""

import os
from collections.abc import Mapping
from functools import cache

_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# These name files, profiles and addresses, which mean nothing on another machine.
_OF_ONE_MACHINE = (
    "AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_", "AWS_CONTAINER_",
)  # fmt: skip
_SIGNS_OF_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)  # fmt: skip


def aws_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith("AWS_")}


_as_started = cache(aws_variables)


def _has_credentials(own: Mapping[str, str]) -> bool:
    file = os.path.expanduser(own.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"))
    return any(map(own.get, _SIGNS_OF_CREDENTIALS)) or os.access(file, os.R_OK)


def for_executor(own: Mapping[str, str], drivers: Mapping[str, str]) -> dict[str, str]:
    """An executor keeps its own credentials, whole. The driver's settings go before its others."""
    unwanted = _OF_ONE_MACHINE + (_KEYS if _has_credentials(own) else ())
    return {**own, **{k: value for k, value in drivers.items() if not k.startswith(unwanted)}}


def take_over(drivers: Mapping[str, str], *, embedded: bool) -> None:
    """An `embedded` worker has nothing of its own: it inherited what the driver had at the time."""
    wanted = drivers if embedded else for_executor(_as_started(), drivers)
    for name in aws_variables().keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted)
