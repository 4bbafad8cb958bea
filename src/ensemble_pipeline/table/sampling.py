"""`--sample`: a share of a table's rows, drawn in whole groups, as a table of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from ensemble_pipeline import limits
from ensemble_pipeline.arrays import Keys
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.execution.fingerprints import fingerprint
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.schema.labels import count_labels
from ensemble_pipeline.stored import Settings
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.table.parts import Block, Part, Table, write_part

# The column in which a drawn row keeps its first number.
_NUMBER = " (number as read) "


class Sampling(Settings):
    """Under one seed, a smaller share lies within a larger one."""

    share: float
    seed: int


def _draw_parts(
    table: Table, schema: Schema, sampling: Sampling, folder: str, blocks: Sequence[Block]
) -> list[tuple[Part, Counter[str]]]:
    drawn = []
    for sheet in chain.from_iterable(map(table.sheets, blocks)):
        draws = uniform(schema.groups(sheet, sheet.row_numbers), "sample", sampling.seed)
        sheet = sheet.take(np.flatnonzero(draws < sampling.share))
        if len(sheet):
            columns = {name: sheet.cells(name) for name in sheet.columns}
            sheet = replace(sheet, columns=columns | {_NUMBER: pa.array(sheet.row_numbers)})
            labels = count_labels(sheet.cells(schema.label.column))
            drawn.append((write_part(folder, sheet, sheet.file), labels))
    return drawn


def draw(runner: Runner, folder: str, table: Table, schema: Schema, sampling: Sampling) -> Table:
    task = partial(_draw_parts, table, schema, sampling, folder)
    shares = share_out(table.whole_parts(), 2 * runner.workers)
    drawn = list(chain.from_iterable(runner.map(task, shares)))
    labels = sum((own for _, own in drawn), Counter[str]())
    negatives, positives = schema.label.tally(labels)
    if negatives + positives < limits.FEWEST_ROWS or min(negatives, positives) < 2:
        raise UserError(
            f"--sample {sampling.share:g} leaves {negatives + positives:,} of the {len(table):,} "
            f"rows, {positives:,} of them positive, which is too few to train on. Raise it."
        )
    parts = tuple(part for part, _ in drawn)
    share = sum(part.rows for part in parts) / len(table)
    stats = {
        name: replace(own, text_bytes=round(share * own.text_bytes))
        for name, own in table.stats.items()
    }
    key = fingerprint(table.key, schema.group, sampling.share, sampling.seed)
    return replace(table, key=key, parts=parts, stats=stats, labels=labels, drawn_from=len(table))


def numbers_as_read(labelled: LabelledParts, numbers: Keys) -> Keys:
    """The numbers, in ascending order, that these rows had before any were drawn."""
    table, rows = labelled.table, labelled.training_rows
    if not table.drawn_from:
        return numbers
    sheets = table.at(numbers[numbers < rows].astype(np.int64), [_NUMBER])
    given = numbers[numbers >= rows] + np.uint64(table.drawn_from - rows)
    return np.concatenate([*(sheet.cells(_NUMBER).to_numpy() for sheet in sheets), given])
