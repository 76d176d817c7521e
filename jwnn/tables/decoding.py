"""From a file on disk to its bytes, unpacked, and from those to the UTF-8 that the parser takes."""

import codecs
import gzip
import io
import json
import mmap
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from jwnn._support.errors import InputError

type Bytes = bytes | mmap.mmap

MAX_BYTES = 2 * 10**9
MAPPED_FROM = 10**7  # copying a large file into memory takes a third as long as parsing it
GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"


def _as_western(error: Any) -> tuple[str, int]:
    """A byte that is not UTF-8 is read by itself, so that it harms no other."""
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("jwnn.western", _as_western)


def load(path: Path) -> Bytes:
    try:
        check_size(size := path.stat().st_size)
        with path.open("rb") as file:
            is_large = size >= MAPPED_FROM
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from error


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"Its contents are over the limit of {MAX_BYTES / 1e9:g} GB. Fit a part of them, and "
            "learn the rest as plain text with 'jwnn update'."
        )


def unpacked(data: Bytes) -> Bytes:
    """The file in a gzip or zip archive, or else `data`. A workbook stays a zip archive."""
    try:
        if data[:2] == GZIP:
            # Seeking measures it, and keeps nothing.
            check_size(gzip.GzipFile(fileobj=io.BytesIO(data)).seek(MAX_BYTES + 1))
            return gzip.decompress(data)
        if data[:4] != ZIP:
            return data
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_size(sum(part.file_size for part in archive.infolist()))
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|$)", name)]
        if "[Content_Types].xml" in names:
            return data
        if len(names) != 1:
            raise InputError(f"It must hold one table, but it holds {len(names)}: {names[:5]}.")
        return archive.read(names[0])
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"This is not a readable xlsx workbook or archive: {error}") from error


def as_utf8(data: Bytes, notes: list[str]) -> Bytes:
    """Text in any encoding and with any line ends, as the parser takes it."""
    if (encoding := json.detect_encoding(data[:4])) in ("utf-16", "utf-32"):  # by their marks
        data = data[:].decode(encoding, "replace").encode()
    try:
        pieces = (data[start : start + 2**16] for start in range(0, len(data), 2**16))
        sum(map(len, codecs.iterdecode(pieces, "utf-8")))  # in pieces, to spare a copy of the file
    except UnicodeDecodeError:
        notes.append("Some bytes are not UTF-8, and were read as Western European text.")
        data = data[:].decode("utf-8", "jwnn.western").encode()
    data = data[3:] if data[:3] == codecs.BOM_UTF8 else data
    sample = data[:100_000]
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", sample)) > len(sample) / 100:
        raise InputError("This is a binary file of an unknown kind. Save it as CSV or xlsx.")
    if re.search(rb"\r(?!\n|\Z)", sample):
        data = re.sub(rb"\r*\n|\r", b"\n", data)
    if data.find(b"\0") >= 0:
        data = data[:]
        line = data.count(b"\n", 0, data.index(0)) + 1
        notes.append(f"Ignored {data.count(0)} NUL bytes, the first on line {line}.")
        data = data.replace(b"\0", b"")
    return data
