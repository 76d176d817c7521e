"""Model files: an `.npz` of arrays and a versioned JSON header. They hold no code."""

import dataclasses
import json
import os
import zipfile
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import jax
import numpy as np

from jwnn._support.atomic import replacing
from jwnn._support.component import KINDS, Component
from jwnn._support.errors import InputError
from jwnn.data.results import JobResult
from jwnn.storage.verifying import verify_fields, verify_numbers

FORMAT = 1
_MOST_EXPANSION = 100  # of a file that someone has compressed


def save(fitted: JobResult, path: str | os.PathLike[str]) -> None:
    """Write `fitted` to `path`. If that fails, an older file there is left as it was."""
    if not isinstance(fitted, JobResult):
        raise InputError(f"Only what a job such as fit returns can be saved, not {type(fitted)}.")
    arrays: dict[str, Any] = {}
    header = {"jwnn": FORMAT, "content": _encode(fitted, "content", arrays, {})}
    with replacing(path) as file:
        np.savez(file, header=np.array(json.dumps(header).encode()), **arrays)


def load(path: str | os.PathLike[str], *, model: Any = None, trainer: Any = None) -> Any:
    """Read a model file. If it was made with your own function or optimiser, pass that `model`
    or `trainer` again; only its code is used, and all numbers come from the file."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            claimed = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            if claimed > _MOST_EXPANSION * os.path.getsize(path):
                raise ValueError(f"it claims to hold {claimed} bytes")
            header = json.loads(archive["header"].item())
            if header["jwnn"] > FORMAT:
                raise InputError(
                    f"{path} has format {header['jwnn']}, and this jwnn reads up to {FORMAT}. "
                    "Upgrade jwnn."
                )
            fitted = _decode(header["content"], archive, {"model": model, "trainer": trainer}, {})
        if not isinstance(fitted, JobResult):
            raise ValueError("it holds no model")
        verify_numbers(fitted)
        fitted.verify()
        str(fitted), fitted.summary.as_dict()
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(f"{path} is not a jwnn model file, or it is damaged: {error}") from error
    return fitted


def _encode(value: Any, place: str, arrays: dict[str, Any], code: dict[int, str]) -> Any:
    def members(items: Any) -> dict[str, Any]:
        return {name: _encode(member, f"{place}.{name}", arrays, code) for name, member in items}

    if isinstance(value, Component):
        fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {
            "kind": value.kind,
            "name": "fitted" if value.name == "updated" else value.name,
            "fields": members(fields),
        }
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        same = (key for key, earlier in arrays.items() if earlier is value)
        key = next(same, f"{len(arrays)}:{place}")
        arrays[key] = np.asarray(value)
        return {"array": key}
    if type(value) is dict and all(isinstance(name, str) for name in value):
        return {"dict": members(value.items())}
    if type(value) in (tuple, list):
        return {type(value).__name__: list(members(enumerate(value)).values())}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if all(map(callable, jax.tree.leaves(value))):  # a function, or Optax's pair of them
        return {"code": code.setdefault(id(value), place)}  # where it first appears
    raise InputError(
        f"{place} is a {type(value).__name__}, which a model file cannot hold. "
        "Use arrays inside tuples, lists and dicts with text keys."
    )


def _decode(node: Any, arrays: Mapping[str, np.ndarray], given: Any, code: dict[str, Any]) -> Any:
    """`given` is the matching part of what the user handed back, or None."""

    def inside(name: str | int) -> Any:
        if isinstance(name, int):
            return given[name] if isinstance(given, tuple | list) and name < len(given) else None
        return given.get(name) if isinstance(given, dict) else getattr(given, name, None)

    def members(items: Any) -> dict[Any, Any]:
        return {name: _decode(member, arrays, inside(name), code) for name, member in items}

    match node:
        case {"kind": kind, "name": name, "fields": fields}:
            return _built(_registered(kind, name), members(fields.items()))
        case {"array": key}:
            return arrays[key]
        case {"dict": entries}:
            return members(entries.items())
        case {"tuple": entries}:
            return tuple(members(enumerate(entries)).values())
        case {"list": entries}:
            return list(members(enumerate(entries)).values())
        case {"code": place} if given is None and place not in code:
            raise InputError(
                f"The file was made with your own code, at {place.partition('.')[2]}, and files "
                "hold no code. Hand it back: jwnn.load(path, model=..., trainer=...)."
            )
        case {"code": place}:
            return code.setdefault(place, given)
        case dict() | list():
            raise ValueError("its header has a node of no known form")
    return node


def _built(kind: type[Component], fields: dict[str, Any]) -> Component:
    for field in dataclasses.fields(kind):
        if field.metadata.get("static") and field.name in fields:
            fields[field.name] = _plain(fields[field.name])
    component = kind(**fields)
    verify_fields(component)
    return component


def _plain(value: Any) -> Any:
    """A NumPy scalar, as in `units=np.int64(8)`, is stored as an array, which has no hash."""
    if type(value) is tuple:
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.ndarray) and value.dtype.kind in "biufU" else value


def _registered(kind: str, name: str) -> type[Component]:
    import_module("jwnn.online.streams"), import_module("jwnn.densities.result")
    if kind in KINDS and name in KINDS[kind].registry:
        return KINDS[kind].registry[name]
    raise InputError(f"The file needs the {kind} {name!r}. Import the code that defines it first.")
