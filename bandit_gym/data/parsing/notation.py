"""Numbers stored as text: decimal marks, thousands separators and ambiguous values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .values import MISSING_TOKENS

DecimalMark = Literal[".", ","]

# Thousands separators that can never be a decimal mark.
_GROUP_SEPARATORS = " '’\u00a0\u202f"
_MISSING_TEXTS = pa.array(sorted({*MISSING_TOKENS, *map(str.upper, MISSING_TOKENS)}))


class NormalizedNumbers(NamedTuple):
    """A text column with its numbers converted to Python's notation.

    Attributes:
        texts: The converted text of each row.
        decimal_mark: The original decimal mark, or None if no text changed.
        is_ambiguous: Shape (n_rows,). Whether a point could be a thousands separator.
    """

    texts: pa.ChunkedArray
    decimal_mark: DecimalMark | None
    is_ambiguous: np.ndarray


@dataclass(frozen=True)
class Notation:
    """The specified or inferred number format of a table.

    Attributes:
        decimal_mark: The user-specified decimal mark. The other mark then separates thousands.
        has_decimal_commas: Whether some number in the table is valid only with a decimal comma.
        has_ambiguous_points: Whether `1.500` could mean 1500.
    """

    decimal_mark: DecimalMark | None = None
    has_decimal_commas: bool = False
    has_ambiguous_points: bool = False

    def normalize_numbers(self, texts: pa.ChunkedArray) -> NormalizedNumbers:
        """Remove the thousands separators in `texts`, and convert decimal marks to points."""
        is_ambiguous = np.zeros(len(texts), bool)
        has_commas = pc.any(pc.match_substring(texts, ",")).as_py()
        certain_mark = self.decimal_mark or (_infer_grouped_mark(texts) if has_commas else None)
        mark = certain_mark
        if mark is None and self.has_decimal_commas and not _requires_mark(texts, "."):
            mark = ","
        if mark is None:
            if self.has_ambiguous_points and not _requires_mark(texts, "."):
                is_ambiguous = _match_numbers(texts, r"[1-9]\d{0,2}\.\d{3}")
            return NormalizedNumbers(texts, None, is_ambiguous)

        separators = _GROUP_SEPARATORS + ({".": ",", ",": "."}[mark] if certain_mark else "")
        integer_part = rf"(\d*|[1-9]\d{{0,2}}([{separators}]\d{{3}})+)"
        is_valid = _match_numbers(texts, rf"{integer_part}([{mark}]\d+)?([eE][-+]?\d+)?")
        if mark == ",":
            is_ambiguous = _match_numbers(texts, r"\d*\.\d+") & ~is_valid
        ungrouped = pc.replace_substring_regex(texts, f"[{separators}]", "")
        result = pc.if_else(is_valid, pc.replace_substring(ungrouped, mark, "."), texts)
        return NormalizedNumbers(result, None if result.equals(texts) else mark, is_ambiguous)


def infer_notation(columns: Sequence[pa.ChunkedArray], sep: str | None) -> Notation:
    """Infer a table's notation from its text columns and its field separator `sep`."""
    has_commas = any(_requires_mark(texts, ",") for texts in columns)
    # Spreadsheets export with semicolons in locales whose decimal mark is a comma.
    lacks_points = sep == ";" and not any(_requires_mark(texts, ".") for texts in columns)
    return Notation(has_decimal_commas=has_commas, has_ambiguous_points=has_commas or lacks_points)


def cast_to_floats(texts: pa.ChunkedArray) -> np.ndarray | None:
    """Return floats of shape (n_rows,), or None unless each text is a number or a missing token."""
    if len(texts) > 100 and cast_to_floats(texts[:100]) is None:
        return None  # A failing cast is slow, so a prefix is tried first.
    is_missing = pc.is_in(texts, _MISSING_TEXTS)
    try:
        nullable = pc.if_else(is_missing, None, texts) if pc.any(is_missing).as_py() else texts
        return pc.cast(nullable, pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def match_rows(texts: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Return a mask of shape (n_rows,) of the non-null `texts` that contain `pattern`."""
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy()


def _match_numbers(texts: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Return a mask of the `texts` that consist of an optional sign and `pattern`."""
    return match_rows(texts, rf"^ *[-+−]?{pattern} *$")


def _requires_mark(texts: pa.ChunkedArray, mark: str) -> bool:
    """Return whether some number in `texts` is valid only with the decimal mark `mark`."""
    if len(texts) > 1000 and _requires_mark(texts[:1000], mark):
        return True
    candidates = texts.filter(pc.match_substring(texts, mark))
    decimal = rf"(\d*|\d{{1,3}}([.,{_GROUP_SEPARATORS}]\d{{3}})+)[{mark}]\d+([eE][-+]?\d+)?"
    is_grouped_integer = _match_numbers(candidates, rf"[1-9]\d{{0,2}}([{mark}]\d{{3}})+")
    return bool((_match_numbers(candidates, decimal) & ~is_grouped_integer).any())


def _infer_grouped_mark(texts: pa.ChunkedArray) -> DecimalMark | None:
    """Return the decimal mark of a number with both marks, such as `1.234,5`, or None."""
    if _match_numbers(texts, r"\d{1,3}(\.\d{3})+,\d+").any():
        return ","
    return "." if _match_numbers(texts, r"\d{1,3}(,\d{3})+\.\d+").any() else None
