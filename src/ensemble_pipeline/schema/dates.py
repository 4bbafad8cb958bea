"""Dates as people write them, and how a model reads a column of them."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.spelling import DateOrder, Spelling
from ensemble_pipeline.schema.zones import parse_zone
from ensemble_pipeline.stored import stored_as

Day = tuple[int, int, int]

_MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_MONTHS = {
    spelt: number
    for number, name in enumerate(_MONTH_NAMES, 1)
    for spelt in (name, name[:3], "sept" if number == 9 else name)
} | {
    "januar": 1, "februar": 2, "märz": 3, "mär": 3, "mrz": 3, "mai": 5, "juni": 6, "juli": 7,
    "oktober": 10, "okt": 10, "dezember": 12, "dez": 12,
}  # fmt: skip
_NAME = rf"(?P<month>{'|'.join(sorted(_MONTHS, key=len, reverse=True))})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NEAR_YEAR = r"(?P<year>(?:18|19|20|21)\d\d)"
_TIME = (
    r"(?P<hour>\d\d?)(?P<colon>:|\.(?=\d\d\.\d\d))(?P<minute>\d\d)"
    r"(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[-+a-z(\[].*?)?"
)
_THEN_TIME = rf"(?:(?:t|:|_|,? +|,? at ){_TIME})?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_SHAPES = [
    re.compile(_WEEKDAY + shape)
    for shape in (
        rf"(?P<year>\d{{4}})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?{_THEN_TIME}",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark){_YEAR}{_THEN_TIME}",
        rf"(?P<year>\d{{4}})[-/. ]{_NAME}[-/. ]?(?P<day>\d\d?){_THEN_TIME}",
        rf"{_DAY}[-/ ]?{_NAME}[-/, ]*{_YEAR}{_THEN_TIME}",
        rf"{_NAME} +{_DAY} {_TIME} (?P<year>\d{{4}})",
        rf"{_NAME}[-/ ]+{_DAY}[-/, ]+{_YEAR}{_THEN_TIME}",
        rf"{_NEAR_YEAR}(?P<month>\d\d)(?P<day>\d\d)[t ](?P<hour>\d\d):?(?P<minute>\d\d)"
        r":?(?P<second>\d\d)?(?P<zone>z|[+-][\d:]+)?",
        rf"{_NAME}[-/,' ]*{_YEAR}",
        rf"{_NEAR_YEAR}[-/ ]?{_NAME}",
        rf"{_NEAR_YEAR}[-/m年](?P<month>\d\d?)月?",
        rf"(?P<month>\d\d?)[-/]{_NEAR_YEAR}",
        rf"{_NEAR_YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]?{_NEAR_YEAR}",
    )
]
_LAST_DAY = 31
_LEAP_CENTURY = 2000
_EXCEL_DAY_OF_1970 = 25_569
# How far from the years of training a number may lie, and still be taken for one of Excel's days.
_NEARBY_YEARS = 10
SECONDS_IN_A_YEAR = 365.2425 * 86_400


def seconds_of(moment: datetime) -> float:
    """Since 1970. A time without a zone is in UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


@dataclass(frozen=True)
class WrittenDate:
    """A date taken apart. `readings` has the year, month and day in each order that makes a date.

    A date whose order is plain to see has one reading, under None. A year may have two digits.
    """

    readings: dict[DateOrder | None, Day]
    short_year: bool
    dotted: bool
    clock: tuple[int, int, int, int]
    zone: tzinfo
    has_zone: bool


def _is_a_day(year: int, month: int, day: int) -> bool:
    try:
        date(year, month, day)
    except ValueError:
        return False
    return True


def _readings(parts: dict[str, str]) -> dict[DateOrder | None, Day]:
    year = int(parts["year"])
    if "first" in parts:
        first, middle = int(parts["first"]), int(parts["middle"])
        readings: dict[DateOrder | None, Day]
        readings = {"dmy": (year, middle, first), "mdy": (year, first, middle)}
        if len(parts["first"]) == len(parts["year"]) == 2:
            readings["ymd"] = (first, middle, year)
        return readings
    if "quarter" in parts:
        return {None: (year, 3 * int(parts["quarter"]) - 2, 1)}
    month = _MONTHS.get(parts["month"]) or int(parts["month"])
    day = int(parts.get("day", 1))
    return {None: (day, month, year) if day > _LAST_DAY else (year, month, day)}


