"""The `validation` key of a recipe."""

import math

from pydantic import Field

from ensemble_pipeline.stored import Settings, stored_as

# Starting up and saving take about so many seconds of a time limit.
OVERHEAD = 15
# The number of folds, if a table has more than so many rows. Their work then stays about the same.
_FOLDS_BEYOND = ((800_000, 2), (400_000, 4))
# The number of folds, if a time limit leaves at most so many seconds for each million cells.
_FOLDS_WITHIN = ((3.5, 2), (7, 4))
# With fewer seconds than this, a table of so many rows is large: a stream gives a model sooner.
_STREAMED_WITHIN = 2
_LARGE_IN_A_HURRY = 300_000


@stored_as("Validation")
class Validation(Settings):
    """How rows are held out. A table past either `large_` size gets one split in place of folds."""

    folds: int = Field(6, ge=2, le=50)
    large_rows: int = Field(2_000_000, ge=1)
    large_cells: int = Field(40_000_000, ge=1)
    held_out_rows: int = Field(200_000, ge=100)
    shard_cells: int = Field(40_000_000, ge=1000)


class ValidationRequest(Validation):
    """Validation as asked for, with what is left for the table's size or a time limit to decide."""

    fold_by_size: bool = False
    fold_by_time: bool = False
    large_by_time: bool = False

    def within(self, rows: int, width: int, time_limit: float | None) -> Validation:
        """A few folds that are fitted well beat many that are cut short."""
        settings = self.model_dump(include=set(Validation.model_fields))
        seconds = (time_limit - OVERHEAD) / (1 + rows * width / 1e6) if time_limit else math.inf
        folds = [self.folds]
        if self.fold_by_size:
            folds += [fewer for least, fewer in _FOLDS_BEYOND if rows > least]
        if self.fold_by_time:
            folds += [fewer for most, fewer in _FOLDS_WITHIN if seconds <= most]
        if self.large_by_time and seconds <= _STREAMED_WITHIN:
            settings["large_rows"] = _LARGE_IN_A_HURRY
        return Validation(**settings | {"folds": min(folds)})
