"""Writing a file so that a crash or a full disk never leaves half of it."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from jwnn._support.errors import InputError


def descriptor(path: str | os.PathLike[str]) -> int | None:
    """That of the open stream which a path such as /dev/stdout names."""
    name = os.path.abspath(path).replace("/stdout", "/fd/1").replace("/stderr", "/fd/2")
    found = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name)
    return int(found[1]) if found else None


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block has ended without an error."""
    try:
        stream = descriptor(path)
        if stream is not None or (os.path.exists(path) and not os.path.isfile(path)):
            # A stream goes on where it stands, and a pipe or a device must not be renamed over.
            with open(path if stream is None else os.dup(stream), "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))  # a link keeps pointing at the file
        temporary = target.with_name(f".jwnn-{secrets.token_hex(8)}.tmp")
        try:
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
