"""The `ensembling` pipeline."""

from ensemble_pipeline.pipelines.ensembling.pipeline import create_pipeline

__all__ = ["create_pipeline"]
