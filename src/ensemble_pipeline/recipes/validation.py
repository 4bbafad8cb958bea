"""The `validation` key of a recipe."""

from pydantic import Field

from ensemble_pipeline.stored import Settings, stored_as

# Starting up and saving take about so many seconds of a time limit.
OVERHEAD = 15
# The number of folds, if a time limit leaves at most so many seconds for each million cells.
_FOLDS_WITHIN = ((3.5, 2), (7, 4))


@stored_as("Validation")
class Validation(Settings):
    """How rows are held out. A table past either `large_` size gets one split in place of folds."""

    folds: int = Field(6, ge=2, le=50)
    large_rows: int = Field(300_000, ge=1)
    large_cells: int = Field(40_000_000, ge=1)
    held_out_rows: int = Field(200_000, ge=100)
    shard_cells: int = Field(40_000_000, ge=1000)


class ValidationRequest(Validation):
    """Validation as asked for. With `adapt_folds`, a tight time limit lowers the number of folds."""

    adapt_folds: bool = False

    def within(self, cells: int, time_limit: float | None) -> Validation:
        """A few folds that are fitted well beat many that are cut short."""
        settings = self.model_dump(exclude={"adapt_folds"})
        if self.adapt_folds and time_limit:
            seconds = (time_limit - OVERHEAD) / (1 + cells / 1e6)
            fewer = (folds for most, folds in _FOLDS_WITHIN if seconds <= most)
            settings["folds"] = next(fewer, self.folds)
        return Validation(**settings)
