"""Times of day and durations, as seconds."""

import re

from ensemble_pipeline.schema.units import TIME, singular

CLOCK = re.compile(
    r"(?P<minus>-)?(?:(?P<days>\d+) ?(?:days?|d),? ?\+?)?"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?z?"
)
_HOUR = re.compile(r"(1[0-2]|0?[1-9]) ?([ap]\.?m\.?)")
_PART = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)")
_PARTS = re.compile(rf"-?(?:{_PART.pattern}(?:,? (?:and )?)?){{2,7}}")
_MONTHS = re.compile(r"((?:y|yrs?|years?),? ?(?:and )?[\d.]+ ?|(?=m,? ?[\d.]+ ?[wd]))m(?![a-z])")
_ISO = re.compile(r"p((?:\d+[ymwd])*)(?:t((?:[\d.]*\d[hms])+))?")


def _clock_seconds(parts: re.Match[str], minutes_first: bool) -> float:
    first, second = int(parts["first"]), int(parts["second"])
    if parts["half"]:
        first = first % 12 + (12 if parts["half"] == "p" else 0)
    if parts["third"]:
        seconds = 3600.0 * first + 60 * second + int(parts["third"])
    elif (minutes_first or parts["fraction"]) and not parts["half"]:
        seconds = 60.0 * first + second
    else:
        seconds = 3600.0 * first + 60 * second
    if parts["fraction"]:
        seconds += float("0." + parts["fraction"][1:])
    sign = -1 if parts["minus"] else 1
    if parts["days"]:  # As Python and pandas write it, the sign belongs to the days alone.
        return sign * int(parts["days"]) * TIME["day"] + seconds
    return sign * seconds


def is_short_clock(text: str) -> bool:
    """Whether it is written as `17:45` is, which may be hours and minutes or minutes and seconds."""
    return bool(re.fullmatch(r"-?\d+:[0-5]\d", text))


def units_in(text: str) -> list[str]:
    """Those of a duration such as `1y 11m`."""
    return [singular(unit) for _, unit in _PART.findall(text)]


def _sum_of_parts(text: str) -> float | None:
    # Parts go from large to small, so `m` straight after years, or before days or weeks, is months.
    text = _MONTHS.sub(r"\1mo", text)
    parts = [(float(count), singular(unit)) for count, unit in _PART.findall(text)]
    if not parts or any(unit not in TIME for _, unit in parts):
        return None
    seconds = sum(count * TIME[unit] for count, unit in parts)
    return -seconds if text.startswith("-") else seconds


def parse_time(text: str, minutes_first: bool = False) -> float | None:
    """The seconds in tidied text such as `17:45`, `5 pm`, `1h 30m` or `pt90m`, or else None.

    With `minutes_first`, `17:45` is minutes and seconds, and otherwise hours and minutes.
    """
    if hour := _HOUR.fullmatch(text):
        text = f"{hour[1]}:00 {hour[2]}"
    if clock := CLOCK.fullmatch(text):
        return _clock_seconds(clock, minutes_first)
    if _PARTS.fullmatch(text):
        return _sum_of_parts(text)
    iso = _ISO.fullmatch(text)
    if iso is None:
        return None
    return _sum_of_parts(iso[1].replace("m", "mo") + (iso[2] or "").replace("m", "min"))
