"""Encoding a column of arm or class labels as indices."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core import build_label_index
from .parsing.columns import Column
from .parsing.values import (
    MAX_TOTALS_FRACTION,
    SPREADSHEET_ERROR,
    TOTAL_LABEL,
    Label,
    ParsedValue,
    format_names,
    is_int_or_float,
    matches_pattern,
    normalize_label_text,
    normalize_text,
    parse_value,
    unescape_formula,
    validate_labels,
)

MAX_LABELS = 10_000
# These are also plausible labels, so they are rejected only if unique to the last row.
_SUMMARY = re.compile(r"\W*(all|overall|average|avg|mean|median|count)\W*|.*\b(totals?|sum)\b.*")
_AMOUNT = re.compile(r"[-+$€£¥ ]*\d[\d.,' ]*[%$€£¥ ]*")
_FRACTION = re.compile(r".*[.,]\d*[1-9].*")
_CODE_NAME = re.compile(r"(?i).*(id|code|key|index|number|arm|action|item|product|sku|variant)")
# Numeric actions are a continuous quantity beyond `_MAX_FRACTIONAL_ARMS` distinct fractions, or
# beyond `_MAX_SPARSE_ARMS` distinct values with fewer than `_MIN_ROWS_PER_ARM` rows each.
_MAX_FRACTIONAL_ARMS = 100
_MAX_SPARSE_ARMS = 30
_MIN_ROWS_PER_ARM = 20


def encode_labels(
    column: Column, parameter_name: str, listed_labels: Any = None
) -> tuple[list[Label], np.ndarray]:
    """Map each row of `column` to the index of its label.

    Args:
        column: A column of labels without missing values.
        parameter_name: The name of the user's argument `listed_labels`, for error messages.
        listed_labels: Labels to put first. The column's other labels follow in sorted order.

    Returns:
        The labels, and each row's index into them, of shape (n_rows,).

    Raises:
        ValueError: If an unlisted label is a near-duplicate of another, or a spreadsheet artifact.
    """
    if len(column.unique_values) > MAX_LABELS:
        raise ValueError(
            f"column {column.name!r} has {len(column.unique_values):,} different values, "
            f"but there can be at most {MAX_LABELS:,} {parameter_name}"
        )
    labels = validate_labels(parameter_name, listed_labels)
    index_by_text = build_label_index(map(normalize_text, labels))
    listed_keys = set(map(parse_value, labels))
    values = list(zip(column.unique_values, column.parsed_values, strict=True))
    counts = np.bincount(column.codes)
    unlisted: dict[ParsedValue, Any] = {}
    for code, (raw, parsed) in enumerate(values):
        if parsed in listed_keys:
            continue
        first = unlisted.setdefault(parsed, raw)
        if artifact := _detect_artifact(column, code, counts[code]):
            reason = f"looks like {artifact}; delete such rows, or list it in {parameter_name}"
            column.raise_for_invalid_rows(column.codes == code, reason)
        if normalize_label_text(first) != normalize_label_text(raw):
            column.raise_for_invalid_rows(
                column.codes == code,
                f"may or may not mean {first!r}: list one of them in {parameter_name} to merge "
                f"them, or both to keep them distinct",
            )
    sorted_keys = sorted(unlisted, key=lambda parsed: (isinstance(parsed, str), parsed))
    index_by_key = build_label_index([*map(parse_value, labels), *sorted_keys])
    indices = (index_by_text.get(normalize_text(raw), index_by_key[key]) for raw, key in values)
    labels += convert_labels([unlisted[key] for key in sorted_keys])
    return labels, column.broadcast_to_rows(indices, int)


class ArmIndex:
    """A lookup of `arms` by name. Case is ignored unless it distinguishes arms."""

    def __init__(self, arms: list[Label]) -> None:
        self.arms = arms
        labels = [unescape_formula(arm) for arm in arms]
        self._by_text = build_label_index(map(normalize_text, labels))
        self._by_value = build_label_index(map(parse_value, labels), mark_ambiguous=True)
        self._by_value[None] = -1
        self._joined_labels = "".join(map(str, arms))

    def find_indices(self, names: Iterable[Any]) -> list[int]:
        """Return each name's index in `arms`, or -1."""
        return [
            self._by_text.get(normalize_text(name), self._by_value.get(parse_value(name), -1))
            for name in map(unescape_formula, names)
        ]

    def list_labels_containing(self, text: str) -> list[str]:
        """Return the labels that contain `text`."""
        labels = map(str, self.arms) if text in self._joined_labels else ()
        return [label for label in labels if text in label]


def find_arm_indices(arms: list[Label], names: Iterable[Any]) -> list[int]:
    """Return each name's index in `arms`, or -1."""
    return ArmIndex(arms).find_indices(names)


def parse_actions(column: Column, arms: list[Label], hint: str = "") -> np.ndarray:
    """Return the arm index of each label in `column`, shape (n_rows,). `hint` ends an error."""
    actions = column.broadcast_to_rows(find_arm_indices(arms, column.unique_values), int)
    column.raise_for_invalid_rows(actions < 0, f"is not among the arms {format_names(arms)}{hint}")
    return actions


def validate_discrete_actions(column: Column, listed_arms: list[Label]) -> None:
    """Raise ValueError if the values of `column` beyond `listed_arms` are a continuous quantity."""
    listed = set(map(parse_value, listed_arms))
    texts = [str(value) for value in set(column.parsed_values) - listed]
    if len(texts) <= _MAX_SPARSE_ARMS or not all(map(_AMOUNT.fullmatch, texts)):
        return
    is_sparse = len(column) < _MIN_ROWS_PER_ARM * len(texts)
    if any(map(_FRACTION.fullmatch, texts)):
        is_continuous = is_sparse or len(texts) > _MAX_FRACTIONAL_ARMS
    else:
        is_continuous = is_sparse and not _CODE_NAME.fullmatch(column.name)
    if is_continuous:
        raise ValueError(
            f"action column {column.name!r} has {len(texts):,} different values in {len(column):,} "
            f"rows, so it looks like a continuous quantity. Bin it into a few levels, as with "
            f"pandas.qcut(table[{column.name!r}], 5).astype(str). If each value is an arm, list "
            f"them in arms (at most {MAX_LABELS:,} arms)"
        )


def _detect_artifact(column: Column, code: int, row_count: int) -> str | None:
    """Return a description if the unique value `code` is a spreadsheet artifact, else None."""
    value = column.parsed_values[code]
    is_rare = row_count <= max(1, MAX_TOTALS_FRACTION * len(column))
    is_summary = row_count == 1 and column.codes[-1] == code and matches_pattern(value, _SUMMARY)
    if is_summary or (is_rare and matches_pattern(value, TOTAL_LABEL)):
        return "a row of totals"
    return "a spreadsheet error value" if matches_pattern(value, SPREADSHEET_ERROR) else None


def convert_labels(values: list[Any]) -> list[Label]:
    """Convert `values` to booleans or numbers if that is lossless (unlike `007`), else to text."""
    if all(isinstance(value, bool | np.bool) for value in values):
        return [bool(value) for value in values]
    texts = [normalize_label_text(value) for value in values]
    numbers: list[Any] = [parse_value(text) for text in texts]
    numbers = [int(x) if isinstance(x, float) and x.is_integer() else x for x in numbers]
    is_lossless = all(
        is_int_or_float(number) and math.isfinite(number) and str(number) == text
        for number, text in zip(numbers, texts, strict=True)
    )
    return numbers if is_lossless else [normalize_text(value) for value in values]
