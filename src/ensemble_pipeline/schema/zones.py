"""Time zones, by offset, abbreviation or name."""

import re
import zoneinfo
from datetime import timedelta, timezone, tzinfo
from functools import cache

# An abbreviation that several regions use has its commonest meaning.
_HOURS = {
    "": 0, "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "mez": 1,
    "wat": 1, "cest": 2, "mesz": 2, "eet": 2, "sast": 2, "cat": 2, "eest": 3, "msk": 3, "eat": 3,
    "gst": 4, "pkt": 5, "ist": 5.5, "ict": 7, "wib": 7, "sgt": 8, "hkt": 8, "pht": 8, "awst": 8,
    "jst": 9, "kst": 9, "acst": 9.5, "aest": 10, "acdt": 10.5, "aedt": 11, "nzst": 12, "nzdt": 13,
    "ndt": -2.5, "nst": -3.5, "brt": -3, "art": -3, "adt": -3, "ast": -4, "edt": -4, "est": -5,
    "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "akdt": -8, "akst": -9,
    "hst": -10,
}  # fmt: skip
_SHORT_NAMES = {"et": "us/eastern", "ct": "us/central", "mt": "us/mountain", "pt": "us/pacific"}
_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])([01]?\d):?([0-5]\d)?(?: ?[a-z(\[].*)?")


@cache
def _names() -> dict[str, str]:
    return {name.casefold(): name for name in zoneinfo.available_timezones()}


def parse_zone(text: str) -> tzinfo | None:
    """The zone that tidied text names, which is UTC if it is empty. None if it names none."""
    text = text.strip("()[]")
    if text in _HOURS:
        return timezone(timedelta(hours=_HOURS[text]))
    if parts := _OFFSET.fullmatch(text):
        offset = timedelta(hours=int(parts[2]), minutes=int(parts[3] or 0))
        return timezone(-offset if parts[1] == "-" else offset)
    name = _names().get(_SHORT_NAMES.get(text, text))
    return zoneinfo.ZoneInfo(name) if name else None
