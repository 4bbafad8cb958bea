"""Parse and print structures such as `shards(30, by(opponent.hero), by(player.hero))`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError

_BARE = r"""[^\s(),="']+"""
_TOKEN = re.compile(rf"""\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|{_BARE}|\S|$)""")
_KINDS = ("all", "shards", "folds", "by", "without")


@dataclass(frozen=True)
class Structure:
    """A way to split rows into chunks, each of which the `inner` structures split further.

    `count` is the k of shards and folds, or the size of a run. `rows` is a shard's size.
    """

    kind: str = "all"
    count: int = 1
    rows: int | None = None
    column: str | None = None
    inner: tuple["Structure", ...] = ()

    def walk(self) -> Iterator["Structure"]:
        yield self
        for structure in self.inner:
            yield from structure.walk()

    @property
    def overlaps(self) -> bool:
        """Whether each chunk has all the rows but its own."""
        return self.kind in ("folds", "without")

    def count_for(self, rows: float) -> int:
        """How many random chunks so many rows make."""
        return max(1, round(rows / self.rows)) if self.rows else self.count

    def __str__(self) -> str:
        if self.kind == "all":
            return "all"
        if self.column is None:
            arguments = [f"rows={self.rows}" if self.rows else str(self.count)]
        else:
            quoted = '"' + self.column.replace('"', '""') + '"'
            arguments = [self.column if re.fullmatch(_BARE, self.column) else quoted]
            if self.count != 1:
                arguments.append(f"size={self.count}")
        return f"{self.kind}({', '.join([*arguments, *map(str, self.inner)])})"


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.end = text, 0
        self.advance()

    def advance(self) -> None:
        match = _TOKEN.match(self.text, self.end)
        assert match is not None
        self.token, self.start, self.end = match[1], match.start(1), match.end(1)

    def fail(self, expected: str) -> NoReturn:
        begin = max(0, self.start - 60)
        shown = re.sub(r"\s", " ", self.text[begin : self.start + 30])
        raise UserError(
            f"expected {expected} at character {self.start + 1} of the structure:\n"
            f"  {shown}\n  {' ' * (self.start - begin)}^"
        )

    def accept(self, token: str) -> bool:
        if found := self.token == token:
            self.advance()
        return found

    def expect(self, token: str, expected: str = "") -> None:
        if not self.accept(token):
            self.fail(expected or repr(token))

    def number(self, least: int) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", self.token) or (value := int(self.token)) < least:
            self.fail(f"a whole number of at least {least}")
        self.advance()
        return value

    def column(self) -> str:
        name = self.token
        if len(name) > 2 and name[0] in "\"'":
            name = name[1:-1].replace(name[0] * 2, name[0])
        elif not re.fullmatch(_BARE, name):
            self.fail("a column's name, in quotes if it holds spaces or punctuation")
        self.advance()
        return name

    def structure(self, depth: int) -> Structure:
        kind, count, rows, column = self.token, 1, None, None
        if kind not in _KINDS:
            self.fail("all, shards, folds, by or without")
        if depth > limits.STRUCTURE_DEPTH:
            self.fail(f"at most {limits.STRUCTURE_DEPTH} levels")
        self.advance()
        if kind == "all":
            return Structure()
        self.expect("(")
        if kind in ("by", "without"):
            column = self.column()
        elif kind == "shards" and self.accept("rows"):
            self.expect("=")
            rows = self.number(1)
        else:
            count = self.number(2 if kind == "folds" else 1)
        inner = []
        while self.accept(","):
            if column is not None and self.accept("size"):
                self.expect("=")
                count = self.number(1)
            else:
                inner.append(self.structure(depth + 1))
        self.expect(")", "',' or ')'")
        return Structure(kind, count, rows, column, tuple(inner))


def parse(text: str) -> Structure:
    parser = _Parser(text)
    structure = parser.structure(1)
    parser.expect("", "the end")
    return structure
