"""Writing an XLSX sheet. A value that no typed cell holds exactly is stored as text."""

import datetime as dt
import math
import re
from decimal import Decimal
from typing import Any, BinaryIO

import pandas as pd

_MAX_ROWS = 2**20
_MAX_COLUMNS = 2**14
_MAX_DIGITS = 15
_MAX_CHARACTERS = 2**15 - 1
# Serial dates start in 1900, and readers disagree before its nonexistent February 29.
_MIN_DATE = (1900, 3)
_ILLEGAL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A reader decodes _xHHHH_ to that character, and XML converts a carriage return to a line feed.
_ESCAPED_CHARACTER = re.compile("_(?=x[0-9A-Fa-f]{4}[_\r])|\r")
_HINT = "write .csv or .parquet"


def write_workbook(file: BinaryIO, frame: pd.DataFrame) -> None:
    """Write `frame` to `file` as one sheet.

    Raises:
        ValueError: If `frame` is too large, or has a text that a cell cannot hold.
    """
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(frame) >= _MAX_ROWS or frame.shape[1] > _MAX_COLUMNS:
        raise ValueError(
            f"a sheet holds fewer than {_MAX_ROWS:,} rows, of {_MAX_COLUMNS:,} columns; {_HINT}"
        )
    columns = []
    for name, series in frame.items():
        values = [name, *series.astype(object).where(series.notna(), None)]
        columns.append([_convert_value(value, name, row) for row, value in enumerate(values)])
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def create_cell(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return value
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # Otherwise "=1+1" would be stored as a formula.
        return cell

    for row_values in zip(*columns, strict=True):
        sheet.append([create_cell(value) for value in row_values])
    workbook.save(file)


def _convert_value(value: Any, column_name: Any, row_number: int) -> Any:
    """Return `value` if a typed cell holds it, and otherwise its escaped text."""
    if _fits_typed_cell(value):
        return value
    text = format(value, "f") if isinstance(value, Decimal) else str(value)
    text = _ESCAPED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if len(text) > _MAX_CHARACTERS or _ILLEGAL_CHARACTER.search(text):
        raise ValueError(
            f"a sheet cannot hold row {row_number} of column {column_name!r}, which has a control "
            f"character or a text of more than {_MAX_CHARACTERS:,} characters; {_HINT}"
        )
    return text


def _fits_typed_cell(value: Any) -> bool:
    """Return whether an empty, number, date or time cell holds `value` without loss."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return abs(value) < 10**_MAX_DIGITS and Decimal(f"{float(value):.{_MAX_DIGITS}g}") == value
    if isinstance(value, dt.timedelta):
        return value >= dt.timedelta(0) and not value % dt.timedelta(milliseconds=1)
    if isinstance(value, dt.date) and (value.year, value.month) < _MIN_DATE:
        return False
    if isinstance(value, dt.datetime | dt.time):
        has_submilliseconds = value.microsecond % 1000 or getattr(value, "nanosecond", 0)
        return value.tzinfo is None and not has_submilliseconds
    return value is None or isinstance(value, dt.date)
