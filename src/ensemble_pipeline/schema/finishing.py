"""Finish the draft of a column by what all its cells hold, and say what a user should know."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.schema.column import Column
from ensemble_pipeline.schema.contents import Contents
from ensemble_pipeline.schema.drafting import Draft
from ensemble_pipeline.schema.keys import KeyRules

_WORDS_NAMED = 5
_MANY_WORDS = 50


def _words_note(column: Column, contents: Contents) -> str:
    commonest = sorted(contents.words.items(), key=lambda item: (-item[1], item[0]))[:_WORDS_NAMED]
    named = ", ".join(f"{quote(word)} ({count:,})" for word, count in commonest)
    if others := contents.word_cells - sum(count for _, count in commonest):
        named += f" and {others:,} other cells"
    return f"{quote(column.name)} holds {column.kind}s, but also {named}."


def _year(seconds: float) -> int:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).year


def _also_category(draft: Draft, contents: Contents) -> Column:
    column = draft.column
    # Dates repeat anyway. They are codes only beside words of their own look, as versions are.
    may_be_codes = column.kind != "date" or any(word[0].isdigit() for word in contents.words)
    if draft.repeats and may_be_codes and (contents.word_cells or draft.respelt):
        return replace(column, also_category="as spelt")
    if contents.word_cells or column.numbers.mixed_units:
        return replace(column, also_category="words", keys=KeyRules())
    return replace(column, keys=KeyRules())


def finish_column(draft: Draft, contents: Contents, rows: int) -> tuple[Column, list[str]]:
    """The column, and what the user should be told of it. `contents` are those of all its cells."""
    if not draft.is_read:
        return draft.column, []
    name = draft.column.name
    if not contents.numbers:
        return Column(name, "category", left_out=None if contents.word_cells else "empty"), []
    column = _also_category(draft, contents)
    if contents.numbers == rows and contents.low == contents.high and not column.also_category:
        return Column(name, column.kind, left_out="constant"), []
    numbers = replace(
        column.numbers,
        decimal=draft.decimal,
        largest=max(-contents.low, contents.high),
        has_thousandths=contents.has_thousandths,
    )
    column = replace(
        column,
        numbers=numbers,
        takes_words=bool(contents.word_cells),
        takes_numbers=contents.has_number_words,
    )
    notes = []
    if contents.word_cells:
        notes.append(f"{_words_note(column, contents)} Those count as empty, and as a category.")
    if len(contents.words) > _MANY_WORDS:
        notes[-1] += " --text would read all its cells as free text."
    if numbers.mixed_units:
        notes.append(
            f"{quote(name)} mixes currencies or units that cannot be converted. "
            "Its numbers are taken as written, and its units as a category."
        )
    if draft.short_years:
        years = f"{_year(contents.low)} to {_year(contents.high)}"
        notes.append(f"{quote(name)} has years of two digits. Its dates are read as {years}.")
    return column, notes


def finish_role(draft: Draft, contents: Contents, role: str) -> tuple[Column, list[str]]:
    """Finish the column of `--time` or `--weight`, which has no room for words."""
    kinds = ("number", "date", "time") if role == "time" else ("number", "flag")
    if draft.column.kind not in kinds or contents.word_cells or not contents.numbers:
        wanted = "numbers or dates" if role == "time" else "numbers"
        found = (
            f", but holds {quote(contents.words.most_common(1)[0][0])}" if contents.words else ""
        )
        raise UserError(f"--{role}: {quote(draft.column.name)} must hold {wanted}{found}.")
    column, notes = finish_column(draft, contents, rows=0)
    return replace(column, left_out=f"the {role}", also_category=None), notes
