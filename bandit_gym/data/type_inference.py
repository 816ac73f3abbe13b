"""Type inference: whether a column is numeric, categorical, or unusable as a context feature."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from .parsing.columns import Column
from .parsing.values import ParsedValue, is_int_or_float, parse_duration

# A column with at most this many unique values may be categorical, whatever their format.
_MAX_LOW_CARDINALITY = 20
# At most this many unique numbers can be ordinal levels beside a word, as in 2, 3, 4 and 5more.
_MAX_NUMERIC_LEVELS = 12
# Patterns are matched against this many unique texts, up to this length.
_SAMPLE_SIZE = 200
_MAX_TEXT_LENGTH = 60

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?(\b|t).*|\d\d?([-/.])\d\d?\3(\d{4}|\d\d)\b.*|\d+:\d\d\b.*"
    rf"|([a-z]+,? )?({_DAY}\W*{_MONTH}\W*\d\d|{_MONTH}\W*{_DAY}\W+\d\d|{_MONTH}\W+\d{{4}}\b).*"
    rf"|\d{{4}}\W{_MONTH}\W\d.*|\d{{4}} ?[年년].*|\d{{8}}t\d{{4}}.*"
)
# Dates without a year or a day, or with a non-English month. Used only above _MAX_LOW_CARDINALITY.
_LOOSE_DATE = re.compile(
    rf"{_DAY}\W*{_MONTH}|{_MONTH}\W*{_DAY}|\d{{4}}\W?[wqm]\d\d?|\d{{4}}[-/]\d\d?"
    r"|\d\d?\W+(de )?[^\W\d]{3,}\W+(de )?\d{2,4}\b.*"
)
# Such as 1.234,5 or (12) or 5%: numeric in intent, but not safe to parse.
_FORMATTED_NUMBER = re.compile(r"[-+($€£ ]*\d[\d.,' ]*(e[-+]?\d+)?[-)%$€£ ]*")
_DIGITS = re.compile(r"[-+]?\d+([.,' ]\d+)*")
_CURRENCY = (
    r"[a-z]{0,2}[$€£¥₹₽₩₺₪₫₦฿]|usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|rmb|inr|sek|nok|dkk|pln|czk|huf"
    r"|brl|mxn|zar|sgd|hkd|krw|rub|try|aed|idr|isk|ils|thb|php|myr|twd|ngn|kes|egp|sar|ron|bgn"
    r"|uah|ars|clp|cop|pkr|vnd|kr|rs|rp|rm|fr|zł"
)
# A number and its unit, in either order; or several, as in 1h 30m and PT1H30M.
_QUANTITY = re.compile(
    rf"[-+(~≈<>≤≥ ]*(({_CURRENCY})\.? ?-?\d.*|[a-z]{{2,}}\.? \d+[.,]\d+"
    r"|\d[\d.,' ]*[^\d\s].{0,15}|(\d+ ?[a-z]+,? ?){2,4})|p(\d+d)?t([\d.]+[hms])+"
)
_OPEN_ENDED_LEVEL = re.compile(r"\d+ ?(\+|-?(or |and )?-?(more|plus|over|less))|[<>≤≥]=? ?\d+|more")
_PLACEHOLDER = re.compile(r"\W*|\\n|unk(nown)?|missing|nil|n\W?[ad]|<na>|not available|undefined")

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z]I[dD]")
_TIME_NAME = re.compile(r"(?i)(.*[ _.-])?timestamp")
_ROW_NAME = re.compile(r"(?i)index|row|no\.?|unnamed: \d+")
_LOOSE_ID_NAME = re.compile(r"(?i).*(id|idx|key|number|num|nr|no\.?|#|serial|index)|id[ _.-].*")

_ColumnType = Literal["numeric", "categorical", "empty", "datetime", "identifier"]
_REJECTION_REASONS = {
    "empty": "has no values",
    "datetime": "holds dates or times",
    "identifier": "holds identifiers, timestamps or free text: most rows have a unique value",
}


class TypedColumn(NamedTuple):
    """A context column after type inference.

    Attributes:
        column: The source column.
        numbers: Shape (n_rows,), with NaN for missing values. None if the column is categorical.
    """

    column: Column
    numbers: np.ndarray | None


def infer_column_types(
    columns: Iterable[Column], categorical: Collection[str] = ()
) -> Iterator[TypedColumn]:
    """Yield each column with its type, lazily, so that only one is parsed in memory at a time.

    Args:
        columns: The context columns.
        categorical: Names of the columns that are categorical whatever their values.

    Raises:
        ValueError: If a column is unusable as a feature, or holds a value invalid for its type.
    """
    hint = "; to use its values as categories, list the column in categorical"
    for column in columns:
        column_type = None if column.name in categorical else _infer_type(column, is_requested=True)
        if column_type in _REJECTION_REASONS:
            reason = _REJECTION_REASONS[column_type]
            raise ValueError(f"column {column.name!r} {reason}, so leave it out{hint}")
        if column_type == "categorical":
            column.raise_for_spreadsheet_errors()
        yield TypedColumn(column, column.parse_numbers(hint) if column_type == "numeric" else None)


def get_rejection_reason(column: Column, is_requested: bool = True) -> str | None:
    """Return why `column` is unusable as a context feature, or None if it is usable.

    Args:
        column: The column to check.
        is_requested: Whether the user named it. If not, row numbers are detected under any name.
    """
    return _REJECTION_REASONS.get(_infer_type(column, is_requested))


def _infer_type(column: Column, is_requested: bool) -> _ColumnType:
    """Infer the type of `column` from its name and its unique values."""
    if column.find_missing().all():
        return "empty"
    values = column.parsed_values if column.bulk_numbers is None else []
    texts = [text for text in map(parse_duration, values) if isinstance(text, str)]
    if _matches_majority(texts, _DATE) or (
        len(texts) > _MAX_LOW_CARDINALITY and _matches_majority(texts, _LOOSE_DATE)
    ):
        return "datetime"
    if not texts or _are_quantities(texts, len(column)) or _is_mostly_numeric(column, texts):
        return "identifier" if _is_numeric_identifier(column, is_requested) else "numeric"
    is_identifier = _is_high_cardinality(len(column.unique_values), len(column))
    return "identifier" if is_identifier else "categorical"


def _is_mostly_numeric(column: Column, texts: list[str]) -> bool:
    """Return whether `column` is intended as numeric, despite its non-numeric values `texts`."""
    is_numeric = np.array([_has_numeric_format(value) for value in column.parsed_values])
    counts = np.bincount(column.codes)
    words = {
        value: count
        for value, count, is_number in zip(column.parsed_values, counts, is_numeric, strict=True)
        if isinstance(value, str) and not is_number
    }
    level_count = is_numeric.sum()
    are_placeholders = all(map(_PLACEHOLDER.fullmatch, words))
    if level_count > max(_MAX_NUMERIC_LEVELS, len(words)) or (level_count > 2 and are_placeholders):
        return True
    # Among numbers, a rare word is a data entry error, and a frequent word is an ordinal level.
    min_count = max(2, 0.02 * len(column))
    are_levels = all(
        _OPEN_ENDED_LEVEL.fullmatch(word) or words[word] >= min_count for word in words
    )
    is_open_ended = any(map(_OPEN_ENDED_LEVEL.fullmatch, texts))
    if (
        level_count <= _MAX_NUMERIC_LEVELS
        and are_levels
        and (is_open_ended or not are_placeholders)
    ):
        return False
    return bool(counts[is_numeric].sum() > sum(words.values()))


def _matches_majority(texts: list[str], pattern: re.Pattern[str]) -> bool:
    """Return whether more than 60% of a sample of `texts` match `pattern`."""
    sample = texts[:_SAMPLE_SIZE]
    matches = [text for text in sample if len(text) <= _MAX_TEXT_LENGTH and pattern.fullmatch(text)]
    return len(matches) > len(sample) * 0.6


def _has_numeric_format(value: ParsedValue) -> bool:
    """Return whether `value` is a number, a duration, or a formatted number such as `5%`."""
    if isinstance(value := parse_duration(value), str):
        return len(value) <= _MAX_TEXT_LENGTH and _FORMATTED_NUMBER.fullmatch(value) is not None
    return is_int_or_float(value)


def _are_quantities(texts: list[str], row_count: int) -> bool:
    """Return whether `texts` are many numbers with few units, unlike codes, whose letters vary."""
    if len(texts) <= min(_MAX_LOW_CARDINALITY, max(5, row_count / 2)):
        return False
    formats = Counter(_DIGITS.sub("0", text[:_MAX_TEXT_LENGTH]) for text in texts[:_SAMPLE_SIZE])
    is_concentrated = sum(count for _, count in formats.most_common(4)) > 0.8 * formats.total()
    has_unit = bool(re.search(r"[^\d\s.,:/-]", formats.most_common(1)[0][0]))
    has_repeats = len(formats) <= len(texts) / 3
    return is_concentrated and has_repeats and has_unit and _matches_majority(texts, _QUANTITY)


def _is_high_cardinality(unique_count: int, row_count: int) -> bool:
    return unique_count > max(_MAX_LOW_CARDINALITY, row_count / 2)


def _is_numeric_identifier(column: Column, is_requested: bool) -> bool:
    """Return whether `column` holds identifiers; a less specific name needs stronger evidence."""
    if _TIME_NAME.fullmatch(column.name):
        return _is_high_cardinality(len(column.unique_values), len(column))
    has_id_name = _ID_NAME.fullmatch(column.name)
    has_row_name = _ROW_NAME.fullmatch(column.name)
    has_loose_name = has_row_name or _LOOSE_ID_NAME.fullmatch(column.name)
    if is_requested and not (has_id_name or has_loose_name):
        return False
    numbers = column.bulk_numbers
    if numbers is None:
        values = (value if is_int_or_float(value) else np.nan for value in column.parsed_values)
        numbers = column.broadcast_to_rows(values, float)
    numbers = numbers[np.isfinite(numbers)]
    if (numbers != np.rint(numbers)).any():
        return False
    if has_id_name:
        return _is_high_cardinality(len(column.unique_values), len(column))

    unique_count = len(np.unique(numbers))
    if not _is_high_cardinality(unique_count, len(column)):
        return False
    steps = np.diff(numbers)
    is_monotonic = (steps >= 0).all() or (steps <= 0).all()
    is_dense = np.ptp(numbers) < 2 * unique_count
    is_unique = unique_count == len(numbers)
    if has_loose_name:
        return bool(is_monotonic or is_dense or (is_unique and has_row_name))
    # By the birthday bound, measurements in so narrow a range would include duplicates.
    is_narrow = np.ptp(numbers) < len(numbers) ** 2 / 20 or not np.ptp(steps)
    return bool(is_unique and (is_dense or (is_monotonic and is_narrow)))
