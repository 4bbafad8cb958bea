"""Currencies, and the units that can be converted into each other. All are in lower case."""


def _sizes(names_by_size: dict[float, str]) -> dict[str, float]:
    return {name: size for size, names in names_by_size.items() for name in names.split()}


_DAY = 86_400
TIME = _sizes({
    1e-9: "ns", 1e-6: "us μs", 1e-3: "ms msec millisecond", 1: "s sec second", 60: "m min minute",
    3600: "h hr hour", _DAY: "d day", 7 * _DAY: "w wk week", 30.4375 * _DAY: "mo mon mth month",
    365.25 * _DAY: "y yr year",
})  # fmt: skip
_LENGTH = _sizes({
    1e-3: "mm", 1e-2: "cm", 1: "m metre meter", 1e3: "km", 0.0254: "in inch inches",
    0.3048: "ft foot feet", 0.9144: "yd yard", 1609.344: "mi mile",
})  # fmt: skip
_MASS = _sizes({
    1e-6: "μg mcg", 1e-3: "mg", 1: "g gram", 1e3: "kg kilo", 1e6: "t tonne", 28.349523125: "oz",
    453.59237: "lb",
})  # fmt: skip
_VOLUME = _sizes({1e-3: "ml", 1e-2: "cl", 1e-1: "dl", 1: "l litre liter"})
_DATA = _sizes({
    1: "b byte", 1e3: "kb", 1e6: "mb", 1e9: "gb", 1e12: "tb", 2**10: "kib", 2**20: "mib",
    2**30: "gib", 2**40: "tib",
})  # fmt: skip
_SPEED = _sizes({1: "km/h kmh kph", 3.6: "m/s", 1.609344: "mph"})
# The unit of a column that abbreviates large numbers, as in `1.2k`.
ONE = "1"
MULTIPLES = _sizes({
    1: ONE, 1e3: "k thousand", 1e5: "lakh", 1e6: "m mn million", 1e7: "crore", 1e9: "b bn billion",
})  # fmt: skip
# `m` and `b` are in several. A column takes the family that covers most of its cells.
FAMILIES = (MULTIPLES, TIME, _LENGTH, _MASS, _VOLUME, _DATA, _SPEED)
KNOWN = frozenset(name for family in FAMILIES for name in family)
# Credits and debits. Either ending alone may mean something else, so they are not among the known.
LEDGER = _sizes({1: "cr", -1: "dr"})

_SYMBOLS = {
    "$": "usd", "us$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr", "rs": "inr",
    "rs.": "inr", "₩": "krw", "₽": "rub", "₺": "try", "₫": "vnd", "₪": "ils", "₱": "php",
    "฿": "thb", "₦": "ngn", "₴": "uah", "r$": "brl", "a$": "aud", "c$": "cad", "zł": "pln",
    "kč": "czk", "kr": "kr", "rp": "idr",
}  # fmt: skip
_OTHER_CODES = "aed ars chf clp cny cop dkk egp hkd huf kes mxn myr nok nzd pkr sar sek sgd twd zar"
CURRENCIES = _SYMBOLS | {code: code for code in (*_SYMBOLS.values(), *_OTHER_CODES.split())}


def singular(unit: str) -> str:
    """`hrs.` is `hr` and `rooms` is `room`, while `ms` and `m/s` stay as they are."""
    unit = unit.removesuffix(".")
    return unit if unit in KNOWN or len(unit) < 3 else unit.removesuffix("s")


def ratio(unit: str, target: str) -> float | None:
    """How many of the target one unit makes, or None if they measure different things."""
    if unit == target:
        return 1
    for family in (*FAMILIES, LEDGER):
        if unit in family and target in family:
            return family[unit] / family[target]
    return None
