from ensemble_pipeline.pipelines.features.describing import Description, describe
from ensemble_pipeline.project.run import working
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.table.ingestion import TableSummary
from ensemble_pipeline.table.parts import Table
from ensemble_pipeline.training.designing import design
from ensemble_pipeline.training.fold_features import FoldChoices, choose_fold_features
from ensemble_pipeline.training.planning import plan_models
from ensemble_pipeline.validation.folds import Folds, make_folds


def derive_features(
    training: Table, validation: Table, summary: TableSummary, recipe: str
) -> Description:
    with working("Deriving features") as bench:
        return describe(bench, training, validation, summary.schema, load_recipe(recipe))


def split_rows(description: Description, recipe: str) -> Folds:
    with working("Splitting the rows") as bench:
        return make_folds(bench, description.labelled, load_recipe(recipe))


def design_recipe(folds: Folds, recipe: str) -> Recipe:
    with working("Designing the recipe") as bench:
        designed = design(bench, folds, load_recipe(recipe))
        plan_models(bench, folds, designed)  # Refuses too many chunks before any work on them.
    return designed


def select_and_encode(folds: Folds, recipe: Recipe) -> tuple[FoldChoices, ...]:
    with working("Selecting and encoding") as bench:
        return choose_fold_features(bench, folds, recipe)
