"""Read files as a run does, and give their cells."""

from ensemble_pipeline.reading.reader import open_file
from ensemble_pipeline.reading.request import Reading, Request
from ensemble_pipeline.reading.sources import find_source


def sheets_of(*paths, label="y", **request):
    files = find_source([str(path) for path in paths], "").files
    request = Request(Reading(), label, **request)
    return [sheet for file in files for sheet in open_file(file, request).sheets()]


def cells_of(*paths, **request):
    """Each column's cells, by its name."""
    columns = {}
    for sheet in sheets_of(*paths, **request):
        for name, cells in sheet.columns.items():
            columns.setdefault(name, []).extend(cells.to_pylist())
    return columns


def rows_of(*paths, **request):
    return [list(row) for row in zip(*cells_of(*paths, **request).values(), strict=True)]


def small_rows(count=600):
    """Rows of the columns `x`, `query` and `y`."""
    return [
        [f"{n * 37 % 101 / 10}", ("desk", "sofa", "tv")[n % 3], f"{n % 2}"] for n in range(count)
    ]


def joined(rows, delimiter=",", header=("x", "query", "y")):
    return "".join(delimiter.join(row) + "\n" for row in [*filter(None, [header]), *rows])
