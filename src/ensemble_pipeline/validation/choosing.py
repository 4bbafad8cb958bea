"""Choose the validation scheme that suits a table's size and roles."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypedDict

import numpy as np

from ensemble_pipeline.arrays import Integers
from ensemble_pipeline.errors import UserError
from ensemble_pipeline.recipes.validation import Validation
from ensemble_pipeline.schema.frame import Rows
from ensemble_pipeline.schema.hashing import uniform
from ensemble_pipeline.table.labelled import LabelledTable
from ensemble_pipeline.table.shuffling import fair_sample
from ensemble_pipeline.validation.capacity import Capacity
from ensemble_pipeline.validation.schemes import (
    GROUP_SETS,
    NO_FOLD,
    DealtFolds,
    ForwardFolds,
    GivenRows,
    GroupedSplit,
    RandomSplit,
    Scheme,
)

# The share of the rows that forward folds hold out between them.
_NEWEST_SHARE = 0.6
# The folds of a longer table hold out only about so many rows between them, and each at most a sixth.
_MOST_HELD_OUT = 300_000
_FEWEST_SETS = 6
# These bound the one split of a large table.
_HELD_OUT_SHARE = 0.1
_HELD_OUT_BLOCKS = 16
_MOST_OF_A_BLOCK = 0.5
_MOST_NEWEST_SHARE = 0.2
_TOLERATED_EXCESS = 1.2
# An update holds out one in so many of its rows.
_UPDATE_SETS = 4


class _Facts(TypedDict):
    """What every scheme is told."""

    seed: int
    grouped: bool
    timed: bool
    large: bool


def _deal_folds(rows: Rows, table_rows: int, folds: int, seed: int) -> tuple[Integers, int]:
    """Deal whole groups back and forth, sorted by outcome and size, so that both come out even."""
    groups, member, sizes = np.unique(rows.group, return_inverse=True, return_counts=True)
    positives = np.bincount(member, rows.label)
    fewest = min((positives > 0).sum(), (positives < sizes).sum())
    if fewest < 2:
        raise UserError(
            "validation needs each class in at least two rows, and with --group in two groups. "
            "Add rows, or pass --validation."
        )
    folds = int(min(folds, fewest))
    outcome = np.sign(positives) + (positives == sizes)
    order = np.lexsort((uniform(groups, "folds", seed), -sizes, outcome))
    sets = folds
    if len(rows) > _MOST_HELD_OUT:
        wanted = max(folds, _FEWEST_SETS, round(folds * len(rows) / _MOST_HELD_OUT))
        sets = int(min(wanted, fewest))
    lap, place = np.divmod(np.arange(len(groups)), sets)
    dealt = np.where(lap % 2 & (sizes[order] > 1), sets - 1 - place, place)
    fold = np.empty(len(groups), np.int8)
    fold[order] = np.where(dealt < folds, dealt, NO_FOLD)
    assigned = np.full(table_rows, NO_FOLD, np.int8)
    assigned[rows.number] = fold[member]
    return assigned, folds


def _time_cuts(rows: Rows, folds: int, newest_share: float = _NEWEST_SHARE) -> tuple[float, ...]:
    """Rows of one moment stay together, and the first fold has both classes to learn from."""
    levels = 1 - newest_share * (1 - np.arange(folds) / folds)
    cuts = np.unique(np.quantile(rows.time, levels, method="higher"))
    both_seen = max(rows.time[rows.label == outcome].min(initial=np.inf) for outcome in (0, 1))
    if not (cuts > both_seen).any():
        cuts = np.unique(rows.time[rows.time > both_seen])[:1]
    if not len(cuts):
        raise UserError(
            "--time: no rows are later than the first of both classes. Use a finer time."
        )
    return tuple(cuts[cuts > both_seen].tolist())


def _one_split(
    labelled: LabelledTable, shuffled: Sequence[str], most: int, facts: _Facts
) -> Scheme:
    """For a large table. It scores about `most` rows at most."""
    rows, table = labelled.usable_rows, labelled.table
    share = min(_HELD_OUT_SHARE, most / rows)
    if not (facts["timed"] or facts["grouped"]):
        widest = max(1, len(table.blocks(0, labelled.training_rows)) // _HELD_OUT_BLOCKS)
        stride = 1 if shuffled else min(widest, int(_MOST_OF_A_BLOCK / share))
        return RandomSplit(share * stride, stride, table.block_rows, **facts)
    sample = fair_sample(labelled, shuffled, timed=facts["timed"])
    scheme: Scheme
    if facts["timed"]:
        newest = min(GROUP_SETS * share, _MOST_NEWEST_SHARE) if facts["grouped"] else share
        scheme = ForwardFolds(_time_cuts(sample, 1, newest)[:1], **facts)
    else:
        draws = uniform(sample.group, "held out", facts["seed"])
        scheme = GroupedSplit(float(np.quantile(draws, share, method="lower")), **facts)
    expected = rows * (scheme.held_out_in(sample) != NO_FOLD).mean()
    return replace(scheme, scored_share=min(1, _TOLERATED_EXCESS * most / max(expected, 1)))


def _facts(labelled: LabelledTable, capacity: Capacity, seed: int) -> _Facts:
    schema = labelled.feature_set.schema
    grouped = bool(schema.group or (labelled.copies and not schema.time))
    return _Facts(seed=seed, grouped=grouped, timed=bool(schema.time), large=capacity.is_large)


def choose_scheme(
    labelled: LabelledTable, settings: Validation, seed: int, shuffled: Sequence[str]
) -> Scheme:
    schema, capacity = labelled.feature_set.schema, Capacity.of(labelled, settings)
    facts = _facts(labelled, capacity, seed)
    if labelled.given_rows:
        scored_share = min(1, capacity.held_out_rows / labelled.given_rows)
        return GivenRows(labelled.training_rows, scored_share=scored_share, **facts)
    if capacity.is_large:
        return _one_split(labelled, shuffled, capacity.held_out_rows, facts)
    if schema.time:
        cuts = _time_cuts(labelled.training(), settings.folds)
        scored_share = min(1, _MOST_HELD_OUT / (_NEWEST_SHARE * labelled.usable_rows))
        return ForwardFolds(cuts, count=len(cuts), scored_share=scored_share, **facts)
    assigned, count = _deal_folds(labelled.training(), labelled.training_rows, settings.folds, seed)
    return DealtFolds(assigned, count=count, **facts)


def _can_judge(scheme: Scheme, rows: Rows) -> bool:
    sides = scheme.trains(rows, 0), scheme.held_out_in(rows) == 0
    return all(len(np.unique(rows.label[side])) == 2 for side in sides)


def choose_for_update(
    labelled: LabelledTable, settings: Validation, seed: int, shuffled: Sequence[str]
) -> Scheme:
    """One split: of the newest rows, unless time cannot divide them, as when all are of one day."""
    capacity = Capacity.of(labelled, settings)
    facts = _facts(labelled, capacity, seed)
    if facts["timed"]:
        with suppress(UserError):
            if capacity.is_large:
                scheme = _one_split(labelled, shuffled, capacity.held_out_rows, facts)
                rows = fair_sample(labelled, shuffled, timed=True)
            else:
                rows = labelled.training()
                scheme = ForwardFolds(_time_cuts(rows, 1, 1 / _UPDATE_SETS)[:1], **facts)
            if _can_judge(scheme, rows):
                return scheme
        facts["timed"], facts["grouped"] = False, facts["grouped"] or bool(labelled.copies)
    if capacity.is_large:
        return _one_split(labelled, shuffled, capacity.held_out_rows, facts)
    try:
        fold, _ = _deal_folds(labelled.training(), labelled.training_rows, _UPDATE_SETS, seed)
    except UserError:
        raise UserError(
            "an update needs each class in at least two rows, and with a group in two groups. "
            "Pass these rows together with the next ones."
        ) from None
    return DealtFolds(np.where(fold == 0, fold, NO_FOLD), **facts)
