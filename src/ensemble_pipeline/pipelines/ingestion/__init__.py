"""The `ingestion` pipeline."""

from ensemble_pipeline.pipelines.ingestion.pipeline import create_pipeline

__all__ = ["create_pipeline"]
