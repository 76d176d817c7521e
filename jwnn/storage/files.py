"""`save` and `load`: the archive, its version, and one message for whatever is wrong with it."""

import json
import os
import zipfile
from typing import Any

import msgspec
import numpy as np

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn.storage import format_1
from jwnn.storage.reading import read
from jwnn.storage.schema import FORMAT, LEARNING_VERSION
from jwnn.storage.writing import write

_MOST_EXPANSION = 100  # of a file that someone has compressed


def save(fitted: Any, path: str | os.PathLike[str]) -> None:
    """Write `fitted` to `path`. If that fails, an older file there is left as it was."""
    try:
        header, arrays = write(fitted)
    except msgspec.ValidationError as error:
        raise InputError(f"A model file cannot hold one of these settings: {error}") from error
    entries: dict[str, Any] = {"header": np.array(json.dumps(header).encode()), **arrays}
    with replacing(path) as file:
        np.savez(file, **entries)


def load(path: str | os.PathLike[str], *, model: Any = None, trainer: Any = None) -> Any:
    """Read a model file. If it was made with your own function or optimiser, pass that `model`
    or `trainer` again; only its code is used, and all numbers come from the file."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            claimed = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
            if claimed > _MOST_EXPANSION * os.path.getsize(path):
                raise ValueError(f"it claims to hold {claimed} bytes")
            header = json.loads(archive["header"].item())
            _refuse_newer(header, path)
            header, arrays = (
                format_1.upgrade(header, archive) if header["jwnn"] == 1 else (header, archive)
            )
            fitted = read(header, arrays, {"model": model, "trainer": trainer})
        fitted.verify()
        str(fitted), fitted.summary.as_dict()
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged, or it needs a newer jwnn: {error}") from error
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(f"{path} is not a jwnn model file, or it is damaged: {error}") from error
    return fitted


def _refuse_newer(header: dict[str, Any], path: str | os.PathLike[str]) -> None:
    learning = (header.get("learning") or {}).get("version", 0)
    versions = ("format", header["jwnn"], FORMAT), ("learning version", learning, LEARNING_VERSION)
    for what, found, known in versions:
        if found > known:
            raise InputError(
                f"{path} has {what} {found}, and this jwnn reads up to {known}. Upgrade jwnn."
            )
