"""How a model reads the text in a column of numbers."""

import math
from dataclasses import dataclass

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema import units
from ensemble_pipeline.schema.amounts import Amount, parse_amount
from ensemble_pipeline.schema.spelling import DecimalMark, Spelling
from ensemble_pipeline.schema.times import is_short_clock, parse_time
from ensemble_pipeline.stored import stored_as

# A reading this many times the largest number in training is not believed.
_BEYOND_TRAINING = 10
# Among percentages, a bare number above 1 and this many times the largest has likely lost its sign.
_BEYOND_PERCENTAGES = 2


def ambiguous_number(text: str) -> UserError:
    return UserError(
        f"{quote(text)} has either a decimal mark or a thousands separator. "
        "Say which with --decimal , or --decimal . or give it as a number in place of text."
    )


@stored_as("NumberRules")
@dataclass(frozen=True)
class NumberRules:
    """What training decided about a column of numbers, or of times.

    decimal: the mark of the training rows. Without one, the rows being read decide.
    largest, has_thousandths: tell which reading of `1.234` can be believed.
    currency, unit: what the numbers count. Other units are converted where that is possible.
    mixed_units: training held units that cannot be converted, so a category tells them apart.
    needs_unit: a bare number means nothing here, as among `1d` and `2h`.
    minutes_first: `17:45` is minutes and seconds.
    short_clocks: training held only durations such as `58:00`, whose scale is unknown.
    m_is_months: as in `6m` beside `2y`.
    percent: most cells of training had a percent sign.
    duration_unit: what a typed duration is counted in, if not in `unit`.
    """

    decimal: DecimalMark | None = None
    largest: float = 0
    has_thousandths: bool = False
    currency: str = ""
    unit: str = ""
    mixed_units: bool = False
    needs_unit: bool = False
    minutes_first: bool = False
    short_clocks: bool = False
    m_is_months: bool = False
    percent: bool = False
    duration_unit: str = ""

    @property
    def per_second(self) -> float | None:
        """What one second of a typed duration counts as."""
        return units.ratio("s", self.duration_unit or self.unit)

    @property
    def largest_bare(self) -> float:
        """The limit for a number without a percent sign. It is known once training has ended."""
        if self.percent and self.largest:
            return max(1, _BEYOND_PERCENTAGES * self.largest)
        return math.inf

    def check_bare(self, number: float) -> None:
        if self.largest_bare < abs(number) < math.inf:
            raise UserError(
                f"{number:g} would be {100 * number:g}%, and training held percentages up to "
                f"{100 * self.largest:g}%. Write it as {number:g}% or as {number / 100:g}."
            )

    def takes_points(self, spelling: Spelling) -> bool:
        """Whether `1.234` surely has a decimal point, so that Arrow can read the cells."""
        if spelling.asked_decimal:
            return spelling.asked_decimal == "."
        if self.decimal is None:
            return spelling.decimal != ","
        return self.decimal == spelling.decimal == "."

    def _believable_marks(self, amount: Amount, scale: float) -> list[DecimalMark]:
        marks = []
        for mark, value in amount.readings.items():
            if mark == amount.doubtful:
                fits = self.has_thousandths
            else:
                fits = abs(value * scale) <= _BEYOND_TRAINING * self.largest
            if fits:
                marks.append(mark)
        return marks or list(amount.readings)

    def _mark(self, amount: Amount, scale: float, spelling: Spelling) -> DecimalMark | None:
        """The decimal mark for doubtful digits, or None if it cannot be known.

        The rows around a cell may settle what the model leaves open. They never overrule it, or
        the row would score one way alone and another way in a batch.
        """
        if spelling.asked_decimal:
            return spelling.asked_decimal
        if self.decimal is None:
            return spelling.likeliest_decimal or ("." if amount.doubtful == "." else None)
        believable = self._believable_marks(amount, scale)
        as_in_training = self.decimal in believable and amount.doubtful == self.decimal
        if as_in_training or believable == [self.decimal]:
            return self.decimal if spelling.decimal in (None, self.decimal) else None
        if spelling.decimal:
            return spelling.decimal
        return spelling.usual_decimal if spelling.usual_decimal in believable else None

    def scale(self, amount: Amount) -> float | None:
        """What turns an amount into the column's unit, or None if it has no place here."""
        currency = units.CURRENCIES.get(amount.currency)
        if currency and self.currency and currency != self.currency:
            return None
        if not amount.unit:
            return None if self.needs_unit and amount.value(".") else 1
        unit = "mo" if self.m_is_months and amount.unit == "m" else amount.unit
        ratio = units.ratio(unit, self.unit)
        if ratio is None and self.mixed_units and amount.unit in units.KNOWN:
            return 1
        return ratio

    def unit_apart(self, amount: Amount) -> str:
        """The currency and the unit of an amount, as far as its number does not express them."""
        converted = amount.unit and units.ratio(amount.unit, self.unit) is not None
        unit = self.unit if converted else amount.unit
        return f"{units.CURRENCIES.get(amount.currency, '')} {unit}".strip()

    def read(self, text: str, spelling: Spelling) -> tuple[float, str | None] | None:
        """The number in tidied text and, where units are mixed, its unit. None if it holds none."""
        amount = parse_amount(text)
        is_zero = amount is not None and not amount.value(".")
        if self.short_clocks and not (is_short_clock(text) or is_zero):
            return None
        scale = self.scale(amount) if amount else None
        if amount is None or scale is None:
            seconds, per_second = parse_time(text, self.minutes_first), units.ratio("s", self.unit)
            return None if seconds is None or per_second is None else (seconds * per_second, None)
        mark = self._mark(amount, scale, spelling) if amount.doubtful else "."
        if mark is None:
            raise ambiguous_number(text)
        if not amount.percent:
            self.check_bare(amount.value(mark))
        return amount.value(mark) * scale, self.unit_apart(amount) if self.mixed_units else None
