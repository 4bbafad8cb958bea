"""Recipes: which sub-models to train, and how to combine them."""
