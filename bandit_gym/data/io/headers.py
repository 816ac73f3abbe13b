"""Locating the header among a file's first rows, and validating the preamble above it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..parsing.values import casefold_text, normalize_text, parse_value
from .table import NameKey

MAX_PREAMBLE_ROWS = 20
# Header detection uses this many non-blank rows from the start of a file.
HEAD_ROWS = 100
NO_HEADER_HINT = (
    "If the header is missing, pass header=False (--no-header), and the columns are named 0, 1, …"
)


class Row(NamedTuple):
    """The fields of a row, and the 1-based number of the line on which it starts."""

    number: int
    fields: Sequence[Any]

    @property
    def non_empty_fields(self) -> list[str]:
        return [text for text in map(normalize_text, self.fields) if text]


@dataclass(frozen=True)
class RequiredColumns:
    """The column names that the caller requires, and the key by which names are compared."""

    names: Sequence[object] = ()
    key: NameKey = casefold_text

    def count_matches(self, row: Row) -> int:
        """Count the required names in `row`, except numeric ones, which a data row may hold."""
        names = map(str, self.names)
        keys = {self.key(name) for name in names if isinstance(parse_value(name), str)}
        return len(keys.intersection(map(self.key, row.non_empty_fields))) if keys else 0


def get_modal_field_count(rows: Sequence[Row]) -> int:
    """Return the most frequent number of fields in `rows`."""
    return Counter(len(row.fields) for row in rows).most_common(1)[0][0]


def find_header_index(head: Sequence[Row], required: RequiredColumns) -> int:
    """Return the index of the first row with the most required names; a full row breaks ties."""
    candidates = head[: MAX_PREAMBLE_ROWS + 1]
    field_count = get_modal_field_count(head)
    counts = [len(row.non_empty_fields) for row in candidates]
    scores = []
    for row, count in zip(candidates, counts, strict=True):
        is_regular = len(row.fields) == field_count and count > max(counts) / 2
        scores.append((required.count_matches(row), count == max(counts) or is_regular))
    return scores.index(max(scores))


def validate_preamble(
    source_name: str, row_term: str, head: Sequence[Row], header_index: int
) -> tuple[str, ...]:
    """Return a description of the rows above the header, or an empty tuple if there are none.

    Raises:
        ValueError: If one of those rows is another header or holds data.
    """
    header = head[header_index]
    names = set(map(casefold_text, header.non_empty_fields))
    for row in head[:header_index]:
        fields = row.non_empty_fields
        texts = {casefold_text(text) for text in fields if isinstance(parse_value(text), str)}
        if len(names & texts) > max(1, len(fields) / 2):
            raise create_second_header_error(source_name, row_term, row.number, header.number)
        if len(fields) > 1 and is_mostly_data(
            flag_data_fields(row.fields, head[header_index + 1 :])
        ):
            raise ValueError(
                f"{source_name}, {row_term} {row.number} holds data, but precedes the header "
                f"on {row_term} {header.number}. {NO_HEADER_HINT}"
            )
    numbers = ", ".join(str(row.number) for row in head[:header_index])
    return (f"{row_term}{'s' * (header_index > 1)} {numbers} above the header",) if numbers else ()


def create_second_header_error(
    source_name: str, row_term: str, first_number: object, second_number: object
) -> ValueError:
    """Return the error for a table with headers on rows `first_number` and `second_number`."""
    return ValueError(
        f"{source_name}, {row_term} {second_number} is a second header after {row_term} "
        f"{first_number}, as in concatenated exports; merge them under one header"
    )


def flag_data_fields(fields: Sequence[Any], body: Sequence[Row]) -> dict[int, bool]:
    """Map each non-missing field's index to whether it is numeric or recurs in `body`'s column."""
    return {
        index: not isinstance(value, str)
        or any(parse_value(row.fields[index]) == value for row in body if index < len(row.fields))
        for index, value in enumerate(map(parse_value, fields))
        if value is not None
    }


def is_mostly_data(data_flags: dict[int, bool]) -> bool:
    """Return whether more than half of the flags from `flag_data_fields` are set."""
    return sum(data_flags.values()) > len(data_flags) / 2
