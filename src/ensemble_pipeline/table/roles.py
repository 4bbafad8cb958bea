"""Find the columns that the user named, from the head of the first file and before Spark starts."""

from dataclasses import dataclass

from ensemble_pipeline.errors import UserError, listing, located, quote
from ensemble_pipeline.options import Options
from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.recipe import Roles
from ensemble_pipeline.schema.names import LIST_MARK, find_column, require_column

_NO_HEADER = " If the file has no header, its columns are c1, c2 and so on."


@dataclass(frozen=True)
class ColumnRoles:
    """Which column plays which role. `names` are the columns seen so far."""

    names: tuple[str, ...]
    columns: dict[str, str]
    drop: tuple[str, ...]
    categorical: tuple[str, ...]
    number: tuple[str, ...]
    notes: tuple[str, ...]


def _with_fields(name: str, names: tuple[str, ...]) -> list[str]:
    """Naming an object or a list names all that it holds."""
    return [column for column in names if column.startswith((name + ".", name + LIST_MARK))]


def find_roles(
    names: tuple[str, ...], options: Options, defaults: Roles, *, complete: bool
) -> ColumnRoles:
    """Unless the names are `complete`, a column other than the label may yet turn up."""

    def find(name: str, role: str) -> list[str]:
        if complete or role == "label":
            return [require_column(name, names, f"--{role}")]
        return [found] if (found := find_column(name, names)) else []

    roles, notes = dict[str, str](), []
    for role in ("label", "id", "group", "time", "weight"):
        if (name := getattr(options, role)) is not None:
            roles |= dict.fromkeys([role], found[0]) if (found := find(name, role)) else {}
        elif default := getattr(defaults, role, None):
            if column := find_column(default, names):
                roles[role] = column
            elif role == "group":
                notes.append(
                    f"There is no column {quote(default)} to group by. Rows of one game or session then "
                    "fall on both sides of a split, which makes validation optimistic. "
                    "Pass --group if you can."
                )
    drop = [
        c
        for n in options.drop
        for c in (n not in names and _with_fields(n, names)) or find(n, "drop")
    ]
    categorical = [column for name in options.categorical for column in find(name, "categorical")]
    number = [column for name in options.number for column in find(name, "number")]
    if both := set(number) & set(categorical):
        raise UserError(
            f"--number and --categorical both name {listing(sorted(both))}. Choose one."
        )
    categorical += filter(None, (find_column(name, names) for name in defaults.categorical))
    for role, column in roles.items():
        if role != "label" and column == roles["label"]:
            raise UserError(f"--{role} and --label both name {quote(column)}. Name another column.")
    return ColumnRoles(names, roles, tuple(drop), tuple(categorical), tuple(number), tuple(notes))


def peek(source: Source, options: Options, defaults: Roles) -> ColumnRoles:
    if not options.label:
        raise UserError("no label is named. Pass --label, or set the parameter `label`.")
    file = source.files[0]
    opened = open_file(file, Request(options.reading, options.label))
    complete = len(source.files) == 1 and not opened.nested
    with located(file.name):
        if find_column(options.label, opened.names) is None and any(
            n[:1].isdigit() for n in opened.names
        ):
            raise UserError(f"--label: there is no column {quote(options.label)}.{_NO_HEADER}")
        return find_roles(tuple(opened.names), options, defaults, complete=complete)
