"""Writing an export to a file."""

import json
import os
from pathlib import Path
from typing import Any

import jax

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn.export.documents import FORMAT, coefficients
from jwnn.export.programs import program


def save(fitted: Any, path: str | os.PathLike[str], *, float32: bool = False) -> None:
    """Write `coefficients` to a path in .json, or `program` to one in .jax."""
    path = Path(path)
    if path.suffix.lower() == ".jax":
        with jax.enable_x64(not float32):
            content = bytes(program(fitted, float32=float32).serialize(vjp_order=1))
    elif path.suffix.lower() == ".json":
        if float32:
            raise InputError("float32 is a setting of a .jax program; JSON keeps every digit.")
        if _holds_other_data(path):
            raise InputError(f"{path} is not an earlier export, so it is not overwritten.")
        content = json.dumps(coefficients(fitted), ensure_ascii=False, allow_nan=False).encode()
    else:
        raise InputError(f"The name of an export must end in .json or .jax: {path}")
    with replacing(path) as file:
        file.write(content)


def _holds_other_data(path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file:
        return str(FORMAT["format"]).encode() not in file.read(100)
