"""Files whose cells have types: workbooks, Parquet, MATLAB's and LabVIEW's."""

import io
import struct
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jwnn._support.errors import InputError, extra
from jwnn.tables.cells import is_number
from jwnn.tables.decoding import ZIP, Bytes, check_size

_XLS, _MATLAB, _COMPRESSED = b"\xd0\xcf\x11\xe0", b"MATLAB ", 15


def is_typed(data: Bytes) -> bool:
    return data[:10].startswith((ZIP, _XLS, b"PAR1\x15", b"TDSm")) or b"MAT-file" in data[:19]


def typed_cells(data: bytes, notes: list[str]) -> pd.DataFrame:
    """A sheet's columns are labelled by position, and the others' by name."""
    kinds = {ZIP: ("xlsx", _sheet), _XLS: ("xls", _sheet), b"PAR1": ("Parquet", _parquet)}
    kind, reader = (kinds | {b"TDSm": ("TDMS", _tdms)}).get(data[:4], ("MATLAB", _matlab))
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            return reader(data, notes)
    except InputError:
        raise
    except Exception as error:  # a damaged file fails in any of several libraries
        raise InputError(f"This is not a readable {kind} file: {error}") from error


def _sheet(data: bytes, notes: list[str]) -> pd.DataFrame:
    """The first in which some column has a few numbers, as a cover or a page of notes has not."""
    engine = "openpyxl" if data[:4] == ZIP else extra("xlrd", "xls").__name__
    sheets = pd.read_excel(
        io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine=engine
    )
    filled = [name for name, sheet in sheets.items() if not sheet.empty]
    counts = {name: sheets[name].head(1000).map(str).map(is_number).sum().max() for name in filled}
    chosen = max(filled or sheets, key=lambda name: counts.get(name, 0) >= 3)
    if others := ", ".join(repr(name) for name in filled if name != chosen):
        notes.append(f"Read sheet {chosen!r} and left out {others}.")
    return sheets[chosen]


def _parquet(data: bytes, _: list[str]) -> pd.DataFrame:
    about = extra("pyarrow.parquet", "parquet").read_metadata(io.BytesIO(data))
    check_size(8 * about.num_rows * about.num_columns)
    check_size(sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups)))
    frame = pd.read_parquet(io.BytesIO(data))
    is_column = any(frame.index.names) or frame.index.dtype.kind == "M"
    return frame.reset_index(drop=not is_column).rename(columns=str)


def _tdms(data: bytes, notes: list[str]) -> pd.DataFrame:
    groups = extra("nptdms", "tdms").TdmsFile.read(io.BytesIO(data)).groups()
    channels = [channel for group in groups for channel in group.channels()]
    repeats = Counter(one.name for one in channels)
    found = {f"{one.group_name}." * (repeats[one.name] > 1) + one.name: one[:] for one in channels}
    if "wf_increment" in (longest := max(channels, key=len)).properties:
        found = {"time": np.arange(len(longest)) * longest.properties["wf_increment"]} | found
    return _side_by_side(found, notes)


def _matlab(data: bytes, notes: list[str]) -> pd.DataFrame:
    import scipy.io

    if data.startswith(b"MATLAB 7.3"):  # which is HDF5
        found = dict(_variables("", extra("h5py", "hdf5").File(io.BytesIO(data))))
        check_size(sum(max(one.nbytes, 8 * one.size) for one in found.values()))
        is_text = {name for name in found if found[name].attrs.get("MATLAB_class") == b"char"}
        return _side_by_side({k: "" if k in is_text else found[k][()].T for k in found}, notes)
    start, total = 128, 0
    while data.startswith(_MATLAB) and start + 8 <= len(data):  # each variable states its size
        kind, size = struct.unpack_from("<2I", data, start)
        if kind == _COMPRESSED:
            tag = zlib.decompressobj().decompress(data[start + 8 : start + 4096], 8)
            check_size(total := total + int.from_bytes(tag[4:], "little"))
        start += 8 + size
    found = dict(_variables("", scipy.io.loadmat(io.BytesIO(data), simplify_cells=True)))
    return _side_by_side(found, notes)


def _variables(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """With the fields of a structure as `name.field`."""
    if not (isinstance(value, list) or hasattr(value, "items")):
        yield name[1:], value
        return
    for field, own in enumerate(value, 1) if isinstance(value, list) else value.items():
        if not str(field).startswith(("__", "#")):
            yield from _variables(f"{name}.{field}", own)


def _side_by_side(variables: dict[str, Any], notes: list[str]) -> pd.DataFrame:
    """The vectors and matrices of the length that holds the most values."""
    arrays = {name: np.squeeze(value) for name, value in variables.items()}
    arrays = {
        k: one for k, one in arrays.items() if one.ndim in (1, 2) and one.dtype.kind not in "cV"
    }
    lengths = {length for one in arrays.values() for length in one.shape if length}
    if not lengths:
        raise InputError("It holds no vector or matrix of real numbers. Save each column as one.")
    held = {n: sum(one.size for one in arrays.values() if n in one.shape) for n in lengths}
    rows = max(lengths, key=lambda length: (held[length], length))
    check_size(8 * held[rows])
    if others := [name for name in variables if rows not in np.shape(arrays.get(name, 0))]:
        notes.append(f"Left out {', '.join(map(repr, others[:10]))}: no column of {rows} rows.")
    columns = [
        pd.Series(column, name=f"{name}{k}" if one.ndim == 2 else name)
        for name, one in arrays.items()
        if rows in one.shape
        for k, column in enumerate(np.atleast_2d(one.T if len(one) == rows else one), 1)
    ]
    return pd.concat(columns, axis=1)
