"""Excel workbooks."""

import io
from typing import Any

import pyarrow as pa
import python_calamine

from ensemble_pipeline.errors import UserError, listing, quote, suggestion
from ensemble_pipeline.reading.header import ROWS_SEARCHED, Header, find_header
from ensemble_pipeline.reading.opening import open_bytes
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.schema.cells import column_of, text_of
from ensemble_pipeline.schema.names import find_column


def _value(cell: Any) -> Any:
    """Excel holds every number as a double, and shows a whole one without its point."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return None if cell == "" else cell


def read_workbook(url: str, request: Request) -> tuple[Header, pa.Table]:
    try:
        with open_bytes(url) as file:
            book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
        name = request.reading.sheet or book.sheet_names[0]
        if name not in book.sheet_names:
            raise UserError(
                f"--sheet: it has no sheet {quote(name)}. {suggestion(name, book.sheet_names)}"
            )
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = [list(map(_value, row)) for row in sheet.to_python()]
    except python_calamine.CalamineError as error:
        raise UserError(f"it is not a readable workbook ({error}). Save it again.") from None
    head = rows[:ROWS_SEARCHED]
    try:
        header = find_header([[text_of(cell) or "" for cell in row] for row in head], request)
        if len(book.sheet_names) > 1 and not (
            header.absent or find_column(request.label, header.names) or header.recognised
        ):
            raise UserError(
                f"no row names {quote(request.label)}. The sheets are {listing(book.sheet_names)}."
            )
    except UserError as error:
        raise UserError(f"sheet {quote(name)} (--sheet picks another): {error}") from None
    body = rows[header.skip :]
    columns = [column_of([row[j] for row in body]) for j in range(len(header.names))]
    return header, pa.table(columns, names=header.names)
