"""A pipeline for each command that works with a trained model."""
