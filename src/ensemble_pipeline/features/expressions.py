"""The language of `--derive`: text becomes a tree of data, and is never run."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, quote, suggestion
from ensemble_pipeline.stored import stored_as

_MOST_TOKENS = 200
_TOKEN = re.compile(
    r"""\s*(?:
    (?P<date>\d{4}[-/]\d\d?[-/]\d\d?\b|\d\d?[-/]\d\d?[-/]\d{4}\b)
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))
    |`(?P<column>[^`]+)`
    |(?P<text>'[^']*'|"[^"]*")
    |(?P<word>\w(?:[\w.]|\[\])*)
    |(?P<sign>\*\*|[<>=!]=|[-+*/^<>(),])
    )""",
    re.VERBOSE,
)
_COMPARING = 4
# How tightly each sign binds.
_BINDING = {"or": 1, "and": 2, "+": 5, "-": 5, "*": 6, "/": 6, "**": 8, "^": 8}
_BINDING |= dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARING)
_BEFORE = {"not": 3, "-": 7}


def _known(test: Callable[..., Any]) -> Callable[..., Floats]:
    """A test gives 1 or 0, and is empty where any of its operands is."""
    return lambda *values: np.where(np.isnan(sum(values)), np.nan, test(*values))


def _finite(function: Callable[..., Floats]) -> Callable[..., Floats]:
    """Empty where an operand is, and at a pole, such as a division by zero."""

    def apply(*values: Floats) -> Floats:
        result = function(*values)
        return np.where(np.isinf(result) | np.isnan(sum(values)), np.nan, result)

    return apply


def _fill(own: Floats, other: Floats) -> Floats:
    return np.where(np.isnan(own), other, own)


def _choose(test: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(np.isnan(test), np.nan, np.where(test, yes, no))


# By name: the number of operands, and what is done with them.
FUNCTIONS: dict[str, tuple[int, Callable[..., Floats]]] = {
    "abs": (1, np.abs),
    "log": (1, _finite(np.log)),
    "log1p": (1, _finite(np.log1p)),
    "sqrt": (1, np.sqrt),
    "exp": (1, np.exp),
    "floor": (1, np.floor),
    "round": (1, np.round),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "empty": (1, np.isnan),
    "fill": (2, _fill),
    "if": (3, _choose),
}
OPERATIONS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": _finite(np.divide),
    "**": _finite(np.power),
    "negate": np.negative,
    "<": _known(np.less),
    "<=": _known(np.less_equal),
    ">": _known(np.greater),
    ">=": _known(np.greater_equal),
    "==": _known(np.equal),
    "!=": _known(np.not_equal),
    "and": _known(np.logical_and),
    "or": _known(np.logical_or),
    "not": _known(np.logical_not),
    **{name: function for name, (_, function) in FUNCTIONS.items()},
}


@stored_as("Expression")
@dataclass(frozen=True)
class Expression:
    """One of the `OPERATIONS` on its `operands`, or else a leaf with a `value`.

    As parsed, a leaf is a `number`, a `text` or a `column`. `derived.py` has those that are saved.
    """

    operation: str
    operands: tuple["Expression", ...] = ()
    value: Any = None


def _tokens(text: str) -> list[tuple[str, str]]:
    tokens, at = [], 0
    while text[at:].strip():
        if not (found := _TOKEN.match(text, at)):
            raise UserError(
                f"{quote(text[at:].strip())} cannot be read. Compare with ==. A name with spaces "
                "or signs goes between backticks, and a value such as '50%' between quotes."
            )
        if found["date"]:
            raise UserError(f"{found['date']} would be arithmetic. Write a date between quotes.")
        kind, at = str(found.lastgroup), found.end()
        is_sign = kind == "word" and found[kind] in ("and", "or", "not")
        tokens.append(("sign" if is_sign else kind, found[kind]))
    if len(tokens) > _MOST_TOKENS:
        raise UserError(f"it has over {_MOST_TOKENS} parts. Derive it in several steps.")
    return tokens


class _Parser:
    def __init__(self, text: str) -> None:
        self._left = [("end", ""), *reversed(_tokens(text))]

    def _takes(self, sign: str) -> bool:
        if is_next := self._left[-1] == ("sign", sign):
            self._left.pop()
        return is_next

    def _lacking(self, wanted: str) -> UserError:
        kind, text = self._left[-1]
        place = "at its end" if kind == "end" else f"before {quote(text)}"
        hint = " Write a name that has spaces between backticks." if kind == "word" else ""
        return UserError(f"it lacks {wanted} {place}.{hint}")

    def _closed(self, expression: Expression) -> Expression:
        if not self._takes(")"):
            raise self._lacking("a closing bracket")
        return expression

    def _call(self, name: str) -> Expression:
        if name not in FUNCTIONS:
            raise UserError(f"there is no function {quote(name)}. {suggestion(name, FUNCTIONS)}")
        operands = [self.expression()]
        while self._takes(","):
            operands.append(self.expression())
        if len(operands) != (wanted := FUNCTIONS[name][0]):
            raise UserError(f"{name} takes {wanted} in its brackets, and has {len(operands)}.")
        return self._closed(Expression(name, tuple(operands)))

    def _operand(self) -> Expression:
        if self._takes("("):
            return self._closed(self.expression())
        for sign, binding in _BEFORE.items():
            if self._takes(sign):
                return Expression("negate" if sign == "-" else sign, (self.expression(binding),))
        if self._left[-1][0] in ("sign", "end"):
            raise self._lacking("a column or a number")
        kind, text = self._left.pop()
        if kind == "number":
            return Expression(kind, value=float(text))
        if kind == "text":
            return Expression(kind, value=text[1:-1])
        if kind == "word" and self._takes("("):
            return self._call(text.lower())
        return Expression("column", value=text)

    def expression(self, bound_by: int = 0) -> Expression:
        """As far as signs bind more tightly than `bound_by`."""
        left, last = self._operand(), 0
        while (token := self._left[-1])[0] == "sign" and _BINDING.get(token[1], 0) > bound_by:
            sign = self._left.pop()[1].replace("^", "**")
            if last == _BINDING[sign] == _COMPARING:
                raise UserError("it compares twice in a row. Write a < b and b < c.")
            last = _BINDING[sign]
            left = Expression(sign, (left, self.expression(last - 1 if sign == "**" else last)))
        return left

    def whole(self) -> Expression:
        expression = self.expression()
        if self._left[-1] == ("sign", ")"):
            raise UserError("it closes a bracket that is not open.")
        if len(self._left) > 1:
            raise self._lacking("a sign such as + or *")
        return expression


def parse_expression(text: str) -> Expression:
    return _Parser(text).whole()
