"""The project's pipelines by name: the product's, and any other in the folder `pipelines`."""

import pkgutil
from importlib import import_module

from kedro.pipeline import Pipeline

from ensemble_pipeline import pipelines
from ensemble_pipeline.pipelines.operations.pipeline import create_pipelines
from ensemble_pipeline.pipelines.wiring import product_pipelines


def register_pipelines() -> dict[str, Pipeline]:
    """Kedro's `find_pipelines` would load only the folders that a run names, and `train` is none."""
    product = product_pipelines()
    added = {}
    for module in pkgutil.iter_modules(pipelines.__path__):
        if module.ispkg and module.name not in product:
            package = import_module(f"{pipelines.__name__}.{module.name}")
            if hasattr(package, "create_pipeline"):
                added[module.name] = package.create_pipeline()
    default = Pipeline([product["train"], product["prediction"], *added.values()])
    return {"__default__": default, **product, **create_pipelines(), **added}
