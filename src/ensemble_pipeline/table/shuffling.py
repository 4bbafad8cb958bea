"""Shuffle a large table that is in some order, once, so that each block becomes a fair sample.

Tasks deal their rows into piles, and other tasks gather one pile from each. Beyond some hundreds
of blocks this happens within sets of blocks that each reach over the whole table, which keeps the
number of files in proportion to the rows.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ensemble_pipeline.execution import storage
from ensemble_pipeline.execution.cache import load, save
from ensemble_pipeline.execution.runner import Runner, share_out
from ensemble_pipeline.schema.frame import Rows, evenly, join_rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.order import is_heaped
from ensemble_pipeline.table.parts import Block

_BLOCKS_PER_TASK = 12
_BLOCKS_PER_SET = 384


def _positive_rates(labelled: LabelledTable, blocks: Sequence[Block]) -> list[float]:
    return [labelled.positive_rate(block) for block in blocks]


def is_ordered(runner: Runner, labelled: LabelledTable) -> bool:
    """The features were checked on a sample. The label is cheap to check in every block."""
    if labelled.ordered:
        return True
    blocks = labelled.table.blocks(0, labelled.training_rows)
    rates = runner.map(partial(_positive_rates, labelled), share_out(blocks, runner.workers))
    return is_heaped(np.concatenate(rates), np.diff(blocks).ravel())


def _deal(
    labelled: LabelledTable, seed: int, folder: str, task: tuple[list[Block], list[int]]
) -> list[str]:
    """Deal rows into piles, whose sizes are in the given proportions."""
    blocks, sizes = task
    rows = join_rows([labelled.read(block) for block in blocks])
    draws = uniform(rows.number, "pile", seed) * sum(sizes)
    pile = np.searchsorted(np.cumsum(sizes), draws, "right")
    return [save(folder, rows.where(pile == number)) for number in range(len(sizes))]


def _gather(seed: int, folder: str, task: tuple[Sequence[str], int]) -> list[str]:
    """Join piles, and cut them into so many shuffled blocks."""
    files, count = task
    rows = join_rows([load(file) for file in files])
    order = np.argsort(uniform(rows.number, "shuffle", seed))
    return [save(folder, rows.take(own)) for own in np.array_split(order, count)]


def _tasks_of_each_set(blocks: list[Block]) -> list[list[list[Block]]]:
    count = math.ceil(len(blocks) / _BLOCKS_PER_SET)
    sets = []
    for number in range(count):
        own = blocks[number::count]
        tasks = min(len(own), 2 * math.ceil(len(own) / _BLOCKS_PER_TASK / 2))
        sets.append([own[task::tasks] for task in range(tasks)])
    return sets


def shuffle(runner: Runner, labelled: LabelledTable, seed: int, folder: str) -> tuple[str, ...]:
    """A file of `Rows` in place of each block of the training rows. The rows keep their numbers."""
    sets = _tasks_of_each_set(labelled.table.blocks(0, labelled.training_rows))
    deals = [(blocks, list(map(len, tasks))) for tasks in sets for blocks in tasks]
    dealt = iter(runner.map(partial(_deal, labelled, seed, f"{folder}/piles"), deals))
    piles = []
    for tasks in sets:
        files = [next(dealt) for _ in tasks]
        piles += [([own[pile] for own in files], len(blocks)) for pile, blocks in enumerate(tasks)]
    gathered = runner.map(partial(_gather, seed, folder), piles)
    storage.remove(f"{folder}/piles")
    return tuple(file for own in gathered for file in own)


def fair_sample(labelled: LabelledTable, shuffled: Sequence[str], *, timed: bool = False) -> Rows:
    """A fair sample of a large table. A time column may be in order even where the features are not."""
    if not shuffled:
        return labelled.sample(from_every_block=timed)
    most = labelled.sample_rows
    chosen = evenly(len(shuffled), math.ceil(len(shuffled) * most / labelled.usable_rows))
    return join_rows([load(shuffled[number]) for number in chosen]).thinned(most)
