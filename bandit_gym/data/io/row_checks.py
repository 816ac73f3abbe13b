"""Detecting misplaced rows: data in place of the header, a second header, and totals."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..parsing.columns import Column, extract_text
from ..parsing.values import (
    MAX_TOTALS_FRACTION,
    TOTAL_LABEL,
    Label,
    casefold_text,
    format_names,
    matches_pattern,
    normalize_text,
    parse_value,
)
from .headers import (
    HEAD_ROWS,
    NO_HEADER_HINT,
    Row,
    create_second_header_error,
    flag_data_fields,
    is_mostly_data,
)
from .table import Table

# With fewer nonzero terms, a value equals the sum of the others by coincidence too often.
_MIN_SUMMANDS = 5
_SAMPLE_ROWS = 10_000


def validate_header(table: Table, required: Sequence[object]) -> None:
    """Raise ValueError if `table` lacks a `required` column, or has no header, or has two."""
    missing = [name for name in required if not table.match_columns(name)]
    location = f"{table.row_term} {table.header_row}"
    if table.header_row is not None and _is_header_data(table, required, bool(missing)):
        prefix = f"no column {format_names(missing)}, and " if missing else ""
        raise ValueError(
            f"{table.source_name} has {prefix}no header: {location} looks like data "
            f"({format_names(table.column_names, 5)}). {NO_HEADER_HINT}"
        )
    if missing:
        subject = f"its header, {location}," if table.skipped else "it"
        are_positions = table.header_row and all(str(name).isdigit() for name in missing)
        raise ValueError(
            f"{table.source_name} has no column {format_names(missing)}; {subject} has "
            f"{format_names(table.column_names)}{f'. {NO_HEADER_HINT}' if are_positions else ''}"
        )
    if table.header_row is not None:
        _reject_second_header(table, list(map(table.resolve_name, required)) or table.column_names)


def _is_header_data(table: Table, required: Sequence[object], lacks_required: bool) -> bool:
    """Return whether the row that was read as the header looks like a data row."""
    header = list(table.frame.columns)
    names = set(table.column_names)
    numbers = [value for value in map(parse_value, header) if isinstance(value, int | float)]
    body = (Row(0, fields) for fields in table.frame.head(HEAD_ROWS).to_numpy(object).tolist())
    # A second header is excluded, as it would make every name recur in its column.
    flags = flag_data_fields(
        header, [row for row in body if not names <= set(row.non_empty_fields)]
    )
    is_range = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    if is_range and sum(flags.values()) == len(numbers):
        return False  # These are default column labels, as pandas writes them.
    checked_names = set() if lacks_required else set(map(table.resolve_name, required)) or names
    checked_flags = [flags[i] for i in flags if normalize_text(header[i]) in checked_names]
    return len(flags) > 1 and is_mostly_data(flags) and all(checked_flags)


def _reject_second_header(table: Table, required: list[str]) -> None:
    """Raise ValueError if a row repeats most column names, including all `required` ones."""
    frame = table.frame
    names = {name for name in table.column_names if isinstance(parse_value(name), str)}
    raw_names = [str(name) for name in frame.columns if normalize_text(name) in names]
    variants = {*raw_names, *names, *(f"\ufeff{name}" for name in raw_names)}
    value_set = pa.array(sorted(variants), pa.string())
    # Most values of a second header are column names, so a few columns suffice as a prefilter.
    indices = {*range(min(3, frame.shape[1])), -1}
    masks = [pc.is_in(extract_text(frame.iloc[:, i]), value_set).to_numpy() for i in indices]
    rows = frame[np.any(masks, axis=0)]
    counts = sum(pc.is_in(extract_text(series), value_set).to_numpy() for _, series in rows.items())
    for number, *fields in rows[counts > max(1, len(names) / 2)].itertuples(name=None):
        texts = {normalize_text(value).lstrip("\ufeff") for value in fields}
        if names.intersection(required) <= texts:
            raise create_second_header_error(
                table.source_name, table.row_term, table.header_row, number
            )


def reject_totals_rows(table: Table, labels: Collection[Label]) -> None:
    """Raise ValueError if the first row or one of the last three is totals and has no `labels`."""
    exempt = set(map(casefold_text, labels))
    for row in sorted({0, *range(max(0, len(table) - 3), len(table))}):
        values = table.frame.iloc[row].tolist()
        parsed = {i: value for i, value in enumerate(map(parse_value, values)) if value is not None}
        if not parsed or exempt.intersection(map(casefold_text, values)):
            continue
        first = min(parsed)
        has_total_label = matches_pattern(parsed[first], TOTAL_LABEL)
        is_labeled = has_total_label and _is_rare(table, first, values[first])
        texts = [i for i in parsed if isinstance(parsed[i], str) and isinstance(values[i], str)]
        is_atypical = len(parsed) < len(values) or any(_is_rare(table, i, values[i]) for i in texts)
        if is_labeled or (is_atypical and any(_is_column_sum(table, row, i) for i in parsed)):
            raise ValueError(
                f"{table.source_name}, {table.row_term} {table.frame.index[row]} is a row of "
                f"totals ({format_names([values[i] for i in parsed], 5)}); delete it"
            )


def _is_rare(table: Table, column_index: int, value: object) -> bool:
    """Return whether `value` is in at most `MAX_TOTALS_FRACTION` of a sample of its column."""
    sample = table.frame.iloc[:: 1 + len(table) // _SAMPLE_ROWS, column_index]
    return bool((sample == value).sum() <= max(1, MAX_TOTALS_FRACTION * len(sample)))


def _is_column_sum(table: Table, row_index: int, column_index: int) -> bool:
    """Return whether the value at these indices is the sum of the other values in its column."""
    series = table.frame.iloc[:, column_index]
    with suppress(ValueError):
        # A check on the first rows avoids parsing most columns in full.
        sample = series.iloc[[row_index, *range(1, min(HEAD_ROWS, len(series) - 3))]]
        total, *others = abs(Column("", sample, table.notation).parse_numbers())
        if not total > 2 * np.nanmax([0, *others]):
            return False
        numbers = np.nan_to_num(Column("", series, table.notation).parse_numbers())
        terms = np.delete(numbers, row_index)
        is_large = np.count_nonzero(terms) >= _MIN_SUMMANDS and total > 2 * abs(terms).max()
        return bool(is_large and np.isclose(numbers[row_index], terms.sum(), rtol=1e-4, atol=0))
    return False
