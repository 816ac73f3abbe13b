"""Reading one sheet of a workbook."""

import io
from datetime import date, datetime
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum

from ..parsing.values import format_names
from .headers import HEAD_ROWS, RequiredColumns, Row, find_header_index, validate_preamble
from .table import Table


def read_workbook(
    file_name: str, content: bytes, sheet: str | int | None, header: bool, required: RequiredColumns
) -> Table:
    """Read `sheet` or, if it is None, the one sheet that best matches the `required` columns."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [info.name for info in workbook.sheets_metadata if info.typ == SheetTypeEnum.WorkSheet]
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        sheet = names[sheet]
    if sheet is not None and sheet not in names:
        raise ValueError(f"{file_name} has no sheet {sheet!r}; it has {format_names(names)}")
    sheets = {name: _read_rows(workbook, name) for name in names if sheet in (None, name)}
    heads = {name: rows[:HEAD_ROWS] for name, rows in sheets.items() if len(rows) > header}
    if not heads:
        raise ValueError(f"{file_name} has no rows")

    indices = {name: find_header_index(heads[name], required) if header else 0 for name in heads}
    scores = {}
    for name, head in heads.items():
        has_multiple_columns = any(len(row.non_empty_fields) > 1 for row in head)
        scores[name] = (required.count_matches(head[indices[name]]), has_multiple_columns)
    name, *tied = (name for name in heads if scores[name] == max(scores.values()))
    if tied:
        raise ValueError(
            f"{file_name} has a matching table on {len(tied) + 1} sheets, "
            f"{format_names([name, *tied])}; select one with sheet= (--sheet)"
        )
    skipped = validate_preamble(file_name, "row", heads[name], indices[name])
    skipped += tuple(f"sheet {other!r}" for other in heads if other != name)
    header_number, columns = heads[name][indices[name]] if header else (None, None)
    body = sheets[name][indices[name] + header :]
    row_numbers = [row.number for row in body]
    frame = pd.DataFrame([row.fields for row in body], row_numbers, columns, dtype=object)
    return Table(file_name, frame, "row", header_number, skipped)


def _read_rows(workbook: CalamineWorkbook, sheet_name: str) -> list[Row]:
    """Return the non-blank rows of a sheet."""
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [
        Row(number, [_convert_cell(value) for value in values])
        for number, values in enumerate(rows, 1)
        if any(not isinstance(value, str) or value.strip() for value in values)
    ]


def _convert_cell(value: Any) -> Any:
    """Restore the type of a cell: a workbook stores integers as floats, and midnight as a date."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, CellError):
        return value.value
    if type(value) is date:
        return datetime(value.year, value.month, value.day)
    return str(value) if isinstance(value, bool) else value
