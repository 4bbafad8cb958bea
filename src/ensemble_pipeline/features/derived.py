"""The features that a user derives by expressions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ensemble_pipeline.arrays import Floats
from ensemble_pipeline.errors import UserError, located, quote, suggestion
from ensemble_pipeline.features.expressions import OPERATIONS, Expression, parse_expression
from ensemble_pipeline.features.profile import LARGEST
from ensemble_pipeline.features.trends import Shape, Trend, shape_of
from ensemble_pipeline.schema.column import ORDERED_KINDS, Column
from ensemble_pipeline.schema.columns import Feature, Schema
from ensemble_pipeline.schema.frame import Frame
from ensemble_pipeline.schema.hashing import EMPTY
from ensemble_pipeline.schema.names import find_column, match_columns
from ensemble_pipeline.stored import stored_as

DERIVE = "derive"


def _value(expression: Expression, numbers: list[Floats], frame: Frame) -> Floats:
    operation, value = expression.operation, expression.value
    if operation == "number":
        result = np.full(len(frame), value)
    elif operation == "feature":
        result = numbers[value]
    elif operation == "category":
        keys, wanted = frame.keys[value[0]], np.uint64(value[1])
        result = np.where(keys == EMPTY, np.nan, keys == wanted)
    else:
        result = OPERATIONS[operation](
            *(_value(own, numbers, frame) for own in expression.operands)
        )
    return np.clip(result, -LARGEST, LARGEST, dtype=np.float64)


@stored_as("Derived")
@dataclass(frozen=True)
class Derived:
    """An expression for each feature.

    A leaf is a `number`; a `feature`, counted among the `stored` numbers and then these; or a
    `category`, which tests the category of that number for that key.
    """

    features: tuple[Feature, ...]
    expressions: tuple[Expression, ...]
    stored: int

    def apply(self, frame: Frame) -> Floats:
        numbers = list(frame.numbers)
        with np.errstate(all="ignore"):
            for expression in self.expressions:
                numbers.append(_value(expression, numbers, frame))
        return np.array(numbers[self.stored :])

    def trends(self, number: int) -> list[Trend]:
        shapes = {number: Shape(1)}
        for j, expression in enumerate(self.expressions, self.stored):
            shapes[j] = shape_of(expression, shapes)
        return [shapes[self.stored + j].trend for j in range(len(self.features))]


class _Binder:
    """Turns the names in expressions into the numbers of features, and notes the columns read."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.derived, self.read = schema, list[Feature](), list[str]()

    def _find(self, name: str) -> str:
        names = [*self.schema.names, *(feature.name for feature in self.derived)]
        if (found := find_column(name, names)) is None:
            raise UserError(f"there is no column {quote(name)}. {suggestion(name, names)}")
        return found

    def _column(self, name: str) -> Column:
        column = self.schema[name]
        if column.left_out:
            raise UserError(f"{quote(name)} is left out ({column.left_out}), and cannot be used.")
        self.read.append(name)
        return column

    def _number(self, name: str) -> Expression:
        """Of a date, its days since 1970."""
        name = self._find(name)
        for j, feature in enumerate(self.derived, len(self.schema.numbers)):
            if feature.name == name:
                self.read += feature.columns
                return Expression("feature", value=j)
        if (kind := self._column(name).kind) not in ORDERED_KINDS:
            raise UserError(
                f"{quote(name)} is read as a {kind}, and not as a number. "
                "Compare a category with a text, as in plan == 'monthly', or pass --number."
            )
        sources = [feature.columns for feature in self.schema.numbers]
        return Expression("feature", value=sources.index((name,)))

    def _category(self, name: str, text: str) -> Expression:
        if (key := self.schema[name].category_keys(pa.array([text], pa.string()))[0]) == EMPTY:
            raise UserError(f"{quote(text)} is an empty cell. Write empty({name}).")
        sources = [feature.columns for feature in self.schema.categories]
        return Expression("category", value=(sources.index((name,)), int(key)))

    def _is_category(self, operand: Expression) -> bool:
        if (
            operand.operation != "column"
            or (name := self._find(operand.value)) not in self.schema.names
        ):
            return False
        return self._column(name).kind == "category"

    def _as_cell(self, text: Expression, other: Expression) -> Expression:
        """A text beside a column of numbers, flags or dates is read as a cell of that column."""
        if text.operation != "text":
            return text
        if (
            other.operation != "column"
            or (name := self._find(other.value)) not in self.schema.names
        ):
            raise UserError(
                f"the text {quote(text.value)} must be compared with a column. "
                "A column's name goes between backticks."
            )
        self._number(name)
        number = self.schema[name].read_one(text.value)[0]
        if np.isnan(number):
            raise UserError(f"{quote(text.value)} is no number or date, as {quote(name)} has.")
        number /= 86400 if self.schema[name].kind == "date" else 1
        size = Expression("number", value=abs(number))
        return size if number >= 0 else Expression("negate", (size,))

    def bind(self, expression: Expression) -> Expression:
        operation, operands = expression.operation, expression.operands
        if operation == "column":
            return self._number(expression.value)
        if operation == "text":
            return self._as_cell(expression, expression)
        if operation == "empty" and self._is_category(operands[0]):
            return Expression(operation, (self._category(self._find(operands[0].value), "any"),))
        if operation in ("==", "!="):
            for column, other in (operands, operands[::-1]):
                if self._is_category(column) and other.operation in ("text", "number"):
                    text = other.value if other.operation == "text" else f"{other.value:.17g}"
                    test = self._category(self._find(column.value), text)
                    return test if operation == "==" else Expression("not", (test,))
        if operation in ("==", "!=", "<", "<=", ">", ">="):
            operands = self._as_cell(*operands), self._as_cell(*operands[::-1])
        return Expression(operation, tuple(map(self.bind, operands)), expression.value)


def derive(schema: Schema, written: Mapping[str, str]) -> Derived:
    """An expression may use the names of those before it."""
    binder, expressions = _Binder(schema), []
    for name, text in written.items():
        with located(f"--derive {name}"):
            if match_columns([name], schema.names):
                raise UserError("the table has a column of that name. Choose another.")
            binder.read = []
            expressions.append(binder.bind(parse_expression(text)))
            if not binder.read:
                raise UserError("it uses no column.")
        binder.derived.append(Feature(name, tuple(dict.fromkeys(binder.read))))
    return Derived(tuple(binder.derived), tuple(expressions), len(schema.numbers))
