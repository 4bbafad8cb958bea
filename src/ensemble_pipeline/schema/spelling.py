"""The words for empty cells and flags, and what is known about how a file writes its cells."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from ensemble_pipeline.stored import stored_as

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

EMPTY_WORDS = frozenset({
    "", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n/a", "n.a.", "nan", "nat", "null",
    "none", "nil", "missing", "unknown", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!",
    "#num!", "#name?", "#null!",
})  # fmt: skip
FLAG_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@stored_as("Spelling")
@dataclass(frozen=True)
class Spelling:
    """What is known about how one column of one file is written.

    `decimal` and `dates` are what its cells prove, and `asked_…` what the user said.
    `usual_decimal` is the habit of the file's format, which counts only where nothing else does.
    """

    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    asked_decimal: DecimalMark | None = None
    asked_dates: DateOrder | None = None
    usual_decimal: DecimalMark | None = None

    @property
    def likeliest_decimal(self) -> DecimalMark | None:
        return self.asked_decimal or self.decimal or self.usual_decimal


def tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return text.strip().casefold()
