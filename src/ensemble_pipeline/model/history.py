"""What a model remembers of its training, so that it can be updated."""

from dataclasses import dataclass

from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.stored import stored_as


@stored_as("History")
@dataclass(frozen=True)
class History:
    """How a model was trained, and on what.

    recipe: as JSON, with every choice made.
    mean_weight: that of the first training rows, against which later rows are weighed.
    first_rows, counting_rows: the rows of the first training, and how many count now, after fading.
    contents: the fingerprints of all the files and tables that it has learned.
    """

    recipe: str
    metric: Metric
    seed: int
    mean_weight: float
    first_rows: int
    counting_rows: float
    contents: tuple[str, ...]
    updates: int = 0
