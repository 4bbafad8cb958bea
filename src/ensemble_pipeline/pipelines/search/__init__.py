"""The `search` pipeline."""

from ensemble_pipeline.pipelines.search.pipeline import create_pipeline

__all__ = ["create_pipeline"]
