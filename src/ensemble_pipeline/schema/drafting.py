"""Draft a column from a sample: which kind most of its cells have, and the rules for reading them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ensemble_pipeline.arrays import Floats, Keys
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema import ids
from ensemble_pipeline.schema.cells import EXACT_INTEGERS, as_text
from ensemble_pipeline.schema.column import Column, Kind
from ensemble_pipeline.schema.contents import Contents, read_contents
from ensemble_pipeline.schema.dates import DateRules
from ensemble_pipeline.schema.forms import Count, Forms, Run, count_forms, runs_of
from ensemble_pipeline.schema.frame import evenly
from ensemble_pipeline.schema.free_text import is_free_text
from ensemble_pipeline.schema.hashing import EMPTY, spelling_keys, text_keys
from ensemble_pipeline.schema.keys import KeyRules, learn_keys, spellings_apart
from ensemble_pipeline.schema.learning_dates import are_dotted_months, learn_dates, with_years
from ensemble_pipeline.schema.learning_numbers import learn_numbers
from ensemble_pipeline.schema.sheet import Sheet
from ensemble_pipeline.schema.spelling import DecimalMark

_GLANCED_CELLS = 300
# So many different numbers are measurements, even beside a word that fills most of the cells.
_MANY_NUMBERS = 20
# Values repeat as codes do if there are this many cells for each.
_CELLS_FOR_A_CODE = 3
# Of a column of ids or free text, so many empty cells may still tell something.
_TELLING_GAPS = 5
_VERSION = re.compile(r"(?!0+\.0+\.)\d+\.\d+\.\d+")
_SHARE_OF_VERSIONS = 0.2


@dataclass(frozen=True)
class Draft:
    """A column as a sample shows it, with what is needed to finish it.

    repeats: its values repeat as codes do.
    respelt: it holds one number in several spellings, such as `042` and `0042`.
    short_years: it holds years of two digits.
    """

    column: Column
    contents: Contents = field(default_factory=Contents)
    decimal: DecimalMark = "."
    repeats: bool = False
    respelt: bool = False
    short_years: bool = False

    @property
    def is_read(self) -> bool:
        """Whether its cells are read as numbers, and so must all be looked at."""
        return self.column.kind in ("number", "time", "date") and not self.column.left_out

    @property
    def varies(self) -> bool:
        return self.contents.low < self.contents.high


def _mostly_words(runs: Sequence[Run]) -> bool:
    """A glance at some cells and at some distinct values spares the parsing of plain text."""
    for distinct in (False, True):
        cells = [(own.unique() if distinct else own, spelling) for own, spelling in runs]
        total = sum(len(own) for own, _ in cells)
        few = [
            (own.take(evenly(len(own), 1 + _GLANCED_CELLS * len(own) // total)), s)
            for own, s in cells
        ]
        forms = count_forms(few)
        others = forms.dates.cells + learn_numbers(forms)[1].cells + forms.flags.cells
        if 4 * others >= forms.all.cells:
            return False
    return True


def _prevails(own: Count, forms: Forms) -> bool:
    many = own.distinct >= _MANY_NUMBERS and 2 * own.distinct > forms.all.distinct
    return many or 2 * own.cells > forms.all.cells


def _is_flag(name: str, forms: Forms, runs: Sequence[Run]) -> bool:
    if not forms.flags.cells or forms.flags.cells + forms.plain_numbers.cells < forms.all.cells:
        return False
    contents, _ = read_contents(Column(name, "flag"), runs)
    return contents.low >= 0 and contents.high <= 1


def _reading_column(name: str, forms: Forms, runs: Sequence[Run], forced: bool) -> Column | None:
    """The column that reads most of the cells as numbers, times or dates, if there is one."""
    rules, numbers = learn_numbers(forms)
    if forms.dates.cells > numbers.cells and (forced or _prevails(forms.dates, forms)):
        dates = learn_dates(name, forms, runs)
        return Column(name, "date", dates=dates, takes_words=True, takes_numbers=True)
    if forced or not forms.all.cells or _prevails(numbers, forms):
        kind: Kind = "time" if rules.needs_unit else "number"
        return Column(name, kind, numbers=rules, takes_words=True)
    return None


def _texts(column: Column, sample: Sequence[Sheet]) -> pa.Array:
    return pa.concat_arrays([column.texts(sheet.cells(column.name)) for sheet in sample])


def _draft_category(name: str, sample: Sequence[Sheet], rows: int, declared: bool) -> Draft:
    texts = _texts(Column(name, "category"), sample)
    column = Column(name, "category", keys=learn_keys(texts))
    keys = column.keys.keys(texts)
    if len(texts) == rows and (keys == keys[0]).all():
        return Draft(replace(column, left_out="constant"))
    if declared:
        return Draft(column)
    is_text = is_free_text(texts, keys)
    reason = ids.text_id(keys, len(texts) / rows, is_text=is_text)
    if reason is not None:
        column = _draft_id(column, keys, reason).column
    return Draft(replace(column, is_text=is_text))


def _draft_id(column: Column, keys: Keys, reason: str) -> Draft:
    """Its values teach nothing, but its being empty may."""
    if (keys == EMPTY).sum() < _TELLING_GAPS:
        return Draft(Column(column.name, column.kind, left_out=reason))
    return Draft(Column(column.name, "presence", keys=replace(column.keys, apart=())))


def _draft_list(name: str, runs: Sequence[Run]) -> Draft:
    items = pa.concat_arrays([cells.flatten() for cells, _ in runs if pa.types.is_list(cells.type)])
    return Draft(Column(name, "list", keys=KeyRules(apart=spellings_apart(items.unique()))))


def _has_long_integers(runs: Sequence[Run], values: Floats) -> bool:
    """Whole numbers that a double cannot tell apart."""
    if not len(values) or np.abs(values).max() < EXACT_INTEGERS:
        return False
    exact = (as_text(cells) for cells, _ in runs if not pa.types.is_floating(cells.type))
    return any(pc.any(pc.match_substring_regex(texts, r"^-?\d{16,}$")).as_py() for texts in exact)


def _commonest_mark(runs: Sequence[Run]) -> DecimalMark:
    marks = Counter[DecimalMark]()
    for cells, spelling in runs:
        if pa.types.is_string(cells.type) and spelling.likeliest_decimal:
            marks[spelling.likeliest_decimal] += len(cells)
    return marks.most_common(1)[0][0] if marks else "."


def _draft_flag(name: str, runs: Sequence[Run], rows: int) -> Draft:
    column = Column(name, "flag")
    contents, _ = read_contents(column, runs)
    constant = contents.numbers == rows and contents.low == contents.high
    return Draft(replace(column, left_out="constant" if constant else None), contents)


def _draft_if_no_measurement(
    column: Column, values: Floats, runs: Sequence[Run], sample: Sequence[Sheet], rows: int
) -> Draft | None:
    """Whole numbers may be ids, or codes that are too long for a double."""
    long = _has_long_integers(runs, values)
    mostly_distinct = 2 * len(np.unique(values)) > len(values)
    if not (long or mostly_distinct) or (values != np.floor(values)).any():
        return None
    keys = text_keys(_texts(column, sample))
    if long and not ids.hardly_repeat(keys, len(keys) / rows):
        return _draft_category(column.name, sample, rows, declared=False)
    reason = ids.number_id(column.name, values, keys, rows)
    return _draft_id(column, keys, reason) if reason else None


def _are_versions(contents: Contents) -> bool:
    """Whether many cells look like `6.29.2` and are no date, so the others are dates by chance."""
    alike = sum(count for word, count in contents.words.items() if _VERSION.fullmatch(word))
    return alike > _SHARE_OF_VERSIONS * (contents.numbers + contents.word_cells)


def draft_column(name: str, sample: Sequence[Sheet], rows: int, declared: Kind | None) -> Draft:
    """`rows` is the size of the table. A column declared a `number` may also turn out to hold dates."""
    runs = runs_of(name, sample)
    if any(pa.types.is_list(cells.type) for cells, _ in runs):
        return _draft_list(name, runs)
    if declared == "text":
        return Draft(Column(name, "text"))
    if declared == "category" or (not declared and runs and _mostly_words(runs)):
        return _draft_category(name, sample, rows, declared=bool(declared))
    forms = count_forms(runs)
    if _is_flag(name, forms, runs):
        return _draft_flag(name, runs, rows)
    column = _reading_column(name, forms, runs, forced=bool(declared))
    if column is None:
        return _draft_category(name, sample, rows, declared=False)
    contents, values = read_contents(column, runs)
    if column.kind == "number" and are_dotted_months(values):
        dates = DateRules(dotted_months=True)
        column = Column(name, "date", dates=dates, takes_words=True, takes_numbers=True)
        contents, values = read_contents(column, runs)
    if column.kind == "date":
        column = replace(column, dates=with_years(column.dates, values))
        if contents.has_number_words:  # Now that the years are known, they may be Excel's days.
            contents, values = read_contents(column, runs)
    if column.kind == "date" and not declared and _are_versions(contents):
        return _draft_category(name, sample, rows, declared=False)
    if column.kind == "number" and not declared:
        other = _draft_if_no_measurement(column, values, runs, sample, rows)
        if other is not None:
            return other
    draft = Draft(
        column,
        contents,
        _commonest_mark(runs),
        repeats=_CELLS_FOR_A_CODE * len(np.unique(values)) <= len(values),
        short_years=any(written.short_year for _, written, _ in forms.written_dates),
    )
    return _with_spellings(draft, runs, sample) if draft.repeats else draft


def declared_text(draft: Draft) -> Draft:
    if draft.column.kind == "list":
        raise UserError(f"--text: {quote(draft.column.name)} holds lists. Name another column.")
    return replace(draft, column=replace(draft.column, is_text=True))


def _with_spellings(draft: Draft, runs: Sequence[Run], sample: Sequence[Sheet]) -> Draft:
    """Learn the keys of a column whose values may be codes."""
    if not any(pa.types.is_string(cells.type) for cells, _ in runs):
        return draft
    texts = _texts(draft.column, sample)
    distinct = texts.unique()
    respelt = len(np.unique(spelling_keys(distinct))) > len(np.unique(text_keys(distinct)))
    return replace(draft, column=replace(draft.column, keys=learn_keys(texts)), respelt=respelt)
