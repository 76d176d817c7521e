"""Writing a table of results so that a spreadsheet opens it safely."""

import gzip
import math
import os
import re
import sys
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import BinaryIO

import pandas as pd
from pandas.api.types import infer_dtype

from jwnn._support.atomic import replacing
from jwnn._support.errors import InputError, extra
from jwnn.tables import cells
from jwnn.tables.reading import Table
from jwnn.tables.text import Dialect

SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384


def write(
    frame: pd.DataFrame, path: str | os.PathLike[str] | None, *, like: Table | None = None
) -> None:
    """Write CSV to `path`, or what .xlsx, .parquet or .gz asks for. None is standard output.

    With `like`, the separator and the decimal mark are those of that table.
    """
    dialect = like.dialect if like else Dialect()
    if path is None:
        sys.stdout.write(csv_text(frame, dialect))
        return
    suffix = os.path.splitext(path)[1].lower()
    with replacing(path) as file:
        if suffix == ".xlsx":
            _workbook(_typed(frame, like), file)
        elif suffix == ".parquet":
            extra("pyarrow", "parquet")
            typed = _typed(frame, like).replace("", None).infer_objects()
            mixed = [name for name, own in typed.items() if "mixed" in infer_dtype(own)]
            typed.astype(dict.fromkeys(mixed, "string")).to_parquet(file, index=False)
        else:
            data = csv_text(frame, dialect).encode()
            file.write(gzip.compress(data) if suffix == ".gz" else data)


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


def _typed(frame: pd.DataFrame, like: Table | None) -> pd.DataFrame:
    """With numbers for the text in those columns that `like` read as numbers."""
    if not like or like.is_typed:
        return frame

    def typed(cell: object) -> object:
        # Leading zeros and more than 15 digits mark a code, which a number would spoil.
        if not isinstance(cell, str) or re.fullmatch(r"0\d+|\d{16,}", cell):
            return cell
        return cell if (value := cells.number(cell, like.dialect.decimal)) is None else value

    numeric = set(like.frame.select_dtypes("number"))
    return frame.apply(lambda column: column.map(typed) if column.name in numeric else column)


def _workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) > SHEET_ROWS or frame.shape[1] > SHEET_COLUMNS:
        raise InputError("The table is too large for a spreadsheet. Write it as CSV instead.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if pd.isna(value) is True or (isinstance(value, str) and not value):
            return None
        if isinstance(value, int | date | time | timedelta | Decimal) and not getattr(
            value, "tzinfo", 0
        ):
            return value
        # Left alone, openpyxl rounds floats to 16 digits and takes "=..." for a formula.
        typed = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        typed.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"
        return typed

    for row in chain([map(str, frame.columns)], frame.astype(object).itertuples(False, None)):
        sheet.append(list(map(cell, row)))
    book.save(file)
