"""The `features` pipeline."""

from ensemble_pipeline.pipelines.features.pipeline import create_pipeline

__all__ = ["create_pipeline"]
