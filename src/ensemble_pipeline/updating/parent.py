"""The model that an update goes on from, and the new rows as it reads them."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from ensemble_pipeline import limits
from ensemble_pipeline.errors import UserError, listing, located
from ensemble_pipeline.execution.cache import load_shared, save
from ensemble_pipeline.execution.engine import Engine
from ensemble_pipeline.execution.runner import run_one
from ensemble_pipeline.features.space import FeatureSet
from ensemble_pipeline.model.drift import Shift, blended, count_bins, find_shifts
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.history import History
from ensemble_pipeline.reading.request import Reading
from ensemble_pipeline.reading.sources import Source
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.ingestion import ingest_by_schema
from ensemble_pipeline.table.labelled import LabelledParts
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.table.usable import tally_usable
from ensemble_pipeline.training import describing
from ensemble_pipeline.training.describing import Leaks, SampledRows
from ensemble_pipeline.training.learned import learned_files

# By default, a row counts half once the first training's rows have come so many times again.
_HALF_LIFE = 2


@stored_as("Parent")
@dataclass(frozen=True)
class Parent:
    """A model under the `name` by which the user gave it, in a `file` that tasks can read."""

    fingerprint: str
    name: str = field(compare=False)
    file: str = field(compare=False)

    @property
    def model(self) -> Ensemble:
        return load_shared(self.file)

    @property
    def history(self) -> History:
        assert self.model.history is not None
        return self.model.history

    @cached_property
    def recipe(self) -> Recipe:
        names = tuple(member.name for member in self.model.members)
        return Recipe.model_validate_json(self.history.recipe).only(names)


@stored_as("NewRows")
@dataclass(frozen=True)
class NewRows:
    """The rows of an update, with their own profiles in `feature_set`.

    Beside them, the parent's rows count by the share `fade`. `watched` has the profiles of both
    together, and `shifts` tells how the new rows differ from the parent's.
    """

    feature_set: FeatureSet
    parts: LabelledParts
    leaks: Leaks
    fade: float
    watched: FeatureSet
    shifts: tuple[Shift, ...]


def adopt(engine: Engine, model: Ensemble, name: str, fingerprint: str) -> Parent:
    if model.history is None:
        raise UserError(
            f"{name} cannot be updated: it was saved by version 0.1, without the state that an "
            "update goes on from. It still scores. Train it once more, and update that model."
        )
    if not model.members:
        raise UserError(
            f"{name} cannot be updated: none of its sub-models had any use. Train again."
        )
    file = engine.cache.once("parent", fingerprint, partial(save, value=model))
    return Parent(fingerprint, name, file)


def _learned_already(parent: Parent, names: str) -> UserError:
    return UserError(
        f"{parent.name} has already learned the rows of {names}. They would count twice. "
        "Name only new rows."
    )


def _refuse_twins(source: Source, table: Table) -> None:
    """Files without rows may be alike, and so may those of two partitions."""
    names: dict[str, str] = {}
    with_rows = set(table.contents)
    for file in source.files:
        if (content := file.content) not in with_rows:
            continue
        if (key := f"{content} {file.partitions}") in names:
            raise UserError(
                f"{names[key]} and {file.name} hold the same rows. They would count twice. Name one."
            )
        names[key] = file.name


def read_new_rows(engine: Engine, parent: Parent, source: Source, reading: Reading) -> Table:
    schema = parent.model.schema
    if not source.files:
        raise UserError("train_table names no data.")
    if learned := learned_files(parent.model, source):
        raise _learned_already(parent, listing(learned, 3))
    table = ingest_by_schema(engine, source, reading, schema, labelled=True)
    _refuse_twins(source, table)
    with located(source.name):
        roles = filter(None, (schema.group, schema.time, schema.weight))
        if absent := [name for name in roles if name not in table.stats]:
            raise UserError(f"the model was trained with the column {listing(absent)}. Add it.")
        if len(table) < limits.FEWEST_ROWS:
            raise UserError(
                f"it has {len(table)} rows, and an update needs at least {limits.FEWEST_ROWS}. "
                "Pass them together with the next ones."
            )
    return table


def _against_parent(
    parent: Parent, sampled: SampledRows, share: float
) -> tuple[FeatureSet, tuple[Shift, ...]]:
    feature_set = parent.model.feature_set
    counts = count_bins(feature_set, feature_set.derive(sampled.read(feature_set.schema)[0].frame))
    return blended(feature_set, counts, share), tuple(find_shifts(feature_set, counts))


def describe_new_rows(
    engine: Engine, parent: Parent, table: Table, half_life: float | None
) -> NewRows:
    schema, steps, history = parent.model.schema, parent.model.feature_set.steps, parent.history
    sampled = engine.cached(describing.sample, table, len(table), schema)
    rows = sum(tally_usable(engine, table, schema))
    feature_set, parts, leaks = engine.cached(
        describing.describe, table, len(table), rows, schema, sampled, steps
    )
    if parts.content in history.contents:
        raise _learned_already(parent, table.name)
    fade = 0.5 ** (rows / (half_life or _HALF_LIFE * history.first_rows))
    share = rows / (rows + fade * history.counting_rows)
    watched, shifts = run_one(engine.runner, partial(_against_parent, parent, sampled, share))
    key = f"{parts.key} {history.mean_weight}"
    parts = replace(parts, key=key, mean_weight=history.mean_weight)
    return NewRows(feature_set, parts, leaks, fade, watched, shifts)
