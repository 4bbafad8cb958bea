"""Bar the validation rows that the user gave, but that no split would have held out."""

from collections.abc import Callable, Sequence

import numpy as np

from ensemble_pipeline.arrays import Mask
from ensemble_pipeline.errors import UserError, quote
from ensemble_pipeline.execution.cache import load_shared, save
from ensemble_pipeline.schema.columns import Schema
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.table.parts import Block
from ensemble_pipeline.validation.schemes import Scheme


def find_overlap(
    scheme: Scheme, given_file: str, read: Callable[[Block], Rows], blocks: Sequence[Block]
) -> Mask:
    """The given rows that share a group with these training rows, or are no later than one of them."""
    given: Rows = load_shared(given_file)
    barred = np.zeros(len(given), bool)
    for rows in map(read, blocks):
        if scheme.grouped:
            barred |= np.isin(given.group, rows.group)
        if scheme.timed:
            barred |= given.time <= rows.time.max(initial=-np.inf)
    return barred


def why_barred(scheme: Scheme, schema: Schema) -> str:
    reasons = []
    if scheme.grouped:
        shared = f"share their {quote(schema.group)} with" if schema.group else "are copies of"
        reasons.append(f"{shared} training rows")
    if schema.time:
        reasons.append(f"are no later in {quote(schema.time)} than the newest training row")
    return " or ".join(reasons)


def without_barred(given_file: str, barred: Mask, why: str, folder: str) -> str:
    """A file of the given rows that are left."""
    rows: Rows = load_shared(given_file).where(~barred)
    if len(np.unique(rows.label)) < 2:
        raise UserError(
            f"--validation: {barred.sum():,} of {len(barred):,} rows {why}, which leaves "
            "too few to judge on. Pass other rows, or leave --validation out."
        )
    return save(folder, rows)
