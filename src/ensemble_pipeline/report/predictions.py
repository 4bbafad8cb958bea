"""The file of predictions, as CSV or Parquet."""

import csv
import io
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow.parquet as pq

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.evaluation.prediction import NUMBERS, Predicted
from ensemble_pipeline.execution import storage
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.table.parts import read_parquet

PARQUET = (".parquet", ".pq")
_SIGNED_NUMBER = re.compile(r" *[-+]([0-9.,]+([eE][-+]?[0-9]+)?%?)? *")


def inert(text: str | None) -> str | None:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads it."""
    if text and text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return text if _SIGNED_NUMBER.fullmatch(text) else "'" + text
    return text


def check_ending(url: str) -> None:
    if not url.lower().endswith((".csv", *PARQUET)) or Path(url).is_dir():
        raise UserError(f"--out {url}: name a file that ends in .csv or .parquet.")


def check_destination(url: str, source: Source) -> None:
    check_ending(url)
    for file in source.files:
        local = storage.is_local(url) and storage.is_local(file.url) and os.path.exists(url)
        if file.url == url or (local and os.path.samefile(url, file.url)):
            raise UserError(f"--out {url} is one of the input files. Name another file.")


class _Lines:
    """Ends each row with a line feed alone. Python quotes a cell for a CR only if rows end in one."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def write(self, row: str) -> None:
        self._text.write(row[:-2] + "\n")


def _write_csv(file: IO[bytes], predicted: Predicted) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(_Lines(text), lineterminator="\r\n")
    writer.writerow(predicted.schema.names)
    for table in predicted.tables():
        columns = table.to_pydict()
        for name in predicted.texts:
            columns[name] = map(inert, columns[name])
        writer.writerows(zip(*columns.values(), strict=True))
    text.detach()


def write_predictions(predicted: Predicted, url: str) -> None:
    """The parts are joined one at a time, under another name until the file is whole."""
    check_destination(url, predicted.source)
    with storage.writing(url) as file:
        if not url.lower().endswith(PARQUET):
            _write_csv(file, predicted)
            return
        with pq.ParquetWriter(file, predicted.schema) as writer:
            for table in predicted.tables():
                writer.write_table(table)


def read_predictions(url: str) -> pd.DataFrame:
    """Ids and kept columns are text, as they were typed."""
    if url.lower().endswith(PARQUET):
        return read_parquet(url).to_pandas()
    contents = storage.read_bytes(url)
    explained = "other_effects" in pd.read_csv(io.BytesIO(contents), nrows=0)
    numbers = NUMBERS if explained else ["probability"]
    return pd.read_csv(
        io.BytesIO(contents),
        dtype=defaultdict(lambda: "str", dict.fromkeys(numbers, "float")),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
