"""From a file on disk, text or workbook, to the UTF-8 that the parser takes."""

import codecs
import io
import re
import warnings
import zipfile
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from jwnn.errors import InputError

MAX_BYTES = 2 * 10**9
# A table has too few letters to tell more code pages apart: "°C" alone passes for Chinese.
ENCODINGS = ["utf_16", "utf_32", "cp1252", "latin_1"]


def load(path: Path, notes: list[str]) -> tuple[bytes, bool]:
    """The contents as UTF-8 (a workbook's as CSV), and whether the file holds just those bytes."""
    try:
        _check_size(path.stat().st_size)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from error
    if raw.startswith(b"PK\x03\x04"):
        return _first_sheet(raw, notes), False
    data = _utf8(raw, notes)
    sample = data[:100_000]
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", sample)) > len(sample) / 100:
        raise InputError("This is a binary file, not a table. Save it as CSV or xlsx.")
    if re.search(rb"\r(?!\n|\Z)", sample):
        data = re.sub(rb"\r*\n|\r", b"\n", data)
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(0)) + 1
        notes.append(f"Ignored {data.count(0)} NUL bytes, the first on line {line}.")
        data = data.replace(b"\0", b"")
    return data, data is raw and path.is_file()


def _utf8(data: bytes, notes: list[str]) -> bytes:
    try:  # the detector sometimes ranks a code page above valid UTF-8
        pieces = (data[start : start + 2**16] for start in range(0, len(data), 2**16))
        for _ in codecs.iterdecode(pieces, "utf-8"):  # in pieces, to spare a copy of the file
            pass
    except UnicodeDecodeError:
        match = from_bytes(data, cp_isolation=ENCODINGS, threshold=10).best()
        if match and not match.encoding.startswith("utf"):
            notes.append("The file is not UTF-8, so it was read as Western European text.")
        data = str(match or "").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"It holds {size / 1e9:.1f} GB, over the limit of {MAX_BYTES / 1e9:g} GB.")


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
    if filled[1:]:
        notes.append(f"Read sheet {filled[0]!r} and left out {', '.join(map(repr, filled[1:]))}.")
    return sheets[filled[0]].to_csv(header=False, index=False).encode()
