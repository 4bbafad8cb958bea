from ensemble_pipeline.project.run import active, working
from ensemble_pipeline.recipes.files import load_recipe
from ensemble_pipeline.recipes.recipe import Recipe
from ensemble_pipeline.tracking.records import log_search
from ensemble_pipeline.training.search import search
from ensemble_pipeline.validation.folds import Folds


def search_recipe(folds: Folds, recipe: str) -> Recipe:
    with working("Searching") as bench:
        designed, found = search(bench, folds, load_recipe(recipe))
    active().terminal.say(str(found))
    active().track(lambda tracker: log_search(tracker, found, bench.options.metric))
    return designed
