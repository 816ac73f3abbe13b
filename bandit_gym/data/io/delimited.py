"""Reading delimited text. Each line is a row, a blank line or a preamble line, or an error."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..parsing.values import format_names
from .headers import (
    HEAD_ROWS,
    RequiredColumns,
    Row,
    find_header_index,
    get_modal_field_count,
    validate_preamble,
)
from .table import Table

MAX_LINE_BYTES = 2**22
# The separator of columns that are aligned with runs of spaces or tabs.
_WHITESPACE_RUN = r"\s+"
_SPACE_SEPARATORS = (_WHITESPACE_RUN, " ")
_SEPARATORS = (",", ";", "|", "\t", *_SPACE_SEPARATORS)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_HEAD = re.compile(rb"(?:\s*[^\r\n]{1,%d}){0,%d}" % (MAX_LINE_BYTES, 2 * HEAD_ROWS))


class _SeparatorFit(NamedTuple):
    """How well a separator splits a file's first lines.

    Attributes:
        score: The number of required names in the header, then the fraction of regular rows.
        field_count: The number of fields in a regular row.
    """

    score: tuple[int, float]
    field_count: int


def read_delimited(
    source_name: str, data: bytes, sep: str | None, header: bool, required: RequiredColumns
) -> Table:
    """Parse UTF-8 `data` into a table of strings, detecting the separator if `sep` is None."""
    with _override_field_size_limit():
        prefix = data[: _HEAD.match(data).end()]  # type: ignore[union-attr]
        if sep in (None, " "):
            candidates = _SPACE_SEPARATORS if sep else _SEPARATORS
            sep = _detect_separator(source_name, prefix, candidates, header, required)
        head = _parse_head(prefix, sep)
        header_index = find_header_index(head, required) if header and head else 0
        skipped = validate_preamble(source_name, "line", head, header_index) if head else ()
        body_rows = head[header_index + header :]
        if not body_rows:
            raise ValueError(f"{source_name} has no rows")
        first_row = head[header_index]
        reference_row = _select_reference_row(first_row, body_rows)
        if sep == _WHITESPACE_RUN:
            data = _collapse_whitespace(data)
            sep = " "
        elif sep != " " and f"{sep} ".encode() in _find_line(prefix, first_row.number)[0]:
            data = _replace_outside_quotes(rb'(?<=%b) +(?=")' % re.escape(sep.encode()), b"", data)
        frame = _parse_body(source_name, data, sep, reference_row, body_rows[0].number)
    field_count = len(reference_row.fields)
    if header:
        frame.columns = [*first_row.fields, *[""] * field_count][:field_count]
    else:
        frame.columns = range(field_count)
    return Table(source_name, frame, "line", first_row.number if header else None, skipped, sep)


def _detect_separator(
    source_name: str,
    prefix: bytes,
    candidates: tuple[str, ...],
    header: bool,
    required: RequiredColumns,
) -> str:
    """Return the candidate that yields the most required names, then the most regular rows."""
    heads = {sep: head for sep in candidates if (head := _parse_head(prefix, sep))}
    fits = {sep: _score_separator(sep, head, header, required) for sep, head in heads.items()}
    if not fits:
        return candidates[0]
    best = max(fits, key=lambda sep: fits[sep].score)
    tied = [sep for sep, fit in fits.items() if fit.score == fits[best].score]
    tied = [sep for sep in tied if fits[sep].field_count > 1 and sep in ",;|\t"]
    if "," in tied and len(tied) > 1 and not re.search(rb"\D,|,\D", prefix):
        tied.remove(",")  # Every comma is inside a number.
    if len(tied) > 1 and "\t" not in tied:
        raise ValueError(
            f"{source_name} could be split at any of {format_names(tied)}; pass sep= (--sep)"
        )
    return tied[-1] if tied else best


def _score_separator(
    sep: str, head: list[Row], header: bool, required: RequiredColumns
) -> _SeparatorFit:
    """Score `sep` by the rows `head` that splitting at it produces."""
    header_index = find_header_index(head, required) if header else 0
    match_count = required.count_matches(head[header_index])
    rows = head[header_index:] if match_count else head
    field_count = len(rows[0].fields) if match_count else get_modal_field_count(head)
    regularity = sum(len(row.fields) == field_count for row in rows) / len(rows)
    # Any text fits one column, and most text splits at spaces: without a match, both rank last.
    if not match_count and (field_count == 1 or (sep in _SPACE_SEPARATORS and regularity < 1)):
        regularity = regularity / HEAD_ROWS if min(field_count, len(head[0].fields)) > 1 else 0
    return _SeparatorFit((match_count, regularity), field_count)


def _select_reference_row(first_row: Row, body_rows: list[Row]) -> Row:
    """Return the row whose field count all rows must have, allowing for trailing separators."""
    field_count = get_modal_field_count(body_rows)
    modal_row = next(row for row in body_rows if len(row.fields) == field_count)
    shorter, longer = sorted([first_row.fields, modal_row.fields], key=len)
    extra_fields = longer[len(shorter) :]
    return modal_row if extra_fields and not "".join(extra_fields).strip() else first_row


def _parse_head(prefix: bytes, sep: str) -> list[Row]:
    """Return the first `HEAD_ROWS` non-blank rows of `prefix`."""
    if sep == _WHITESPACE_RUN:
        return _parse_head(_collapse_whitespace(prefix), " ")
    rows = (row for row in _iterate_rows(prefix, sep) if "".join(row.fields).strip())
    return list(islice(rows, HEAD_ROWS))


def _iterate_rows(
    data: bytes, sep: str, first_line: int = 1, strict: bool = False
) -> Iterator[Row]:
    """Yield the rows of `data` with Python's CSV parser, numbering lines from `first_line`."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline="")
    reader = csv.reader(text, delimiter=sep, skipinitialspace=sep != " ", strict=strict)
    line_number = first_line
    try:
        for fields in reader:
            yield Row(line_number, fields)
            line_number = first_line + reader.line_num
    except csv.Error as error:
        raise csv.Error(
            f'line {line_number} has a quote (") that is not closed, or text after one ({error})'
        ) from None


