"""The engine: what a node needs to get heavy work done."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from ensemble_pipeline.execution.budget import Budget
from ensemble_pipeline.execution.cache import Cache
from ensemble_pipeline.execution.runner import Runner

_Given = ParamSpec("_Given")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Engine:
    """A runner of tasks, a cache and a budget.

    `sources` has the files of each table that this run has opened, by the table's name. `progress`
    has the share of its work that a node has done, for the nodes that know it.
    """

    runner: Runner
    cache: Cache
    budget: Budget = field(default_factory=Budget)
    sources: dict[str, Any] = field(default_factory=dict)
    progress: dict[str, float] = field(default_factory=dict)

    def cached(
        self,
        step: Callable[Concatenate[Runner, str, _Given], _Value],
        *given: _Given.args,
        **named: _Given.kwargs,
    ) -> _Value:
        """Call `step(runner, folder, *given)`, unless it has been given the same values before."""
        return self.cache.once(
            step.__name__.strip("_"),
            (step.__module__, given, named),
            lambda folder: step(self.runner, folder, *given, **named),
        )
