"""The model's data file."""

import os
import zipfile
import zlib
from pathlib import Path

from ensemble_pipeline import stored
from ensemble_pipeline.errors import UserError, located
from ensemble_pipeline.model.ensemble import Ensemble
from ensemble_pipeline.plugins import import_plugins

DATA_FILE = "ensemble.zip"
IN_MODEL_FOLDER = Path("data", DATA_FILE)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    OSError,
)


def is_uri(name: str) -> bool:
    """Whether the name is one of MLflow's, and no path."""
    return name.startswith(("models:/", "runs:/", "mlflow-artifacts:/"))


def find_data_file(folder: str | os.PathLike[str]) -> Path:
    """Takes the folder of a run, its `model/`, or the data file itself."""
    folder = Path(folder).expanduser()
    paths = [folder / "model" / IN_MODEL_FOLDER, folder / IN_MODEL_FOLDER, folder]
    if not (path := next(filter(Path.is_file, paths), None)):
        uri = f", or an alias as models:/{folder.name}" if "@" in folder.name else ""
        raise UserError(f"{folder} holds no model. Name the --out folder of `ensemble train`{uri}.")
    return path


def load_model(folder: str | os.PathLike[str]) -> Ensemble:
    path = find_data_file(folder)
    import_plugins()
    with located(f"the model {path}"):
        try:
            model = stored.loads(path.read_bytes())
            if not isinstance(model, Ensemble):
                raise TypeError("it holds no ensemble")
        except UserError:
            raise
        except _DAMAGE as error:
            raise UserError(f"it is damaged ({error}). Copy it again, or train again.") from None
    return model