def _parse_body(
    source_name: str, data: bytes, sep: str, reference_row: Row, first_line: int
) -> pd.DataFrame:
    """Parse the non-blank rows from `first_line` on with Arrow, indexed by line number."""
    offset = _find_line(data, first_line).start()
    field_count = len(reference_row.fields)
    blank_indices: list[int] = []

    def skip_blank_row(row: pyarrow.csv.InvalidRow) -> str:
        blank_indices.append(row.number - 1)
        return "error" if row.text.replace(sep, "").replace('""', "").strip() else "skip"

    def iterate_line_numbers() -> Iterator[int]:
        """Validate and number the rows in Python: the slow path for errors and multiline values."""
        for row in _iterate_rows(data[offset:], sep, first_line, strict=True):
            if len(row.fields) != field_count and "".join(row.fields).strip():
                raise ValueError(
                    f"{source_name}, line {row.number} has {len(row.fields)} "
                    f"field{'s' * (len(row.fields) > 1)}, but line {reference_row.number} has "
                    f"{field_count} when split at {sep!r}: {sep.join(row.fields)[:80]!r}"
                )
            yield row.number

    names = list(map(str, range(field_count)))
    try:
        arrow_table = pyarrow.csv.read_csv(
            pa.py_buffer(data)[offset:],
            # Arrow reports row numbers only when single-threaded.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=MAX_LINE_BYTES, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_blank_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        list(iterate_line_numbers())
        raise
    lines = np.arange(first_line, first_line + len(arrow_table) + len(blank_indices))
    if len(lines) != _count_lines(data, offset):
        lines = np.fromiter(iterate_line_numbers(), int)
    frame = arrow_table.to_pandas(types_mapper=pd.ArrowDtype)
    frame.index = np.delete(lines, blank_indices)
    return _drop_blank_rows(frame, arrow_table)


def _drop_blank_rows(frame: pd.DataFrame, arrow_table: pa.Table) -> pd.DataFrame:
    """Return the rows of `frame` that have a non-whitespace value in its Arrow source table."""
    has_value = np.zeros(len(frame), bool)
    for texts in arrow_table.columns:
        has_value |= pc.not_equal(pc.utf8_trim_whitespace(texts), "").to_numpy()
        if has_value.all():
            return frame
    return frame[has_value]


def _count_lines(data: bytes, offset: int) -> int:
    """Count the lines of `data` from `offset` on, with LF, CR or CRLF line endings."""
    count = data.count(b"\n", offset) + (not data.endswith((b"\n", b"\r")))
    return count + (data.count(b"\r", offset) - data.count(b"\r\n", offset) if b"\r" in data else 0)


def _find_line(data: bytes, line_number: int) -> re.Match[bytes]:
    return next(islice(_LINE.finditer(data), line_number - 1, None))


def _collapse_whitespace(data: bytes) -> bytes:
    """Replace unquoted runs of spaces and tabs with one space, and strip each line."""
    data = _replace_outside_quotes(rb"[ \t]{2,}|\t", b" ", data)
    return _replace_outside_quotes(rb"(?<![^\r\n]) | (?![^\r\n])", b"", data)


def _replace_outside_quotes(pattern: bytes, replacement: bytes, data: bytes) -> bytes:
    return re.sub(rb'("[^"]*")|' + pattern, lambda match: match[1] or replacement, data)


@contextmanager
def _override_field_size_limit() -> Iterator[None]:
    """Set the `csv` module's global field size limit to `MAX_LINE_BYTES` temporarily."""
    previous_limit = csv.field_size_limit(MAX_LINE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)
