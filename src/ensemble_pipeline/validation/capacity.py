"""What fits in a task: a whole table or only shards of it, for each learner by its memory."""

import math
from dataclasses import dataclass

from ensemble_pipeline.learners.contract import Learner
from ensemble_pipeline.recipes.validation import Validation
from ensemble_pipeline.table.labelled import LabelledTable

# A recipe gives its sizes in cells of so many bytes.
_BYTES_PER_CELL = 4
# A row also has its label, weight and roles, so a narrow one costs as much as so many cells.
_LEAST_WIDTH = 20
_HELD_OUT_CELLS = 10_000_000
_LEAST_HELD_OUT_ROWS = 5000
# The work on chunks that is worth a task of its own.
_CELLS_PER_TASK = 20_000_000
_MOST_CHUNK_TASKS = 16


@dataclass(frozen=True)
class Capacity:
    """A recipe's sizes, applied to a table of so many training `rows`.

    A row takes `width` cells, of which some are `tokens`.
    """

    settings: Validation
    rows: int
    width: int
    tokens: int

    @classmethod
    def of(cls, labelled: LabelledTable, settings: Validation) -> "Capacity":
        feature_set = labelled.feature_set
        tokens = sum(feature_set.token_counts.values())
        return cls(settings, labelled.usable_rows, feature_set.width, tokens)

    @property
    def is_long(self) -> bool:
        return self.rows > self.settings.large_rows

    @property
    def is_large(self) -> bool:
        """Whether no task may hold the table."""
        return self.is_long or self.rows * self.width > self.settings.large_cells

    @property
    def held_out_rows(self) -> int:
        """The most held-out rows that a task scores."""
        by_cells = max(_LEAST_HELD_OUT_ROWS, _HELD_OUT_CELLS // self.width)
        return min(self.settings.held_out_rows, by_cells)

    def _width_for(self, learner: Learner) -> int:
        return self.width if learner.takes_tokens else self.width - self.tokens

    def fits_whole(self, learner: Learner) -> bool:
        """Whether this learner can fit all the rows at once."""
        return not self.is_large and self.rows <= _rows_in(
            self.settings.large_cells, self._width_for(learner), learner
        )

    def shard_rows(self, learner: Learner) -> int:
        width = max(self._width_for(learner), _LEAST_WIDTH)
        return _rows_in(self.settings.shard_cells, width, learner)


def _rows_in(cells: int, width: int, learner: Learner) -> int:
    """The rows that a learner can fit in the memory of so many cells."""
    rows = max(1, int(cells * _BYTES_PER_CELL / learner.bytes_per_cell) // width)
    return min(rows, learner.most_rows or rows)


def count_shards(rows: int, shard_rows: int) -> int:
    """The fewest shards that hold the rows. The number is even, to keep two cores busy."""
    return 2 * math.ceil(rows / (2 * shard_rows))


def count_shard_tasks(rows: int, shard_rows: int, shards: int) -> int:
    """The tasks that hold a large table's shards. Equally many in each keeps them equal in size."""
    needed = count_shards(rows, shard_rows)
    divisors = (n for n in range(needed, min(shards, 2 * needed) + 1) if shards % n == 0)
    return min(next(divisors, needed), shards)


def count_chunk_tasks(labelled: LabelledTable, passes: float, chunks: int) -> int:
    """The tasks that share the top-level `chunks` of a table that each of them holds whole."""
    cells = passes * labelled.usable_rows * len(labelled.feature_set.features)
    return min(chunks, _MOST_CHUNK_TASKS, 1 + int(cells // _CELLS_PER_TASK))
