"""Numbers as people write them: with separators, signs, currencies and units."""

import math
import re
from dataclasses import dataclass

from ensemble_pipeline.schema.spelling import EMPTY_WORDS, DecimalMark
from ensemble_pipeline.schema.units import CURRENCIES, singular

_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII)
_CURRENCY = "|".join(map(re.escape, sorted(CURRENCIES, key=len, reverse=True)))
_LETTER = r"[^\W\d_]"
# `5 kEUR` and `5M$` end in a currency, while `9 years` and `3 hrs` do not.
_NOT_IN_A_WORD = rf"(?:(?<!{_LETTER})|(?<=[\d ][km])|(?!{_LETTER}))"
_AMOUNT = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[+-])?(?P<before>{_CURRENCY})? *+(?P<minus>-)?"
    r"(?P<digits>[\d.,' ]*\d(?:e[+-]?\d+)?) ?"
    rf"(?P<unit>(?:(?:/ ?)?{_LETTER}|°)(?:{_LETTER}|[/. ]){{0,14}}?[23]?)??"
    rf" ?(?:{_NOT_IN_A_WORD}(?P<after>{_CURRENCY}))?(?P<percent>%)?(?P<late_minus>-)?\)?"
)
# The habits of accounts, and their plain spellings: `$(5)` and `(5)%`, `$ -`, `5,-` and `5/-`.
_RESPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (rf"^({_CURRENCY})? *\(([^()]+)\)( ?(?:%|k|m|bn?)?(?: ?(?:{_CURRENCY}))?)$", r"(\1\2\3)"),
        (rf"^(?:({_CURRENCY}) *-|- *({_CURRENCY}))$", r"\1\g<2>0"),
        (r"(?<=\d)([.,])--?(?!\d)", r"\g<1>00"),
        (r"(?<=\d) ?/-$", ""),
    )
]
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_BY_MARK: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+|\d\d?(,\d\d)+,\d{3})(\.\d+)?(e[+-]?\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?(e[+-]?\d+)?"),
}
# For Arrow: cells that hold such digits, and cells that are plain numbers under either mark.
TWO_WAYS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
ONE_WAY = r"^-?(\d+|(0|\d{4,})\.\d+|\d+\.(\d\d?|\d{4,}))$"
_BARE_CURRENCIES = ("", "$", "€", "£", "¥")


@dataclass(frozen=True)
class Amount:
    """A number as written. `readings` has its value under each decimal mark that fits its digits.

    `doubtful` is the separator of digits such as `1.234`, which the two marks read differently.
    """

    readings: dict[DecimalMark, float]
    doubtful: str = ""
    currency: str = ""
    unit: str = ""
    percent: bool = False

    def value(self, decimal: DecimalMark) -> float:
        """Digits that fit only the other mark are read by that one."""
        return self.readings.get(decimal, next(iter(self.readings.values())))

    @property
    def proven_mark(self) -> DecimalMark | None:
        return next(iter(self.readings)) if len(self.readings) == 1 else None


def parse_amount(text: str) -> Amount | None:
    """Take tidied text apart. Gives None for what is no number."""
    text = text.replace("\N{EN DASH}", "-")
    if "(" in text or "-" in text:
        for pattern, plain in _RESPELLINGS:
            text = pattern.sub(plain, text)
    parts = _AMOUNT.fullmatch(text)
    if parts is None:
        return Amount(dict.fromkeys(_BY_MARK, float(text))) if _PLAIN.fullmatch(text) else None
    digits = parts["digits"]
    negative = parts["bracket"] or parts["sign"] == "-" or parts["minus"] or parts["late_minus"]
    divisor = (-1 if negative else 1) * (100 if parts["percent"] else 1)
    readings = {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", digits).replace(",", ".")) / divisor
        for mark, pattern in _BY_MARK.items()
        if pattern.fullmatch(digits)
    }
    if not readings:
        return None
    two_ways = _DOUBTFUL.fullmatch(digits)
    return Amount(
        readings,
        doubtful=two_ways[1] if two_ways else "",
        currency=parts["before"] or parts["after"] or "",
        unit=singular(parts["unit"] or ""),
        percent=bool(parts["percent"]),
    )


def parse_number(text: str) -> float | None:
    """The value of tidied text that has no column to say how it is written, such as a label.

    Gives NaN for an empty cell, and None for what is no number or has a unit.
    """
    if _PLAIN.fullmatch(text):
        return float(text)
    if text in EMPTY_WORDS:
        return math.nan
    amount = parse_amount(text)
    if amount is None or amount.unit or amount.currency not in _BARE_CURRENCIES:
        return None
    return amount.value(".")
