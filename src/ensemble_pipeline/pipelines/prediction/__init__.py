"""The `prediction` pipeline."""

from ensemble_pipeline.pipelines.prediction.pipeline import create_pipeline

__all__ = ["create_pipeline"]
