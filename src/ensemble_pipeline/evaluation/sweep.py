"""How the settings of a sweep did, each against the first."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ensemble_pipeline.evaluation.leaderboard import Entry
from ensemble_pipeline.evaluation.scored import Scored
from ensemble_pipeline.metrics import Metric
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.stored import stored_as
from ensemble_pipeline.table.parts import Identity
from ensemble_pipeline.validation.intervals import verdict


def gaps(
    metric: Metric, scored: Mapping[str, Scored], first: Mapping[str, Scored]
) -> dict[str, float]:
    """A setting's metric less the first one's, on the rows that judged both. Keys are prefixes."""
    figures: dict[str, float] = {}
    for prefix, rows in scored.items():
        if len(rows):
            own, firsts = rows.shared_with(first[prefix])
            names = (f"{prefix}gap{end}" for end in ("", "_low", "_high", "_rows"))
            figures |= zip(names, (*own.gap(metric, firsts.logits), len(own)), strict=True)
    return figures


@stored_as("Outcome")
@dataclass(frozen=True)
class Outcome:
    """What came of one setting. `tables` are its rows, by their use, and `span` is when it ran."""

    varied: dict[str, str]
    recipe: Recipe
    leaderboard: tuple[Entry, ...]
    gaps: dict[str, float]
    tables: dict[str, Identity]
    warnings: tuple[str, ...]
    span: tuple[float, float]

    @property
    def figures(self) -> dict[str, float]:
        return self.leaderboard[0].figures | self.gaps

    @property
    def hurried(self) -> bool:
        """Whether the time limit cut or stopped a sub-model that is no spare."""
        return any(
            entry.status.lacked_time and not self.recipe.models[entry.model].spare
            for entry in self.leaderboard[1:]
        )


@stored_as("Sweep")
@dataclass(frozen=True)
class Sweep:
    """The outcome of each setting, in the order in which they were given."""

    metric: Metric
    outcomes: tuple[Outcome, ...] = ()

    @property
    def best(self) -> Outcome:
        """By the validation rows. A smaller sample has other such rows, and cannot win."""
        most = max(own.tables["training"].rows for own in self.outcomes)
        rivals = [own for own in self.outcomes if own.tables["training"].rows == most]
        choose = max if self.metric == "auc" else min
        return choose(rivals, key=lambda own: own.figures[f"validation_{self.metric}"])

    @cached_property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for own in self.outcomes for key in own.varied))

    def _short(self, key: str) -> str:
        """As few of a key's last steps as tell it from the others."""
        steps, others = key.split("."), [f".{own}" for own in self.keys if own != key]
        endings = (".".join(steps[-count:]) for count in range(1, len(steps)))
        return next((end for end in endings if not any(o.endswith(f".{end}") for o in others)), key)

    def name(self, outcome: Outcome) -> str:
        return ", ".join(f"{self._short(key)}={value}" for key, value in outcome.varied.items())

    def verdict(self, outcome: Outcome) -> str:
        """Against the first setting, on the validation rows."""
        if outcome is self.outcomes[0]:
            return "the first"
        if math.isnan(outcome.gaps["gap"]):
            return "no rows in common"
        if outcome.gaps["gap_low"] == outcome.gaps["gap_high"] == 0:
            return "identical"
        return verdict(self.metric, outcome.gaps["gap_low"], outcome.gaps["gap_high"])

    @property
    def notes(self) -> list[str]:
        sizes = {own.tables["training"].rows for own in self.outcomes}
        among = " among those with the largest sample" if len(sizes) > 1 else ""
        notes = [
            f"The saved setting is {self.name(self.best)}, the best on validation rows{among}. "
            "Such a choice flatters validation figures a little."
        ]
        if len({own.tables["validation"].digest for own in self.outcomes}) > 1:
            fewest = min(int(own.gaps["gap_rows"]) for own in self.outcomes)
            notes.append(
                "Each sample holds out other rows, so their validation figures cannot be compared. "
                f"Go by the gap, which is of the rows shared with the first: as few as {fewest:,}. "
                "With --validation, all are judged on the same rows."
            )
        if identical := sum(self.verdict(own) == "identical" for own in self.outcomes):
            notes.append(
                f"{identical} of the settings score exactly as the first. On this table, what they "
                "vary may have nothing to work on."
            )
        if hurried := sum(own.hurried for own in self.outcomes):
            notes.append(
                f"The time limit cut or stopped sub-models in {hurried} of the settings, "
                "which may account for a gap."
            )
        return notes
