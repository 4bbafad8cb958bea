"""Learn how a column writes its dates: the order of day and month, and the century of `50`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.dates import SECONDS_IN_A_YEAR, DateRules, Day, dotted_month
from ensemble_pipeline.schema.forms import Forms, Run
from ensemble_pipeline.schema.names import words

# Tables look back much further than ahead. This bounds the middle of a column's years.
_YEARS_AHEAD = 15
# With no longer gap among a column's years, there is no telling where they start.
_TELLING_GAP = 3
_FEWEST_MONTHS = 3
_OF_BIRTH = {"born", "birth", "birthday", "birthdate", "dob"}
# Dates such as 9999-12-31 stand for "never", and say nothing about the column's years.
_USUAL_SHARE = (0.01, 0.99)


def _first_year(name: str, short: Sequence[int], full: Sequence[int]) -> int:
    """The start of a hundred years that hold the short years in one piece, with room on each side."""
    years, today = sorted(set(short)), date.today().year
    gaps = np.diff([*years, years[0] + 100])
    if gaps.max() <= _TELLING_GAP:
        return today - 99
    first, span = years[(gaps.argmax() + 1) % len(years)], 100 - int(gaps.max())
    if full:
        latest_first = int(np.median(full)) + 50 - span // 2
    elif _OF_BIRTH & set(words(name)):
        latest_first = today - span
    else:
        latest_first = today + _YEARS_AHEAD - span // 2
    first = latest_first - (latest_first - first) % 100
    return first - (99 - span) // 2


def _refuse_swapped_years(days: list[Day], example: str) -> None:
    """In `21-03-14`, a few neighbouring "days" beside "years" from 1 to 31 give the order away."""
    years, first_parts = {year for year, _, _ in days}, {day for _, _, day in days}
    if len(years) > 20 and min(years) >= 1 and max(years) <= 31 and len(first_parts) <= 15:
        raise UserError(
            f"the date {quote(example)} may start with the day or with the year. "
            "Say which with --dates dmy or --dates ymd."
        )


def learn_dates(name: str, forms: Forms, runs: Sequence[Run]) -> DateRules:
    orders = {spelling.asked_dates or spelling.dates for _, spelling in runs} - {None}
    order = orders.pop() if len(orders) == 1 else None
    readings = [set(written.readings) for _, written, _ in forms.written_dates]
    if {"ymd"} in readings and all("ymd" in own for own in readings):
        order = "ymd"
    rules = DateRules(order, zoned=forms.zoned)
    if any(written.dotted for _, written, _ in forms.written_dates):
        rules = replace(rules, order=order or "dmy", dotted_order=order or "dmy")
    short: list[Day] = []
    full: list[Day] = []
    for text, written, spelling in forms.written_dates:
        day = rules.day_of(text, written, spelling)
        (short if written.short_year else full).append(day)
    if not short:
        return rules
    text, written, spelling = forms.written_dates[0]
    if "ymd" in written.readings and order != "ymd" and not spelling.asked_dates:
        _refuse_swapped_years(short, text)
    first_year = _first_year(name, [day[0] for day in short], [day[0] for day in full])
    return replace(rules, first_year=first_year)


def are_dotted_months(values: Floats) -> bool:
    """Whether all these numbers were written as `02.2024` is. 1.2 beside 2.2 and 3.2 was not."""
    if not len(values) or not dotted_month(values[0]):
        return False
    distinct = np.unique(values).tolist()
    months = list(filter(None, map(dotted_month, distinct)))
    several = len({own.month for own in months}) >= _FEWEST_MONTHS
    return len(months) == len(distinct) and several and any(own.year % 10 for own in months)


def with_years(rules: DateRules, seconds: Floats) -> DateRules:
    """Add what only the dates themselves show, once they have been read."""
    if not len(seconds):
        return rules
    years = 1970 + np.quantile(seconds, _USUAL_SHARE, method="nearest") / SECONDS_IN_A_YEAR
    first, last = int(years[0]), int(years[1])
    last = min(
        last, max(int(1970 + np.median(seconds) / SECONDS_IN_A_YEAR), date.today().year) + 50
    )
    return replace(
        rules, years=(first, last), first_year=rules.first_year or (first + last) // 2 - 49
    )
