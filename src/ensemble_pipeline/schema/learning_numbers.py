"""Learn from a column's forms what its numbers count: their unit, and how its clocks are written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ensemble_pipeline.schema import units
from ensemble_pipeline.schema.cells import as_floats
from ensemble_pipeline.schema.forms import Count, Forms
from ensemble_pipeline.schema.numbers import NumberRules
from ensemble_pipeline.schema.times import CLOCK, is_short_clock, units_in

# An ending that is no known unit is one only if it is nearly the only ending. `12a`, `7c` are codes.
_SOLE_UNIT = 0.9
_LAST_HOUR = 24
# Bare numbers this many times those before an `m` are not in metres or minutes.
_FAR_LARGER = 100


def _minutes_first(written: Sequence[str]) -> bool:
    """Beside `1:02:10`, `59:30` is minutes. Beside `06:41:39` and `22:10:05`, `17:45` is hours."""
    clocks = list(filter(None, map(CLOCK.fullmatch, written)))
    hours = [int(clock["first"]) for clock in clocks if clock["third"]]
    others = [int(clock["first"]) for clock in clocks if not clock["third"]]
    if not hours or not others:
        return any(clock["fraction"] and not clock["third"] for clock in clocks)
    return max(others) > min(_LAST_HOUR, 3 * (max(hours) + 1))


def _time_rules(forms: Forms, endings: Counter[str]) -> NumberRules:
    written = forms.written_times
    named = {*endings, *(unit for text in written for unit in units_in(text))} - {"m"}
    sizes = [units.TIME[unit] for unit in named if unit in units.TIME]
    only_short = not endings and len(written) == forms.times.distinct
    only_short = only_short and all(map(is_short_clock, written))
    return NumberRules(
        unit="s",
        needs_unit=True,
        minutes_first=_minutes_first(written),
        m_is_months=units.TIME["y"] in sizes and min(sizes) >= units.TIME["d"],
        short_clocks=only_short and any(int(text.split(":")[0]) > _LAST_HOUR for text in written),
    )


def _abbreviates(forms: Forms, endings: Counter[str]) -> bool:
    """Whether `m` and `b` are millions and billions, and not metres, minutes or part of a code."""
    count = endings["m"] + endings["b"]
    if count < _SOLE_UNIT * endings.total():
        return False
    if 2 * forms.capital_endings > count:
        return True
    short = [amount.value(".") for amount, _ in forms.amounts if amount.unit]
    others = [max(amount.readings.values()) for amount, _ in forms.amounts if not amount.unit]
    bare = np.concatenate([others, *(as_floats(cells.unique()) for cells in forms.plain_cells)])
    return bool(len(bare) and np.median(np.abs(bare)) > _FAR_LARGER * np.median(np.abs(short)))


def _unit_rules(forms: Forms, endings: Counter[str], bare: int) -> NumberRules:
    covered = [sum(endings[unit] for unit in family) for family in units.FAMILIES]
    if forms.times.cells:
        covered[units.FAMILIES.index(units.TIME)] += forms.times.cells
    family = units.FAMILIES[covered.index(max(covered))]
    in_family = Counter({unit: count for unit, count in endings.items() if unit in family})
    several = len({family[unit] for unit in in_family}) > 1
    if family is units.TIME and (forms.times.cells or several):
        return _time_rules(forms, endings)
    if not endings:
        percents = sum(count for amount, count in forms.amounts if amount.percent)
        return NumberRules(percent=2 * percents > bare)
    if endings.keys() == units.LEDGER.keys():
        return NumberRules(unit="cr")
    commonest, count = endings.most_common(1)[0]
    if commonest not in units.KNOWN and count >= max(_SOLE_UNIT * endings.total(), bare):
        return NumberRules(unit=commonest)
    if not in_family:
        return NumberRules()
    has_currency = any(amount.currency for amount, _ in forms.amounts)
    plainly = several or has_currency or set(in_family) - {"m", "b"}
    if family is units.MULTIPLES and (plainly or _abbreviates(forms, endings)):
        return NumberRules(unit=units.ONE)
    return NumberRules(unit=in_family.most_common(1)[0][0])


def learn_numbers(forms: Forms) -> tuple[NumberRules, Count]:
    """The rules that read most of the cells as numbers, and how many cells those are."""
    endings, currencies = Counter[str](), set()
    for amount, count in forms.amounts:
        endings[amount.unit] += count
        if amount.currency:
            currencies.add(units.CURRENCIES[amount.currency])
    bare = endings.pop("", 0) + forms.plain_numbers.cells
    rules = _unit_rules(forms, endings, bare)
    if rules.needs_unit:
        if bare <= forms.times.cells + endings.total():
            return rules, _read_by(rules, forms)
        rules, endings = NumberRules(), Counter()  # A few times among plain numbers are words.
    foreign = [
        unit for unit in endings if unit in units.KNOWN and not units.ratio(unit, rules.unit)
    ]
    # `12` and `12a` differ, while `12` among `12 kg` merely lacks its unit.
    code_like = bool(bare and rules.unit and rules.unit not in units.KNOWN)
    rules = replace(
        rules,
        currency=min(currencies) if len(currencies) == 1 else "",
        mixed_units=len(currencies) > 1 or bool(foreign) or code_like,
    )
    return rules, _read_by(rules, forms)


def _read_by(rules: NumberRules, forms: Forms) -> Count:
    read = replace(forms.times if rules.needs_unit else forms.plain_numbers)
    for amount, count in forms.amounts:
        if rules.scale(amount) is not None:
            read.add(count)
    return read
