"""Writing a table with added columns, escaping text that a spreadsheet would evaluate."""

import gzip
import json
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from ..parsing.columns import extract_text
from ..parsing.notation import Notation, match_rows
from ..parsing.values import FORMULA_START
from .table import STORED_INDEX_KEY, Table
from .workbook_writer import write_workbook

_SIGNED_NUMBER = (
    "^[-+]([0-9]+([.,' \u00a0\u202f][0-9]{3})*([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?$"
)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_NON_SCALAR_TYPES = (bytes, list, tuple, dict, np.ndarray)


def validate_output_format(file_name: str) -> None:
    """Raise ValueError unless `write_table` supports the suffix of `file_name`."""
    if not file_name.lower().endswith((*_TEXT_SUFFIXES, *_PARQUET_SUFFIXES, ".xlsx")):
        raise ValueError(f"{file_name} must end in .csv, .tsv or .txt (and .gz), .parquet or .xlsx")


def write_table(
    file: BinaryIO, file_name: str, table: Table, added_columns: pd.DataFrame, encoding: str
) -> None:
    """Write `table` and `added_columns` side by side, in the format of the suffix of `file_name`.

    Delimited text is written in `encoding`, with the separator and decimal mark of `table`.
    """
    keeps_unnamed = table.frame.attrs.get(STORED_INDEX_KEY, False)
    levels = [
        level
        for level, name in enumerate(table.frame.index.names)
        if (keeps_unnamed if name is None else name not in table.frame.columns)
    ]
    frame = table.frame.reset_index(levels) if levels else table.frame
    frame = pd.concat([frame.reset_index(drop=True), added_columns.reset_index(drop=True)], axis=1)
    frame.columns = pd.Index(list(map(str, frame.columns)))
    frame.attrs = {}
    lowercase_name = file_name.lower()
    if lowercase_name.endswith(_PARQUET_SUFFIXES):
        _stringify_mixed_columns(frame).to_parquet(file, index=False)
        return
    for index, (name, series) in enumerate(frame.items()):
        if series.dtype.kind == "O" and not isinstance(series.dtype, pd.StringDtype):
            values = [_convert_to_scalar(value, name) for value in series.tolist()]
            frame.isetitem(index, pd.Series(values, dtype=object))
    if lowercase_name.endswith(".xlsx"):
        write_workbook(file, frame)
        return
    notation = table.notation or Notation()
    has_decimal_commas = notation.decimal_mark == "," or notation.has_decimal_commas
    sep = table.sep if table.sep not in (None, " ") else ";" if has_decimal_commas else ","
    is_compressed = lowercase_name.endswith(".gz")
    # By default, gzip would record the name of `file`, which may be a temporary one.
    with (
        gzip.GzipFile(file_name[:-3], "wb", fileobj=file)
        if is_compressed
        else nullcontext(file) as stream
    ):
        _write_delimited(
            stream,
            frame,
            sep="\t" if lowercase_name.endswith((".tsv", ".tsv.gz")) else sep,
            decimal="," if has_decimal_commas else ".",
            encoding=encoding,
        )


def unescape_formulas(table: Table, column_names: list[str]) -> Table:
    """Return `table` without the apostrophes that `write_table` added in `column_names`."""
    frame = table.frame.copy(deep=False)
    for name in column_names:
        series = table.get_column(name).series
        is_escaped = match_rows(extract_text(series), f"^'{FORMULA_START}")
        if is_escaped.any():
            unescaped = series.astype(object).mask(is_escaped, series[is_escaped].str[1:])
            frame.isetitem(frame.columns.get_loc(series.name), unescaped)
    return table.replace_frame(frame)


def _convert_to_scalar(value: Any, column_name: Any) -> Any:
    """Return bytes as text, a list or a mapping as JSON, and any other `value` unchanged."""
    if not isinstance(value, _NON_SCALAR_TYPES):
        return value
    if not isinstance(value, bytes):
        return json.dumps(value, ensure_ascii=False, default=_encode_json_value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise ValueError(
            f"column {column_name!r} has bytes that are not UTF-8 text; write .parquet"
        ) from None


def _encode_json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _write_delimited(file: Any, frame: pd.DataFrame, **options: Any) -> None:
    """Write `frame` with formulas escaped, passing `options` to `DataFrame.to_csv`."""
    header = _escape_formulas(pd.Series(frame.columns)).tolist()
    columns = [_escape_formulas(series) for _, series in frame.items()]
    # The csv module quotes a carriage return only if the line terminator contains one.
    has_carriage_return = any(match_rows(extract_text(series), "\r").any() for series in columns)
    options["lineterminator"] = "\r\n" if has_carriage_return or "\r" in "".join(header) else "\n"
    pd.concat(columns, axis=1).to_csv(file, header=header, index=False, **options)


def _escape_formulas(series: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each text that a spreadsheet would evaluate as a formula."""
    texts = extract_text(series)
    is_formula = match_rows(texts, f"^{FORMULA_START}")
    if is_formula.any():
        is_formula = is_formula & ~match_rows(texts, _SIGNED_NUMBER)
        series = series.astype(object)
        series[is_formula] = "'" + series[is_formula]
    return series


def _stringify_mixed_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert the columns that mix text and other types to strings, as Parquet requires."""
    mixed_names = [
        name
        for name, series in frame.items()
        if 0 < extract_text(series).null_count - series.isna().sum() < series.count()
    ]
    return frame.astype(dict.fromkeys(mixed_names, "string"))
