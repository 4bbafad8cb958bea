"""Find the columns that the user named, from the head of the first file and without a task."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.recipe import DefaultRoles
from ensemble_pipeline.schema.names import LIST_MARK, find_column, require_column
from ensemble_pipeline.stored import Settings

_NO_HEADER = " If the file has no header, its columns are c1, c2 and so on."


def _one_or_several(given: Any) -> Any:
    if given is None:
        return ()
    return [given] if isinstance(given, str | int) else given


Several = Annotated[tuple[str, ...], BeforeValidator(_one_or_several)]


class NamedColumns(Settings):
    """The columns that the user named for each role."""

    label: str = ""
    positive: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    drop: Several = ()
    categorical: Several = ()
    number: Several = ()
    text: Several = ()


class Roles(NamedColumns):
    """The named columns, and the recipe's `defaults` for roles that have none."""

    defaults: DefaultRoles = DefaultRoles()


@dataclass(frozen=True)
class ColumnRoles:
    """Which column plays which role. `names` are the columns seen so far."""

    names: tuple[str, ...]
    columns: dict[str, str]
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    number: tuple[str, ...]
    text: tuple[str, ...]
    notes: tuple[str, ...]


def _with_fields(name: str, names: tuple[str, ...]) -> list[str]:
    """Naming an object or a list names all that it holds."""
    return [column for column in names if column.startswith((name + ".", name + LIST_MARK))]


def _refuse_both(option: str, columns: list[str], other: str, others: list[str]) -> None:
    if both := set(columns) & set(others):
        raise UserError(f"--{option} and --{other} both name {listing(sorted(both))}. Choose one.")


def find_roles(names: tuple[str, ...], given: Roles, *, complete: bool) -> ColumnRoles:
    """Unless the names are `complete`, a column other than the label may yet turn up."""

    def find(name: str, role: str) -> list[str]:
        if complete or role == "label":
            return [require_column(name, names, f"--{role}")]
        return [found] if (found := find_column(name, names)) else []

    roles, notes = dict[str, str](), []
    for role in ("label", "id", "group", "time", "weight"):
        if (name := getattr(given, role)) is not None:
            if found := find(name, role):
                roles[role] = found[0]
        elif default := getattr(given.defaults, role, None):
            if column := find_column(default, names):
                roles[role] = column
            elif role == "group":
                notes.append(
                    f"There is no column {quote(default)} to group by. Rows of one game or session then "
                    "fall on both sides of a split, which makes validation optimistic. "
                    "Pass --group if you can."
                )
    drop = []
    for name in given.drop:
        fields = [] if name in names else _with_fields(name, names)
        drop += fields or find(name, "drop")
    categorical = [column for name in given.categorical for column in find(name, "categorical")]
    number = [column for name in given.number for column in find(name, "number")]
    text = [column for name in given.text for column in find(name, "text")]
    _refuse_both("number", number, "categorical", categorical)
    for other, columns in (("number", number), ("drop", drop)):
        _refuse_both("text", text, other, columns)
    for role, column in roles.items():
        _refuse_both("text", text, role, [column])
    categorical += filter(None, (find_column(name, names) for name in given.defaults.categorical))
    for role, column in roles.items():
        if role != "label" and column == roles["label"]:
            raise UserError(f"--{role} and --label both name {quote(column)}. Name another column.")
    return ColumnRoles(names, roles, *map(tuple, (drop, categorical, number, text, notes)))


def peek(source: Source, reading: Reading, given: Roles) -> ColumnRoles:
    if not source.files:
        raise UserError("train_table names no data.")
    if not given.label:
        raise UserError("no label is named. Pass --label, or set the parameter `label`.")
    file = source.files[0]
    opened = open_file(file, Request(reading, given.label))
    complete = len(source.files) == 1 and not opened.nested
    numeric_header = any(name[:1].isdigit() for name in opened.names)
    with located(file.name):
        if numeric_header and find_column(given.label, opened.names) is None:
            raise UserError(f"--label: there is no column {quote(given.label)}.{_NO_HEADER}")
        return find_roles(tuple(opened.names), given, complete=complete)