def _clock(parts: dict[str, str]) -> tuple[int, int, int, int] | None:
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in parts and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    if hour > 23 or minute > 59 or second > 59:
        return None
    return hour, minute, second, int(parts.get("fraction", "")[:6].ljust(6, "0"))


def parse_date(text: str) -> WrittenDate | None:
    """Take tidied text apart. Gives None for what is no date."""
    match = next(filter(None, (shape.fullmatch(text) for shape in _SHAPES)), None)
    if match is None:
        return None
    parts = {name: part for name, part in match.groupdict().items() if part}
    short_year = len(parts["year"]) == 2
    readings = {
        order: (year, month, day)
        for order, (year, month, day) in _readings(parts).items()
        if _is_a_day(year + _LEAP_CENTURY if short_year else year, month, day)
    }
    clock, zone = _clock(parts), parse_zone(parts.get("zone", ""))
    if not readings or clock is None or zone is None:
        return None
    return WrittenDate(readings, short_year, parts.get("mark") == ".", clock, zone, "zone" in parts)


def dotted_month(number: float) -> datetime | None:
    """The month that 2.2024 would be."""
    month, year = divmod(round(number * 10_000), 10_000) if 1 < number < 13 else (0, 0)
    if 1900 <= year < 2100 and abs(month + year / 10_000 - number) < 1e-6:
        return datetime(year, month, 1, tzinfo=UTC)
    return None


@stored_as("DateRules")
@dataclass(frozen=True)
class DateRules:
    """What training decided about a column of dates.

    order, dotted_order: of `01/02/24` and of `01.02.24`, where the rows being read prove none.
    first_year: a year of two digits lies in the hundred years from this one. Without it, that is
        within fifty years of today.
    years: the first and last of training. Without them, no number is taken for a date.
    zoned: the training dates named their zone, so they are instants and not readings of a clock.
    dotted_months: `02.2024` is a month, also where it has become the number 2.2024.
    """

    order: DateOrder | None = None
    dotted_order: DateOrder = "dmy"
    first_year: int | None = None
    years: tuple[int, int] | None = None
    zoned: bool = False
    dotted_months: bool = False

    def _order(self, written: WrittenDate, spelling: Spelling) -> DateOrder | None:
        trained = self.dotted_order if written.dotted else self.order
        # Cells such as `21-03-14` seem to prove that the day comes first.
        known = spelling.asked_dates or ("ymd" if trained == "ymd" else spelling.dates or trained)
        return spelling.dates if known == "ymd" and not written.short_year else known

    def day_of(self, text: str, written: WrittenDate, spelling: Spelling) -> Day:
        """The year as it is written, the month and the day."""
        if None in written.readings:
            return written.readings[None]
        order = self._order(written, spelling)
        if order in written.readings:
            return written.readings[order]
        possible = {own: day for own, day in written.readings.items() if own != "ymd"}
        if not possible:
            return written.readings["ymd"]
        if order and (spelling.asked_dates or spelling.dates or not written.dotted):
            proven = next(iter(possible))
            raise UserError(
                f"{quote(text)} is in the order {proven}, while other dates are in the order "
                f"{order}. Write them all one way, or set --dates {proven}."
            )
        if len(set(possible.values())) > 1:
            raise UserError(
                f"the date {quote(text)} may start with the day or with the month. "
                "Say which with --dates dmy or --dates mdy."
            )
        return next(iter(possible.values()))

    def read(self, text: str, spelling: Spelling) -> float | None:
        """The seconds since 1970 in tidied text, or None if it holds no date."""
        written = parse_date(text)
        if written is None:
            return None
        year, month, day = self.day_of(text, written, spelling)
        if written.short_year:
            first = self.first_year or date.today().year - 50
            year = first + (year - first) % 100
        if not _is_a_day(year, month, day):
            return None
        return datetime(year, month, day, *written.clock, tzinfo=written.zone).timestamp()

    def read_number(self, number: float) -> float | None:
        """The seconds since 1970 of a dotted month, or of Excel's day if it is near training's."""
        if self.dotted_months and (month := dotted_month(number)):
            return seconds_of(month)
        seconds = (number - _EXCEL_DAY_OF_1970) * 86_400
        year = 1970 + seconds / SECONDS_IN_A_YEAR
        if self.years and self.years[0] - _NEARBY_YEARS <= year <= self.years[1] + _NEARBY_YEARS:
            return float(round(seconds))
        return None
