"""Columns of embeddings. Element i of the column `name` acts as a numeric column `name[i]`."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .columns import Column
from .values import casefold_text, parse_value

SEQUENCE_TYPES = (list, tuple, np.ndarray)
_ELEMENT_NAME = re.compile(r"(.+)\[(\d+)\]")
# As JSON, Python and NumPy write a vector.
_VECTOR_TEXT = re.compile(r"\s*\[\s*[-+]?\.?\d[-+\d\s,.eE]*\]\s*")
# Text with at most this many distinct values may be categories, such as the range "[18, 25]".
_MAX_CATEGORY_COUNT = 20


def split_element_name(name: object) -> tuple[str, int] | None:
    """Return the column and the index in a name such as `embedding[3]`, or None."""
    match = _ELEMENT_NAME.fullmatch(str(name))
    return (match[1], int(match[2])) if match else None


def count_elements(names: Iterable[str]) -> dict[str, int]:
    """Return the size of each embedding whose elements, from 0, are among the column `names`."""
    elements = list(filter(None, map(split_element_name, names)))
    sizes = Counter(name for name, _ in elements)
    incomplete = {name for name, index in elements if index >= sizes[name]}
    return {name: size for name, size in sizes.items() if name not in incomplete}


def holds_embeddings(column: Column) -> bool:
    """Return whether the cells of `column` are sequences, or the text of numeric vectors."""
    if column.series.dtype.kind in "biufmM":
        return False
    first = next((cell for cell in column.series if not _is_missing(cell)), None)
    if not (isinstance(first, str) and _VECTOR_TEXT.fullmatch(first)):
        return isinstance(first, SEQUENCE_TYPES)
    if len(column.unique_values) > _MAX_CATEGORY_COUNT:
        return True
    with suppress(ValueError):
        return parse_embeddings(column).shape[1] > 2
    return False


def parse_embeddings(column: Column) -> np.ndarray:
    """Return the vectors in `column`, of shape (n_rows, size), with NaN for a missing one."""
    cells = column.series.tolist()
    is_present = np.array([not _is_missing(cell) for cell in cells], bool)
    vectors = [_parse_vector(cell) for cell, keep in zip(cells, is_present, strict=True) if keep]
    sizes = np.zeros(len(cells), int)
    sizes[is_present] = list(map(len, vectors))
    column.raise_for_invalid_rows(is_present & (sizes == 0), "is not a list of numbers")
    size = int(np.bincount(sizes[is_present], minlength=1).argmax())
    column.raise_for_invalid_rows(
        is_present & (sizes != size), f"does not have {size} elements, as most rows do"
    )
    matrix = np.full((len(cells), size), np.nan, order="F")
    matrix[is_present] = np.reshape(vectors, (len(vectors), size))
    return matrix


def validate_size(name: str, actual: int, expected: int) -> None:
    """Raise ValueError unless the embedding `name` has `expected` elements, or is missing."""
    if actual not in (0, expected):
        raise ValueError(f"{name!r} must have {expected} elements, as when fitted; got {actual}")


def expand_row(row: Mapping[Any, Any], sizes: Mapping[str, int]) -> Mapping[Any, Any]:
    """Return `row` with the elements of the embeddings that `sizes` lists by name."""
    for name, size in sizes.items():
        keys = [key for key in row if casefold_text(key) == casefold_text(name)]
        if keys and f"{name}[0]" not in row:
            cell = row[name if name in row else keys[0]]
            vector = parse_embeddings(Column(name, pd.Series([cell], dtype=object)))[0].tolist()
            validate_size(name, len(vector), size)
            row = {**row, **{f"{name}[{i}]": x for i, x in enumerate(vector or [None] * size)}}
    return row


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return "[" not in cell and parse_value(cell) is None
    return not isinstance(cell, SEQUENCE_TYPES) and parse_value(cell) is None


def _parse_vector(cell: Any) -> np.ndarray:
    """Return `cell` as floats of shape (size,), or an empty array if it is not a vector."""
    if isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]"):
        cell = text[1:-1].replace(",", " ").replace("null", "nan").split()
    with suppress(TypeError, ValueError):
        if (vector := np.asarray(cell, float)).ndim == 1:
            return vector
    return np.zeros(0)
