from ensemble_pipeline.project.run import working
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.stages.describing import Description, describe
from ensemble_pipeline.stages.designing import design
from ensemble_pipeline.stages.fold_features import FoldChoices, choose_fold_features
from ensemble_pipeline.stages.ingestion import Understanding
from ensemble_pipeline.stages.planning import plan_models
from ensemble_pipeline.stages.splitting import Folds, make_folds
from ensemble_pipeline.table.parts import Table


def derive_features(
    training: Table, validation: Table, understanding: Understanding, recipe: str
) -> Description:
    with working("Deriving features") as bench:
        return describe(bench, training, validation, understanding.schema, load_recipe(recipe))


def split_rows(description: Description, recipe: str) -> Folds:
    with working("Splitting the rows") as bench:
        return make_folds(bench, description.examples, load_recipe(recipe))


def design_recipe(folds: Folds, recipe: str) -> Recipe:
    with working("Designing the recipe") as bench:
        designed = design(bench, folds, load_recipe(recipe))
        plan_models(bench, folds, designed)  # Refuses too many chunks before any work on them.
    return designed


def select_and_encode(folds: Folds, recipe: Recipe) -> tuple[FoldChoices, ...]:
    with working("Selecting and encoding") as bench:
        return choose_fold_features(bench, folds, recipe)
