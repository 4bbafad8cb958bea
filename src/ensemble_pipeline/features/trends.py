"""Prove which way an expression moves as one number rises, whatever all the others are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ensemble_pipeline.features.expressions import Expression

# 1 never falls, -1 never rises, 0 does not depend on the number, and None may do anything.
Trend = int | None


@dataclass(frozen=True)
class Shape:
    """What is proved of an expression: its `trend`, any `sign` that it keeps, and if it is never 0.

    With a trend, the number cannot make it empty either.
    """

    trend: Trend = 0
    sign: int | None = None
    nonzero: bool = False


def times(trend: Trend, sign: int | None) -> Trend:
    if trend == 0:
        return 0
    return None if trend is None or sign is None else trend * sign


def together(first: Trend, second: Trend) -> Trend:
    if 0 in (first, second):
        return second if first == 0 else first
    return first if first == second else None


def _negated(shape: Shape) -> Shape:
    return Shape(times(shape.trend, -1), times(shape.sign, -1), shape.nonzero)


def _sum(a: Shape, b: Shape) -> Shape:
    sign = a.sign if a.sign == b.sign else None
    return Shape(together(a.trend, b.trend), sign, sign is not None and (a.nonzero or b.nonzero))


def _product(a: Shape, b: Shape) -> Shape:
    trend = together(times(a.trend, b.sign), times(b.trend, a.sign))
    return Shape(trend, times(a.sign, b.sign), a.nonzero and b.nonzero)


def _larger(a: Shape, b: Shape) -> Shape:
    floors = [own for own in (a, b) if own.sign == 1]
    nonzero = any(own.nonzero for own in floors)
    return Shape(together(a.trend, b.trend), 1 if floors else None, nonzero)


def _if_defined(shape: Shape, defined: bool) -> Trend:
    return shape.trend if defined else times(shape.trend, None)


def _of_operation(operation: str, operands: list[Shape]) -> Shape:
    match operation, operands:
        case "negate", [a]:
            return _negated(a)
        case "+", [a, b]:
            return _sum(a, b)
        case "-", [a, b]:
            return _sum(a, _negated(b))
        case "*", [a, b]:
            return _product(a, b)
        case "/", [a, b]:
            trend = times(_if_defined(b, b.sign is not None and b.nonzero), -1)
            return _product(a, Shape(trend, b.sign))
        case "max", [a, b]:
            return _larger(a, b)
        case "min", [a, b]:
            return _negated(_larger(_negated(a), _negated(b)))
        case ((">" | ">="), [a, b]):
            return Shape(_sum(a, _negated(b)).trend, 1)
        case (("<" | "<="), [a, b]):
            return Shape(_sum(_negated(a), b).trend, 1)
        case "abs", [a]:
            return Shape(times(a.trend, a.sign), 1, a.nonzero)
        case "exp", [a]:
            return Shape(a.trend, 1)
        case (("floor" | "round"), [a]):
            return replace(a, nonzero=False)
        case (("sqrt" | "log1p"), [a]):
            return Shape(_if_defined(a, a.sign == 1), 1 if operation == "sqrt" else a.sign)
        case "log", [a]:
            return Shape(_if_defined(a, a.sign == 1 and a.nonzero))
        case "empty", [a]:
            return Shape(None if a.trend is None else 0, 1)
        case "fill", [a, b]:
            return Shape(together(a.trend, b.trend), a.sign if a.sign == b.sign else None)
    return Shape(0 if all(own.trend == 0 for own in operands) else None)


def shape_of(expression: Expression, numbers: Mapping[int, Shape]) -> Shape:
    """`numbers` has the shapes of those that are known to move, or to keep a sign."""
    if expression.operation == "number":  # A minus sign is an operation.
        return Shape(0, 1, expression.value != 0)
    if expression.operation == "feature":
        return numbers.get(expression.value, Shape())
    operands = [shape_of(own, numbers) for own in expression.operands]
    return _of_operation(expression.operation, operands)
