from collections.abc import Callable

from ensemble_pipeline.project.run import active
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training.fitting import Fits, fit_learner
from ensemble_pipeline.training.fold_features import FoldChoices
from ensemble_pipeline.training.planning import Plan, make_plan
from ensemble_pipeline.validation.folds import Folds


def plan_fits(folds: Folds, choices: tuple[FoldChoices, ...], recipe: Recipe, test: Table) -> Plan:
    return make_plan(active().bench, folds, choices, recipe, len(test))


def fit_node(learner: str) -> Callable[..., Fits]:
    def fit(plan: Plan, earlier: Fits | None = None) -> Fits:
        run = active()
        run.disarm()
        with run.terminal.working(f"Fitting {learner}") as advance:
            return fit_learner(run.bench, plan, earlier or Fits(), learner, advance)

    return fit
