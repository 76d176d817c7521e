"""The files that commands read and write."""

import hashlib
import os
import sys
import zipfile
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jwnn
from jwnn._support.atomic import descriptor, replacing
from jwnn._support.errors import InputError
from jwnn.cli.output import note

if TYPE_CHECKING:
    from pandas import DataFrame

    from jwnn.tables import Table

_PICTURES = (".png", ".svg", ".pdf")


def load_predictor(path: str) -> Any:
    fitted = jwnn.load(path)
    if hasattr(fitted, "simulate"):
        raise InputError(f"{path} is a dynamic model. Use 'jwnn simulate' or 'jwnn forecast'.")
    return fitted


def read_table(path: str, text: Iterable[str] = ()) -> Table:
    table = jwnn.tables.read(path, text=text)
    for line in table.notes:
        note(line)
    return table


def select(table: Table, names: Iterable[str]) -> DataFrame:
    frame = table.select(names)
    for name in frame.columns:
        if name in table.column_notes:
            note(table.column_notes[name])
    return frame


def read_for(path: str, *groups: Any) -> list[DataFrame]:
    """Each group of a fitted model's columns, from the table at `path`, under the model's names."""
    table = read_table(path, text=[name for group in groups for name in group.text_labels])
    return columns_for(table, *groups)


def columns_for(table: Table, *groups: Any) -> list[DataFrame]:
    def own_columns(group: Any) -> DataFrame:
        names = group.labels
        if not group.by_name and not set(names) <= set(table.frame.columns):
            # A model fitted on arrays knows no names: its inputs come first, and then its targets.
            start = len(groups[0].given) * (group is not groups[0])
            by_position = dict(zip(group.given, table.frame.columns[start:], strict=False))
            names = [by_position.get(name, name) for name in names]
            note(f"The model has no column names, so it reads {', '.join(map(repr, names))}.")
        return select(table, names).set_axis(group.labels, axis=1)

    return list(map(own_columns, groups))


def add_table_output(parser: ArgumentParser) -> None:
    about = "the table to write (default: standard output)"
    parser.add_argument("-o", "--output", type=table_path, metavar="OUT", help=about)


def table_path(path: str) -> str | None:
    """An option's value, or None if it names standard output, as /dev/stdout does."""
    with suppress(OSError):
        if os.path.samestat(os.stat(path), os.fstat(sys.stdout.fileno())):
            return None
    return path


def write_result(frame: DataFrame, path: str | None, like: Table | None = None) -> None:
    jwnn.tables.write(frame, path, like=like)
    sign(path)


def sign(path: str | None) -> None:
    """Let a later command replace this result, for as long as nobody changes it.

    Nothing in a table could prove who wrote it, so its digest goes into a hidden file beside it.
    """
    if path and os.path.isfile(path) and descriptor(path) is None:
        with replacing(_beside(path, "jwnn")) as file:
            file.write(_digest(path).encode())


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Keep other updates off a model, since the later save would discard the other's rows."""
    import filelock

    def check(held: int) -> None:
        if not os.fstat(held).st_nlink:  # its last holder removed it just now
            raise filelock.Timeout(path)

    check_output(path)
    lock = filelock.FileLock(_beside(path, "lock"), blocking=False, on_acquired=check)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another 'jwnn update' is saving to {path}. Let it end first.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


def check_output(path: str | None, *sources: str | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is being read."""
    if path is None:
        return
    if Path(path).is_dir() or not Path(path).absolute().parent.is_dir():
        raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
    if any(source and _is_same(path, source) for source in sources):
        raise InputError(
            f"{path} is in use already, so it is not overwritten. Choose another name."
        )


def check_table_output(path: str | None, *sources: str | None) -> None:
    check_output(path, *sources)
    if path and is_model(path):
        raise InputError(f"{path} is a model file, so it is not overwritten by a table.")
    if path and descriptor(path) is None and _has_content(path) and not _is_result(path):
        raise InputError(
            f"{path} exists, and is not a result as jwnn wrote it, so it is not overwritten. "
            "Choose another name, or delete it first."
        )


def check_model_output(path: str | None, *sources: str) -> None:
    check_output(path, *sources)
    if path and _has_content(path) and not is_model(path):
        raise InputError(f"{path} is not a model file, so it is not overwritten.")


def check_picture(path: str | None, *sources: str | None) -> None:
    check_output(path, *sources)
    if path and not path.lower().endswith(_PICTURES):
        raise InputError(f"The name of a picture must end in {', '.join(_PICTURES)}: {path}")


def _is_same(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _is_result(path: str) -> bool:
    try:
        return _beside(path, "jwnn").read_text() == _digest(path)
    except OSError, UnicodeError:
        return False


def _beside(path: str, suffix: str) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.{suffix}")


def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_model(path: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "header.npy" in archive.namelist()
    except OSError, zipfile.BadZipFile:
        return False
