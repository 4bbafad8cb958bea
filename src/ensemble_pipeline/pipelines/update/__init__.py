"""The `update` pipeline."""

from ensemble_pipeline.pipelines.update.pipeline import create_pipeline

__all__ = ["create_pipeline"]
