"""Share the reading out among tasks: a large file in pieces, and small neighbours together."""

import math
from collections.abc import Sequence
from functools import partial

from ensemble_pipeline.execution.runner import Runner
from ensemble_pipeline.reading.pieces import WHOLE, Piece
from ensemble_pipeline.reading.reader import find_pieces
from ensemble_pipeline.reading.request import Request
from ensemble_pipeline.reading.sources import File

_TASK_BYTES = 8 * 2**20
_TASK_FILES = 1000
_TASKS_PER_WORKER = 4


def group_files(files: Sequence[File]) -> list[list[File]]:
    """Small neighbours share a task, since a task costs more than they do."""
    groups: list[list[File]] = []
    size = 0
    for file in files:
        own = _TASK_BYTES if file.size is None else file.size
        if not groups or size + own > _TASK_BYTES or len(groups[-1]) == _TASK_FILES:
            groups.append([])
            size = 0
        groups[-1].append(file)
        size += own
    return groups


def _pieces(request: Request, task: tuple[File, int]) -> list[Piece]:
    file, count = task
    return find_pieces(file, request, count)


def cut_groups(runner: Runner, groups: list[list[File]], request: Request) -> list[list[Piece]]:
    """The pieces of each group. Only a file that is more than a task's fair share is cut."""
    sizes = [sum(file.size or 0 for file in group) for group in groups]
    workers = runner.workers
    tasks = _TASKS_PER_WORKER * workers if workers > 1 else 1
    counts = [min(math.ceil(tasks * own / (sum(sizes) or 1)), own // _TASK_BYTES) for own in sizes]
    large = {j: (groups[j][0], count) for j, count in enumerate(counts) if count > 1}
    found = runner.map(partial(_pieces, request), list(large.values())) if large else []
    pieces = dict(zip(large, found, strict=True))
    return [pieces.get(j, [WHOLE]) for j in range(len(groups))]
