"""The user and secret inside a URL, which people paste in without percent-encoding them."""

import re
from urllib.parse import quote, unquote

# What may follow the `@` that ends a secret: a bucket, or a host and its port.
_HOST = re.compile(r"@(?=(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d+)?(?:[/?#]|$))")
_USER_AND_COLON = re.compile(r"[^/:]*:")
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\da-fA-F:]+\]):\d+(?:[/?#]|$)")
_STANDARD_USER_INFO = re.compile(r"([^/?#]*)@(.*)")


def readings(url: str) -> list[tuple[str, str]]:
    """Each way to cut what follows `://` into `user:secret` and the rest; the longest secret first.

    There are several only if the secret or the path holds an `@` and then what could be a host.
    """
    scheme, _, rest = url.partition("://")
    has_port = not scheme.startswith("s3") and _HOST_AND_PORT.match(rest)
    if (user := _USER_AND_COLON.match(rest)) and not has_port:
        ends = [at.start() for at in _HOST.finditer(rest, user.end())]
        if ends:
            return [(rest[:end], rest[end + 1 :]) for end in reversed(ends)]
    if standard := _STANDARD_USER_INFO.fullmatch(rest):
        return [(standard[1], standard[2])]
    return [("", rest)]


def _joined(scheme: str, user_info: str, rest: str) -> str:
    if not user_info:
        return f"{scheme}://{rest}"
    return f"{scheme}://{quote(unquote(user_info), safe=':')}@{rest}"


def file_address(url: str) -> str:
    """A file's URL as libraries can parse it. Of several readings, the standard's is taken."""
    return _joined(url.partition("://")[0], *readings(url)[-1])


def server_address(url: str) -> str:
    """A web server's URL as libraries can parse it. It names no file, so its last `@` ends the secret."""
    scheme, _, rest = url.partition("://")
    if scheme not in ("http", "https"):
        return url
    user_info, _, rest = rest.rpartition("@")
    return _joined(scheme, user_info, rest)
