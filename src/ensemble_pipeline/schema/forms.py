"""Sort the cells of a column by their form: numbers, times, dates, flags and words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.schema.amounts import ONE_WAY, Amount, parse_amount
from ensemble_pipeline.schema.cells import as_text, is_number, is_time, iso_moments, unmixed
from ensemble_pipeline.schema.dates import WrittenDate, parse_date
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import EMPTY_WORDS, FLAG_WORDS, Spelling, tidy
from ensemble_pipeline.schema.times import parse_time

# Cells of one Arrow type that are all written alike.
Run = tuple[pa.Array, Spelling]


def runs_of(name: str, sheets: Sequence[Sheet]) -> list[Run]:
    """The cells of one column that are not empty, in as few arrays as their types allow."""
    alike = defaultdict(list)
    for sheet in sheets:
        for cells in unmixed(sheet.cells(name)):
            alike[cells.type, sheet.spelling(name)].append(cells)
    runs = [(pa.concat_arrays(parts).drop_null(), key[1]) for key, parts in alike.items()]
    return [(cells, spelling) for cells, spelling in runs if len(cells)]


@dataclass
class Count:
    cells: int = 0
    distinct: int = 0

    def add(self, cells: int, distinct: int = 1) -> None:
        self.cells += cells
        self.distinct += distinct

    def add_all(self, cells: pa.Array) -> None:
        self.add(len(cells), len(cells.unique()))


@dataclass
class Forms:
    """How many cells have each form. What is not plain is also kept, taken apart, with its count."""

    plain_numbers: Count = field(default_factory=Count)
    times: Count = field(default_factory=Count)
    dates: Count = field(default_factory=Count)
    flags: Count = field(default_factory=Count)
    words: Count = field(default_factory=Count)
    amounts: list[tuple[Amount, int]] = field(default_factory=list)
    written_times: list[str] = field(default_factory=list)
    written_dates: list[tuple[str, WrittenDate, Spelling]] = field(default_factory=list)
    plain_cells: list[pa.Array] = field(default_factory=list)
    capital_endings: int = 0  # Cells that end in `M` or `B`, which tidying would hide.
    zoned: bool = False

    @property
    def all(self) -> Count:
        total = Count(sum(count for _, count in self.amounts), len(self.amounts))
        for own in (self.plain_numbers, self.times, self.dates, self.flags, self.words):
            total.add(own.cells, own.distinct)
        return total

    def _add_text(self, text: str, count: int, spelling: Spelling) -> None:
        if text in FLAG_WORDS:
            self.flags.add(count)
        elif written := parse_date(text):
            self.dates.add(count)
            self.written_dates.append((text, written, spelling))
            self.zoned |= written.has_zone
        elif parse_time(text) is not None:
            self.times.add(count)
            self.written_times.append(text)
        elif amount := parse_amount(text):
            self.amounts.append((amount, count))
        else:
            self.words.add(count)

    def _add_plain(self, cells: pa.Array) -> None:
        self.plain_numbers.add_all(cells)
        self.plain_cells.append(cells)

    def add(self, cells: pa.Array, spelling: Spelling) -> None:
        if is_number(cells.type):
            self._add_plain(cells.filter(pc.invert(pc.is_null(cells, nan_is_null=True))))
        elif is_time(cells.type):
            self.times.add_all(cells)
        elif (moments := iso_moments(cells)) is not None:
            self.dates.add_all(cells)
            self.zoned |= bool(getattr(moments.type, "tz", None))
        else:
            texts = as_text(cells)
            easy = pc.match_substring_regex(texts, ONE_WAY)
            self._add_plain(texts.filter(easy))
            others, counts = pc.value_counts(texts.filter(pc.invert(easy))).flatten()
            capitals = counts.filter(pc.match_substring_regex(others, r"[\d)] ?[MB]\W*$"))
            self.capital_endings += pc.sum(capitals, min_count=0).as_py()
            for text, count in zip(map(tidy, others.to_pylist()), counts.to_pylist(), strict=True):
                if text not in EMPTY_WORDS:
                    self._add_text(text, count, spelling)


def count_forms(runs: Sequence[Run]) -> Forms:
    forms = Forms()
    for cells, spelling in runs:
        forms.add(cells, spelling)
    return forms
