"""The project's pipelines by name."""

from kedro.pipeline import Pipeline

from ensemble_pipeline.pipelines.ensembling.pipeline import create_pipeline as ensembling
from ensemble_pipeline.pipelines.evaluation.pipeline import create_pipeline as evaluation
from ensemble_pipeline.pipelines.features.pipeline import create_pipeline as features
from ensemble_pipeline.pipelines.ingestion.pipeline import create_pipeline as ingestion
from ensemble_pipeline.pipelines.prediction.pipeline import create_pipeline as prediction
from ensemble_pipeline.pipelines.search.pipeline import create_pipeline as search
from ensemble_pipeline.pipelines.training.pipeline import create_pipeline as training
from ensemble_pipeline.plugins import import_plugins


def register_pipelines() -> dict[str, Pipeline]:
    import_plugins()
    stages = {
        "ingestion": ingestion(),
        "features": features(),
        "training": training(),
        "ensembling": ensembling(),
        "evaluation": evaluation(),
    }
    train = Pipeline(stages.values())
    return {
        "__default__": train + prediction(),
        **stages,
        "prediction": prediction(),
        "train": train,
        "search": train - train.only_nodes("design_recipe") + search(),
    }
