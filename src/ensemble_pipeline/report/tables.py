"""leaderboard.csv and out_of_fold.parquet."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ensemble_pipeline.arrays import sigmoid
from ensemble_pipeline.evaluation.results import Results
from ensemble_pipeline.recipes.recipe import ENSEMBLE
from ensemble_pipeline.training.ensembling import OutOfFold


def write_leaderboard(results: Results, path: Path) -> None:
    """Only names that a recipe has checked go in, so no cell can start a spreadsheet's formula."""
    rows = [
        {key: value for key, value in vars(entry).items() if key != "figures"} | entry.figures
        for entry in results.leaderboard
    ]
    names = [key for key in dict.fromkeys(key for row in rows for key in row) if key != "status"]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*names, "status"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_out_of_fold(results: Results, held_out: OutOfFold, path: Path) -> None:
    columns = {
        "row": pa.array(held_out.number.astype("int64")),
        "fold": pa.array(held_out.fold.astype("int32")),
        "label": pa.array(held_out.label.astype("int8")),
        ENSEMBLE: pa.array(sigmoid(results.combination.held_out)),
    }
    models = zip(held_out.names, map(pa.array, sigmoid(held_out.logits)), strict=True)
    typed = ((name, pa.array(cells, pa.string())) for name, cells in held_out.typed.items())
    for name, cells in (*models, *typed):
        while name in columns:
            name += "_"
        columns[name] = cells
    pq.write_table(pa.table(columns), path)
