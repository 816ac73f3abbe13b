"""Parsing a table column, with errors that name the first invalid row."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core import MAX_MAGNITUDE
from .notation import DecimalMark, NormalizedNumbers, Notation, cast_to_floats
from .values import (
    SPREADSHEET_ERROR,
    YES_NO_VALUES,
    Label,
    ParsedValue,
    is_number,
    matches_pattern,
    normalize_text,
    parse_duration,
    parse_value,
)


class Column:
    """An untyped column. Numbers are cast in bulk; otherwise each unique value is parsed once.

    Args:
        name: The column name in error messages.
        series: The raw values, indexed by the row identifiers that error messages show.
        notation: The format of numbers that are stored as text.
        row_term: The term for a row in error messages: "row" or "line".
    """

    def __init__(
        self, name: str, series: pd.Series, notation: Notation | None = None, row_term: str = "row"
    ) -> None:
        self.name = name
        self.series = series
        self._row_term = row_term
        self._notation = notation or Notation()

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def _factorization(self) -> tuple[np.ndarray, list[Any]]:
        try:
            codes, unique_values = pd.factorize(self.series, use_na_sentinel=False)
        except (TypeError, NotImplementedError):
            raise ValueError(f"column {self.name!r} must hold one value in each cell") from None
        return codes, unique_values.to_numpy(object).tolist()

    @property
    def codes(self) -> np.ndarray:
        """Each row's index into `unique_values`, of shape (n_rows,)."""
        return self._factorization[0]

    @property
    def unique_values(self) -> list[Any]:
        """The unique raw values, in order of first appearance."""
        return self._factorization[1]

    @cached_property
    def parsed_values(self) -> list[ParsedValue]:
        """The result of `parse_value` for each of `unique_values`."""
        return [parse_value(value) for value in self.unique_values]

    def broadcast_to_rows(self, results: Iterable[Any], dtype: type = bool) -> np.ndarray:
        """Expand `results`, one for each unique value, to an array of shape (n_rows,)."""
        return np.fromiter(results, dtype, len(self.unique_values))[self.codes]

    def find_missing(self, labels: Iterable[Label] = ()) -> np.ndarray:
        """Return a mask of the rows with a missing value, except tokens listed in `labels`."""
        exempt = {normalize_text(label) for label in labels if parse_value(label) is None}
        if not exempt and self.bulk_numbers is not None:
            return np.isnan(self.bulk_numbers)
        return self.broadcast_to_rows(
            parsed is None and not (isinstance(raw, str | bytes) and normalize_text(raw) in exempt)
            for raw, parsed in zip(self.unique_values, self.parsed_values, strict=True)
        )

    def raise_for_invalid_rows(self, is_invalid: np.ndarray, reason: str) -> None:
        """Raise ValueError with the first row in the mask `is_invalid`, its value and `reason`."""
        if not is_invalid.any():
            return
        row = is_invalid.argmax()
        other_count = is_invalid.sum() - 1
        value = self.series.iloc[row : row + 1].tolist()[0]
        is_empty = pd.isna(value) is True or not normalize_text(value)
        raise ValueError(
            f"column {self.name!r}, {self._row_term} {self.series.index[row]}"
            f"{f' and {other_count:,} more' if other_count else ''}: "
            f"{'an empty cell' if is_empty else repr(value)[:80]} {reason}"
        )

    def raise_for_spreadsheet_errors(self) -> None:
        """Raise ValueError if a row holds an error value such as `#DIV/0!`."""
        is_error = (matches_pattern(value, SPREADSHEET_ERROR) for value in self.parsed_values)
        reason = "is a spreadsheet error value; fix or clear such cells"
        self.raise_for_invalid_rows(self.broadcast_to_rows(is_error), reason)

    @cached_property
    def _normalized(self) -> NormalizedNumbers:
        return self._notation.normalize_numbers(pc.ascii_trim_whitespace(extract_text(self.series)))

    @cached_property
    def _native_numbers(self) -> np.ndarray | None:
        """The rows as floats, or None unless they are numeric or in Python's notation."""
        if self.series.dtype.kind in "biuf":
            return self.series.to_numpy(float, na_value=np.nan)
        is_castable = _has_text_dtype(self.series) and self._notation == Notation()
        return cast_to_floats(extract_text(self.series)) if is_castable else None

    @cached_property
    def bulk_numbers(self) -> np.ndarray | None:
        """The rows as floats of shape (n_rows,), or None if a vectorized cast cannot parse them."""
        if self._native_numbers is not None or not _has_text_dtype(self.series):
            return self._native_numbers
        return cast_to_floats(self._normalized.texts)

    @property
    def decimal_mark(self) -> DecimalMark | None:
        """The decimal mark, or None if the numbers are already in Python's notation."""
        return self._normalized.decimal_mark if self._native_numbers is None else None

    def parse_numbers(self, hint: str = "", allow_yes_no: bool = True) -> np.ndarray:
        """Return the rows as floats of shape (n_rows,), with NaN for missing values.

        Args:
            hint: A suffix for the error message about a non-numeric value.
            allow_yes_no: Whether a column of yes and no is parsed as 1 and 0.

        Raises:
            ValueError: If a value is ambiguous, non-numeric or exceeds `MAX_MAGNITUDE`.
        """
        if self._native_numbers is None:
            self.raise_for_invalid_rows(
                self._normalized.is_ambiguous,
                "is ambiguous, as the point may separate thousands; use one number format in "
                'the column, or pass decimal="." or decimal="," (--decimal)',
            )
        numbers = self.bulk_numbers
        if numbers is None:
            numbers = self._parse_unique_numbers(allow_yes_no)
        is_invalid = abs(numbers) > MAX_MAGNITUDE
        if is_invalid.any():
            self.raise_for_spreadsheet_errors()
            first_invalid = str(self.series.iloc[is_invalid.argmax()])
            if "," in first_invalid and not self._notation.decimal_mark:
                hint = f'; decimal="," or decimal="." (--decimal) sets the decimal mark{hint}'
            self.raise_for_invalid_rows(
                is_invalid,
                f"is not a plain number like -1234.5 (no unit or word, and at most "
                f"{MAX_MAGNITUDE:g} in magnitude){hint}",
            )
        return numbers

    def _parse_unique_numbers(self, allow_yes_no: bool) -> np.ndarray:
        """Return floats of shape (n_rows,): NaN if missing, and infinity if non-numeric."""
        column = self
        if self.decimal_mark:
            texts = self._normalized.texts.to_numpy()
            merged = np.where(pd.isna(texts), self.series.to_numpy(object), texts)
            column = Column(self.name, pd.Series(merged, dtype=object))
        values = [parse_duration(value) for value in column.parsed_values]
        if allow_yes_no and set(values) <= {*YES_NO_VALUES, 0, 1, None}:
            values = [YES_NO_VALUES.get(value, value) for value in values]
        numbers = (math.nan if x is None else x if is_number(x) else math.inf for x in values)
        return column.broadcast_to_rows(numbers, float)


def extract_text(series: pd.Series) -> pa.ChunkedArray:
    """Return the strings in `series` as an Arrow array, with nulls for all other values."""
    if _has_text_dtype(series):
        texts = pa.array(series, from_pandas=True)
    elif series.dtype.kind == "O":
        texts = pa.array([x if isinstance(x, str) else None for x in series.tolist()], pa.string())
    else:
        texts = pa.nulls(len(series), pa.string())
    return texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts])


def _has_text_dtype(series: pd.Series) -> bool:
    return isinstance(series.dtype, pd.StringDtype) or series.dtype.kind == "U"
