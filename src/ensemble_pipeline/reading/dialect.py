"""Find how a text file is delimited: by the character under which its header names known columns."""

from dataclasses import dataclass, replace

from ensemble_pipeline.reading.header import ROWS_SEARCHED, Header, check_header, locate_header
from ensemble_pipeline.reading.opening import read_lines, wrong_encoding
from ensemble_pipeline.reading.quoting import SPACES, Quoting, line_from, readings
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.swallowing import NUMBER

ROW_NAMES = "row_id"
_USUAL_DELIMITERS = ",;\t|"
_PUNCTUATION = ":~^"
_RARE_DELIMITERS = SPACES + "\x01\x1f" + _PUNCTUATION
_HEAD_CHARACTERS = 2**18
_FEWEST_HEAD_LINES = 10
_ROWS_THAT_PROVE_NAMES = 5


@dataclass(frozen=True)
class Dialect:
    """How one file is written.

    The data starts at the character `start`, with `first_rows`. With `row_names`, the first of the
    header's names is not in the file.
    """

    delimiter: str
    header: Header
    start: int
    first_rows: list[list[str]]
    quoted_header: bool
    row_names: bool = False

    @property
    def width(self) -> int:
        return len(self.header.names)

    def fits(self, cells: list[str]) -> bool:
        """Whether these cells are one row. Delimiters at the end of a line do no harm."""
        extra = cells[self.width :]
        return len(cells) >= self.width and not "".join(extra).strip()


def _read_head(url: str, encoding: str) -> str:
    lines: list[str] = []
    size = 0
    for line in read_lines(url, encoding):
        lines.append(line)
        size += len(line)
        large = size > _HEAD_CHARACTERS and len(lines) > _FEWEST_HEAD_LINES
        if large or len(lines) == ROWS_SEARCHED:
            break
    if lines and lines[0].count("\0") > len(lines[0]) // 4:
        raise wrong_encoding(encoding)
    return "".join(lines)


def _has_row_names(dialect: Dialect, head: str) -> bool:
    """Whether each row starts with a name of its own, for which R writes no name in the header."""
    rows = dialect.first_rows
    longer = [row for row in rows if len(row) == dialect.width + 1]
    if dialect.header.absent or dialect.width == 1 or len(longer) <= 0.9 * len(rows):
        return False
    distinct = len({row[0].strip() for row in longer} - {""}) == len(longer)
    if not distinct or not any(row[-1].strip() for row in longer):
        return False
    # In a row or two, one cell too many is as likely a comma that lacks its quotes.
    quoted = dialect.quoted_header and head.startswith('"', dialect.start)
    return quoted or dialect.delimiter == "\t" or len(longer) >= _ROWS_THAT_PROVE_NAMES


def _under(delimiter: str, head: str, request: Request) -> Dialect:
    """What the head of a file gives if this is its delimiter."""
    quoting = Quoting(delimiter, bare=True)
    rows, starts = [], [0]
    while starts[-1] < len(head):
        row = next(readings(head, starts[-1], quoting))
        rows.append(row.cells)
        starts.append(row.end)
    header = locate_header(rows, request)
    quoted_header = not header.absent and '"' in line_from(head, starts[header.skip - 1])[0]
    first_rows = [row for row in rows[header.skip :] if "".join(row).strip()]
    dialect = Dialect(delimiter, header, starts[header.skip], first_rows, quoted_header)
    if not _has_row_names(dialect, head):
        return dialect
    name = ROW_NAMES
    while name in header.names:
        name = "_" + name
    return replace(dialect, header=replace(header, names=[name, *header.names]), row_names=True)


def _share_that_fits(dialect: Dialect) -> float:
    rows = dialect.first_rows
    return sum(map(dialect.fits, rows)) / len(rows) if rows else 1.0


def _is_a_table(dialect: Dialect) -> bool:
    """Spaces and colons are common in text, where a known name may turn up as a mere word."""
    above = dialect.header.skip - 1
    return above < 1 or (_share_that_fits(dialect) > 0.5 and above < len(dialect.first_rows))


def _merit(dialect: Dialect, request: Request) -> tuple[float, ...]:
    """Known names decide. Without any, the delimiter that gives even rows and whole numbers does."""
    share = _share_that_fits(dialect)
    even = share > 0.5
    cells = dialect.first_rows[0] if dialect.first_rows else [""]
    lone_feature = bool(request.landmarks) and dialect.width == dialect.header.skip == 1
    return (
        dialect.header.recognised if even else 0,
        lone_feature and even and dialect.header.recognised > 0,
        dialect.header.recognised > 0 and dialect.width > 1,
        dialect.width > 1 and even,
        dialect.header.recognised,
        dialect.width > 1,
        dialect.delimiter != SPACES,
        round(share, 1),
        dialect.delimiter == "\t",
        sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells) / len(cells),
        dialect.width,
    )


def find_dialect(url: str, request: Request) -> Dialect:
    head = _read_head(url, request.reading.encoding)
    present = [delimiter for delimiter in _USUAL_DELIMITERS if delimiter in head]
    found = [_under(delimiter, head, request) for delimiter in present]
    if not any(d.header.recognised and d.width > 1 and _share_that_fits(d) == 1 for d in found):
        # Under a delimiter that the file does not hold, it has one column.
        absent = [delimiter for delimiter in _USUAL_DELIMITERS if delimiter not in present][:1]
        found += [_under(delimiter, head, request) for delimiter in absent]
        for delimiter in _RARE_DELIMITERS:
            if delimiter not in head:
                continue
            rare = _under(delimiter, head, request)
            if _is_a_table(rare) and (rare.header.recognised or delimiter not in _PUNCTUATION):
                found.append(rare)
    best = max(found, key=lambda dialect: _merit(dialect, request))
    return replace(best, header=check_header(best.header, request))
