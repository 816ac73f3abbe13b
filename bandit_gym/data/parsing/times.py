"""Parsing a column of times as ranks, since only their order is used."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .columns import Column
from .values import is_int_or_float, normalize_text

_EXPECTED = "write times as numbers or in ISO 8601, as in 2024-01-31 or 2024-01-31T09:30Z"


def parse_time_ranks(column: Column) -> np.ndarray:
    """Return each row's rank among the distinct times, from 0, shape (n_rows,).

    Raises:
        ValueError: If a time is missing or invalid, or if the order depends on whether dates have
            the day or the month first.
    """
    if column.series.dtype.kind in "mM":
        column.raise_for_invalid_rows(column.series.isna().to_numpy(), "is a missing time")
        return pd.factorize(column.series, sort=True)[0]
    if column.bulk_numbers is not None:
        column.raise_for_invalid_rows(~np.isfinite(column.bulk_numbers), "is a missing time")
        return pd.factorize(column.bulk_numbers, sort=True)[0]
    texts = pd.Series(map(normalize_text, column.unique_values))
    candidates = [_parse_times(texts, "ISO8601")]
    if candidates[0].hasnans:
        column.raise_for_invalid_rows(column.find_missing(), "is a missing time")
        if all(map(is_int_or_float, column.parsed_values)):
            return pd.factorize(column.parse_numbers(), sort=True)[0]
        candidates += [_parse_times(texts, format) for format in _guess_formats(texts[0])]
    best = min(candidates, key=lambda times: times.isna().sum())
    is_invalid = best.isna().to_numpy()[column.codes]
    column.raise_for_invalid_rows(is_invalid, f"is not a time; {_EXPECTED}")
    ranks = pd.factorize(best, sort=True)[0]
    for times in candidates:
        if not times.hasnans:
            column.raise_for_invalid_rows(
                (pd.factorize(times, sort=True)[0] != ranks)[column.codes],
                f"may have the day or the month first; {_EXPECTED}",
            )
    return ranks[column.codes]


def _parse_times(texts: pd.Series, format: str) -> pd.Series:
    return pd.to_datetime(texts, format=format, errors="coerce", utc=True)


def _guess_formats(text: str) -> list[str]:
    """Return the formats that `text` could have, with the month first and with the day first."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        formats = [guess_datetime_format(text, dayfirst=is_first) for is_first in (False, True)]
    return [format for format in formats if format and not format.startswith(("%Y-%d", "%Y/%d"))]
