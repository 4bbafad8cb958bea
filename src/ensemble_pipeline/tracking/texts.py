"""Keys, values and names in the forms that MLflow takes, and without the secrets of URLs."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ensemble_pipeline.errors import redact

_MARKS = re.compile(r"[\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])")
_LONGEST_NAME = 200
_LONGEST_TAG = 5000  # Older servers take no more.


def flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Dotted keys, so that MLflow's comparison shows the one setting that changed."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        elif value not in (None, (), []):  # An unset option would only pad the comparison.
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            yield re.sub(r"[^\w. -]", "_", prefix + key)[:250], redact(text)[:6000]


def whole(tags: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """MLflow would cut a long value short, so it goes on in `key.2`, `key.3` and so on."""
    for key, value in tags.items():
        text = redact(value)
        yield key, text[:_LONGEST_TAG]
        for number, start in enumerate(range(_LONGEST_TAG, len(text), _LONGEST_TAG), 2):
            yield f"{key}.{number}", text[start : start + _LONGEST_TAG]


def as_name(text: str) -> str:
    return redact(text)[:_LONGEST_NAME]


def as_markdown(paragraphs: Iterable[str]) -> str:
    """For a run's description. An underscore within a word means nothing there."""
    each = (_MARKS.sub(r"\\\g<0>", html.escape(redact(text), quote=False)) for text in paragraphs)
    return "\n\n".join(each)[:_LONGEST_TAG]
