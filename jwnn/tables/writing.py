"""Writing a table of results so that a spreadsheet opens it safely."""

import math
import os
import re
import sys
from typing import BinaryIO

import pandas as pd

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError
from jwnn.tables import cells
from jwnn.tables.layout import Dialect
from jwnn.tables.reading import Table

SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384


def write(
    frame: pd.DataFrame, path: str | os.PathLike[str] | None, *, like: Table | None = None
) -> None:
    """Write CSV to `path`, or to standard output for None; a path in .xlsx gets a workbook.

    With `like`, the separator and the decimal mark are those of that table.
    """
    dialect = like.dialect if like else Dialect()
    if path is None:
        sys.stdout.write(csv_text(frame, dialect))
        return
    with replacing(path) as file:
        if os.fspath(path).lower().endswith(".xlsx"):
            _workbook(frame, file, like)
        else:
            file.write(csv_text(frame, dialect).encode())


def csv_text(frame: pd.DataFrame, dialect: Dialect | None = None, header: bool = True) -> str:
    dialect = dialect or Dialect()
    missing = "NA" if dialect.separator == " " else ""  # a blank would shift the next cells

    def guarded(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        if re.match(cells.FORMULA_START, cell) and cell.strip("-") and not cells.is_number(cell):
            return f"'{cell}"
        return cell or missing

    safe = frame.apply(lambda column: column.map(guarded) if column.dtype.kind == "O" else column)
    return safe.rename(columns=guarded).to_csv(
        header=header,
        index=False,
        sep=dialect.separator,
        decimal=dialect.decimal,
        na_rep=missing,
        lineterminator="\n",
    )


def _workbook(frame: pd.DataFrame, file: BinaryIO, like: Table | None) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) > SHEET_ROWS or frame.shape[1] > SHEET_COLUMNS:
        raise InputError("The table is too large for a spreadsheet. Write it as CSV instead.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    numeric = set(like.frame.select_dtypes("number")) if like else set()
    decimal = like.dialect.decimal if like else "."

    def cell(value: object, was_number: bool = False) -> object:
        # Leading zeros and more than 15 digits mark a code, which a number would spoil.
        if was_number and isinstance(value, str) and not re.fullmatch(r"0\d+|\d{16,}", value):
            value = value if (parsed := cells.number(value, decimal)) is None else parsed
        if not isinstance(value, str | float):
            return None if value is pd.NA else value
        if value == "" or (isinstance(value, float) and math.isnan(value)):
            return None
        # Left alone, openpyxl rounds floats to 16 digits and takes "=..." for a formula.
        typed = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        typed.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"
        return typed

    sheet.append([cell(str(name)) for name in frame.columns])
    was_number = [name in numeric for name in frame.columns]
    for row in frame.itertuples(index=False, name=None):
        sheet.append(list(map(cell, row, was_number, strict=False)))
    book.save(file)
