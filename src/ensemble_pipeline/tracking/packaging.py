"""Write the ensemble as an MLflow model that carries its own scoring code."""

import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from ensemble_pipeline import stored
from ensemble_pipeline.errors import full_disk_unwrapped
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.model.saving import DATA_FILE
from ensemble_pipeline.plugins import import_plugins

_PACKAGE = Path(__file__).parents[1]
_SCORING_CODE = (
    "__init__.py", "arrays.py", "cores.py", "errors.py", "inputs.py", "limits.py", "loop_cache.py",
    "metrics.py", "migrations.py", "plugins.py", "registry.py", "stored.py", "tokens.py",
    "features", "learners", "model", "schema", "structures",
)  # fmt: skip
_REQUIREMENTS = (
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "tzdata",
    "threadpoolctl",
)


def _copy(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        only_code = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(source, folder / source.name, ignore=only_code, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, folder / source.name)


def requirements(model: Ensemble) -> list[str]:
    """What scoring needs installed, at the versions that trained the model."""
    for_learners = [name for member in model.members for name in member.requires]
    return [f"{name}=={version(name)}" for name in dict.fromkeys([*_REQUIREMENTS, *for_learners])]


def write_model(model: Ensemble, folder: Path) -> None:
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    outputs = [ColSpec("double", "probability")]
    outputs += [ColSpec("string", "decision")] if model.decision else []
    explain = ParamSchema([ParamSpec("explain", "boolean", False)])
    with full_disk_unwrapped(), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        data, loader, shipped = (
            Path(scratch, name) for name in (DATA_FILE, "ensemble_loader.py", "shipped")
        )
        data.write_bytes(stored.dumps(model, compress=True))
        shutil.copyfile(_PACKAGE / "model" / "loader.py", loader)
        for name in _SCORING_CODE:
            _copy(_PACKAGE / name, shipped / _PACKAGE.name)
        plugins = import_plugins()
        for path in plugins.values():
            _copy(path, shipped)
        (shipped / "plugins.txt").write_text("\n".join(plugins))
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=loader.stem,
            data_path=str(data),
            code_paths=[str(loader), str(shipped)],
            # No inputs are declared: MLflow would convert and drop columns before the model's own
            # schema saw them, and turn records into a table.
            signature=ModelSignature(outputs=Schema(list(outputs)), params=explain),
            pip_requirements=requirements(model),
            metadata={
                "format": stored.FORMAT,
                "label": model.schema.label.column,
                "positive_class": model.schema.label.positive,
                "columns": {column.name: column.kind for column in model.schema.used},
            },
        )
