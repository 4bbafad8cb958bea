"""The product's pipelines by name."""

from kedro.pipeline import Pipeline

from ensemble_pipeline.pipelines import (
    ensembling,
    evaluation,
    features,
    ingestion,
    prediction,
    search,
    sweep,
    training,
    update,
)
from ensemble_pipeline.plugins import import_plugins


def product_pipelines() -> dict[str, Pipeline]:
    import_plugins()  # Each transform and each learner has a node.
    stages = {
        "ingestion": ingestion.create_pipeline(),
        "features": features.create_pipeline(),
        "training": training.create_pipeline(),
        "ensembling": ensembling.create_pipeline(),
        "evaluation": evaluation.create_pipeline(),
    }
    train = Pipeline(stages.values())
    design = train.only_nodes("learn.training.design_recipe")
    return {
        **stages,
        "prediction": prediction.create_pipeline(),
        "train": train,
        "search": train - design + search.create_pipeline(),
        "sweep": sweep.create_pipeline(train),
        "update": update.create_pipeline(),
    }
