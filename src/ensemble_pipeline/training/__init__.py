"""From a recipe to fitted sub-models and their combination."""
