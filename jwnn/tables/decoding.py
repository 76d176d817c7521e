"""From a file on disk, text or workbook, to the UTF-8 that the parser takes."""

import codecs
import io
import mmap
import re
import warnings
import zipfile
from pathlib import Path

import pandas as pd

from jwnn._support.errors import InputError
from jwnn.tables.cells import is_number

Bytes = bytes | mmap.mmap

MAX_BYTES = 2 * 10**9
MAPPED_FROM = 10**7  # copying a large file into memory takes a third as long as parsing it
# A table has too few letters to tell more code pages apart: "°C" alone passes for Chinese.
ENCODINGS = ["utf_16", "utf_32", "cp1252", "latin_1"]


def load(path: Path, notes: list[str]) -> tuple[Bytes, bool]:
    """The contents as UTF-8 (a workbook's as CSV), and whether the file holds just those bytes."""
    try:
        _check_size(size := path.stat().st_size)
        with path.open("rb") as file:
            is_large = size >= MAPPED_FROM
            raw = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from error
    if raw[:4] == b"PK\x03\x04":
        return _first_sheet(raw[:], notes), False
    data = as_utf8(raw, notes)
    return data, data is raw and path.is_file()


def as_utf8(raw: Bytes, notes: list[str]) -> Bytes:
    """Text in any encoding and with any line ends, as the parser takes it."""
    data = _decoded(raw, notes)
    sample = data[:100_000]
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", sample)) > len(sample) / 100:
        raise InputError("This is a binary file, not a table. Save it as CSV or xlsx.")
    if re.search(rb"\r(?!\n|\Z)", sample):
        data = re.sub(rb"\r*\n|\r", b"\n", data)
    if data.find(b"\0") >= 0:
        data = data[:]
        line = data.count(b"\n", 0, data.index(0)) + 1
        notes.append(f"Ignored {data.count(0)} NUL bytes, the first on line {line}.")
        data = data.replace(b"\0", b"")
    return data


def _decoded(data: Bytes, notes: list[str]) -> Bytes:
    try:  # the detector sometimes ranks a code page above valid UTF-8
        pieces = (data[start : start + 2**16] for start in range(0, len(data), 2**16))
        for _ in codecs.iterdecode(pieces, "utf-8"):  # in pieces, to spare a copy of the file
            pass
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        match = from_bytes(data[:], cp_isolation=ENCODINGS, threshold=10).best()
        if match and not match.encoding.startswith("utf"):
            notes.append("The file is not UTF-8, so it was read as Western European text.")
        data = str(match or "").encode()
    return data[3:] if data[:3] == codecs.BOM_UTF8 else data


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"It holds {size / 1e9:.1f} GB, over the limit of {MAX_BYTES / 1e9:g} GB. "
            "Fit a part of it, and learn the rest with 'jwnn update'."
        )


def _first_sheet(data: bytes, notes: list[str]) -> bytes:
    try:
        _check_size(sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            sheets = pd.read_excel(
                io.BytesIO(data), None, header=None, dtype=str, na_filter=False, engine="openpyxl"
            )
    except Exception as error:  # a damaged workbook fails in any of several libraries
        raise InputError(f"This is not a readable xlsx workbook: {error}") from error
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    if not filled:
        return b""
    chosen = next((name for name in filled if _has_table(sheets[name])), filled[0])
    if others := ", ".join(repr(name) for name in filled if name != chosen):
        notes.append(f"Read sheet {chosen!r} and left out {others}.")
    return sheets[chosen].to_csv(header=False, index=False).encode()


def _has_table(sheet: pd.DataFrame) -> bool:
    """Whether some column has a few numbers, which a cover sheet or a page of notes has not."""
    return bool((sheet.head(1000).fillna("").map(is_number).sum() >= 3).any())
