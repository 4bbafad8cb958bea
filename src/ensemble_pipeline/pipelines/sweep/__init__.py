"""The `sweep` pipeline."""

from ensemble_pipeline.pipelines.sweep.pipeline import create_pipeline

__all__ = ["create_pipeline"]
