"""The one file format: a zip of JSON and NumPy arrays, with no pickle.

Only classes marked `@stored` or `@stored_as` can be built from a file. The tags and fields of those
in a saved model are part of the format: changing one needs a new version, and a migration.
"""

import dataclasses
import io
import json
import pkgutil
import zipfile
import zlib
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from ensemble_pipeline.errors import UserError
from ensemble_pipeline.migrations import migrate
from ensemble_pipeline.plugins import VARIABLE

FORMAT = 2
_TRIED_VALUES = 2**14
_CLASSES: dict[str, Any] = {}
_TAGS: dict[type, str] = {}
_Class = TypeVar("_Class", bound=type)


class Settings(BaseModel):
    """The base of everything that a user can set: frozen, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


def stored_as(tag: str) -> Callable[[_Class], _Class]:
    """Let a class be saved and loaded under a fixed tag, so that it can be renamed or moved."""

    def register(cls: _Class) -> _Class:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def stored(cls: _Class) -> _Class:
    """Let a plugin's dataclass or `Settings` class be saved, under its module and its name."""
    return stored_as(f"{cls.__module__}:{cls.__name__}")(cls)


def _class_of(tag: str) -> Any:
    """A class is known once its module is imported, which a server or a worker may not have done."""
    module, colon, _ = tag.partition(":")
    if tag not in _CLASSES and colon:
        raise UserError(
            f"it was trained with the plugin {module!r}. If you trust that module, "
            f"import it first or set {VARIABLE}={module}."
        )
    if tag not in _CLASSES:
        for name in ("model.ensemble", "learners"):
            import_module(f"{__package__}.{name}")
        features = import_module(f"{__package__}.features")
        for own in pkgutil.iter_modules(features.__path__, f"{features.__name__}."):
            import_module(own.name)
    return _CLASSES[tag]


def _shrinks(array: np.ndarray) -> bool:
    """Learned weights hardly do, and compressing millions of them is slow."""
    head = array.flat[:_TRIED_VALUES].tobytes()
    return array.size <= _TRIED_VALUES or len(zlib.compress(head, 1)) < 0.8 * len(head)


def dump(value: object, target: IO[bytes], *, compress: bool = False) -> None:
    """Objects that are shared stay shared, so a table used by many sub-models is written once."""
    objects: list[dict[str, Any]] = []
    seen: dict[int, int] = {}

    def describe(item: Any) -> dict[str, Any]:
        if isinstance(item, np.ndarray):
            name = f"{len(objects)}.npy"
            entry = name if compress and _shrinks(item) else zipfile.ZipInfo(name)
            with archive.open(entry, "w", force_zip64=True) as file:
                np.lib.format.write_array(file, item, allow_pickle=False)
            return {"array": name}
        if type(item) not in _TAGS:
            raise TypeError(f"{type(item).__name__} cannot be saved: mark it @stored")
        if isinstance(item, BaseModel):
            return {"class": _TAGS[type(item)], "settings": item.model_dump(mode="json")}
        fields = {f.name: pack(getattr(item, f.name)) for f in dataclasses.fields(item) if f.init}
        return {"class": _TAGS[type(item)], "fields": fields}

    def pack(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, list):
            return [pack(part) for part in item]
        if isinstance(item, tuple):
            return {"tuple": [pack(part) for part in item]}
        if isinstance(item, dict):
            return {"dict": [[pack(key), pack(part)] for key, part in item.items()]}
        if id(item) not in seen:
            objects.append(describe(item))
            seen[id(item)] = len(objects) - 1
        return {"object": seen[id(item)]}

    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(target, "w", method, compresslevel=1) as archive:
        contents = {"format": FORMAT, "value": pack(value), "objects": objects}
        with archive.open(
            "contents.json", "w"
        ) as file:  # Undated, so equal values give equal bytes.
            file.write(json.dumps(contents).encode())


def dumps(value: object, *, compress: bool = False) -> bytes:
    dump(value, buffer := io.BytesIO(), compress=compress)
    return buffer.getvalue()


def loads(data: bytes) -> Any:
    return load(io.BytesIO(data))


def load(source: IO[bytes]) -> Any:
    objects: list[Any] = []

    def unpack(item: Any) -> Any:
        match item:
            case list():
                return [unpack(part) for part in item]
            case {"tuple": parts}:
                return tuple(unpack(parts))
            case {"dict": pairs}:
                return dict(unpack(pairs))
            case {"object": number}:
                return objects[number]
            case {"class": _}:  # A migration writes a new object in place.
                return build(item)
        return item

    def build(entry: dict[str, Any]) -> Any:
        if "array" in entry:
            with archive.open(entry["array"]) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        cls = _class_of(entry["class"])
        if "settings" in entry:
            return cls.model_validate(entry["settings"])
        return cls(**{name: unpack(part) for name, part in entry["fields"].items()})

    with zipfile.ZipFile(source) as archive:
        contents = json.loads(archive.read("contents.json"))
        if contents["format"] > FORMAT:
            raise UserError(
                f"it has format {contents['format']}, and this version reads up to format "
                f"{FORMAT}. Upgrade ensemble-pipeline."
            )
        migrate(contents["objects"], contents["format"], FORMAT)
        for entry in contents["objects"]:
            objects.append(build(entry))
    return unpack(contents["value"])
