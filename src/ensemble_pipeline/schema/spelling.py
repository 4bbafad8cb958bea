"""How people write numbers, flags, dates and empty cells."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from dateutil import parser

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.stored import stored_as

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]

EMPTY_WORDS = frozenset({
    "", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "n.a.", "nan", "nat", "null",
    "none", "nil", "missing", "unknown", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!",
    "#num!", "#name?", "#null!",
})  # fmt: skip
FLAG_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_DECORATED = re.compile(r"(\()?([+-])?[$€£¥]? ?(-)?([\d.,' ]*\d(?:e[+-]?\d+)?) ?[$€£¥]?(%)?(-)?\)?")
_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_BY_MARK = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|\d\d?(,\d\d)+,\d{3})(\.\d+)?(e[+-]?\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?(e[+-]?\d+)?"),
}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?:(?:t|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-][\d:]+)?)?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:\d{{4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d\d?|{_DAY}[-/ ]?{_MONTH}[-/, ]*(?:\d\d){{1,2}}"
    rf"|{_MONTH} {_DAY},? \d{{4}}){_CLOCK}"
)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|(?<!\.)\d\d){_CLOCK}")


@stored_as("Spelling")
@dataclass(frozen=True)
class Spelling:
    """What is known about how one column of one file is written."""

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None

    def or_else(self, other: "Spelling") -> "Spelling":
        return Spelling(self.decimal or other.decimal, self.dates or other.dates)


def tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return text.strip().casefold()


def _marks(digits: str) -> list[str]:
    return [mark for mark, pattern in _BY_MARK.items() if pattern.fullmatch(digits)]


def parse_number(text: str, decimal: DecimalMark | None) -> float | None:
    """The value of tidied text: NaN for an empty cell, and None for what is no number."""
    if decimal != "," and _PLAIN.fullmatch(text):
        return float(text)
    if text in EMPTY_WORDS:
        return math.nan
    if not (parts := _DECORATED.fullmatch(text)):
        return float(text) if _PLAIN.fullmatch(text) else None
    bracket, sign, minus, digits, percent, trailing_minus = parts.groups()
    if not (marks := _marks(digits)):
        return None
    mark = marks[0]
    if _EITHER_MARK.fullmatch(digits):
        if decimal is None and "," in digits:
            raise UserError(
                f"{quote(text)} has either a decimal comma or a thousands separator. "
                "Say which with --decimal , or --decimal ."
            )
        mark = decimal or "."
    value = float(re.sub(rf"[^\de+\-{mark}]", "", digits).replace(",", "."))
    negative = bracket or sign == "-" or minus or trailing_minus
    return (-value if negative else value) / (100 if percent else 1)


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text) or _YEAR_LAST.fullmatch(text))


def date_order(text: str) -> DateOrder | None:
    """The order of day and month that this cell proves, if any."""
    if not (parts := _YEAR_LAST.fullmatch(text)):
        return None
    if int(parts[1]) > 12 or (parts[2] == "." and int(parts[3]) <= 12):
        return "dmy"
    return "mdy" if int(parts[3]) > 12 else None


def seconds_of(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def parse_date(text: str, order: DateOrder | None) -> float | None:
    """Seconds since 1970 in UTC: NaN for an empty cell, and None for what is no date."""
    if text in EMPTY_WORDS:
        return math.nan
    if not is_date(text):
        return None
    day_first = False
    if parts := _YEAR_LAST.fullmatch(text):
        proven = date_order(text)
        if proven and order and proven != order:
            raise UserError(
                f"{quote(text)} is in the order {proven}, while other dates are in the order "
                f"{order}. Write them all one way, or set --dates {proven}."
            )
        if not (proven or order) and int(parts[1]) != int(parts[3]):
            raise UserError(
                f"the date {quote(text)} may start with the day or with the month. "
                "Say which with --dates dmy or --dates mdy."
            )
        day_first = (proven or order) == "dmy"
    try:
        return seconds_of(parser.parse(text.upper(), dayfirst=day_first))
    except (ValueError, OverflowError):
        return None


def evidence(cells: Iterable[str]) -> Spelling:
    """What the cells of a column prove. Text that is neither number nor date proves nothing."""
    marks: set[str] = set()
    orders: set[DateOrder | None] = set()
    for text in map(tidy, cells):
        if is_date(text):
            orders.add(date_order(text))
        elif (parts := _DECORATED.fullmatch(text)) and (possible := _marks(parts[4])):
            marks.update(possible if len(possible) == 1 else ())
        elif text not in EMPTY_WORDS and not _PLAIN.fullmatch(text):
            return Spelling()
    orders.discard(None)
    decimal: DecimalMark | None = "," if marks == {","} else "." if marks == {"."} else None
    return Spelling(decimal, orders.pop() if len(orders) == 1 else None)
