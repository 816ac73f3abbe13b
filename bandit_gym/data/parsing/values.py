"""Parsing a single table value as a number, a category, a label or a missing value."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ...core import MAX_MAGNITUDE

Label = bool | int | float | str
ParsedValue = Label | None

MISSING_TOKENS = ("", "?", "na", "n/a", "#n/a", "nan", "null")
YES_NO_VALUES: dict[ParsedValue, bool] = {"yes": True, "y": True, "no": False, "n": False}
_LITERALS: dict[str, ParsedValue] = {**dict.fromkeys(MISSING_TOKENS), "true": True, "false": False}
# A spreadsheet evaluates text with this prefix as a formula, unless an apostrophe escapes it.
FORMULA_START = r"[-=+@\t\r]"

SPREADSHEET_ERROR = re.compile(r"#[a-z][\w/]*[!?]|err:\d{3}|#{3,}")
TOTAL_LABEL = re.compile(
    r"\W*(grand |sub-?)?(totals?|sum|totaa?le?|gesamt|(gesamt)?summ[ae]|somme|suma|итого|合[計计])"
    r"\W*(\(.*\))?"
)
# A value in more than this fraction of the rows is never the label of a row of totals.
MAX_TOTALS_FRACTION = 0.02
# The string form of a pandas or Python duration that includes days.
_DURATION = re.compile(r"(-?\d{1,9}) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")
_ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([ t]\d\d:\d\d.*)?")


def normalize_text(value: object) -> str:
    """Return `value` as NFKC text, with NUL characters removed and whitespace collapsed."""
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def casefold_text(value: object) -> str:
    """Return `value` as normalized, case-folded text without a trailing period."""
    return normalize_text(value).casefold().removesuffix(".")


def normalize_label_text(value: Any) -> str:
    """Return `value` as normalized text, without the `.0` suffix of a whole number."""
    text = normalize_text(value)
    return text.removesuffix(".0") if is_number(parse_value(value)) else text


def unescape_formula(value: Any) -> Any:
    """Remove the leading apostrophe that escapes a spreadsheet formula, if `value` has one."""
    return value[1:] if isinstance(value, str) and re.match(f"'{FORMULA_START}", value) else value


def parse_value(value: Any) -> ParsedValue:
    """Return `value` as a boolean, a number, case-folded text, or None if it is missing.

    Tables and single rows share this function, so both are encoded identically.
    """
    if isinstance(value, str):
        text = (value if value.isascii() else normalize_text(value).replace("−", "-")).strip()
        try:
            if "_" not in text:  # `float` would parse "1_2" as 12.
                # Integers stay exact: two long codes could round to the same float.
                return int(text) if text.isdigit() and len(text) < 40 else parse_value(float(text))
        except ValueError:
            pass
        text = casefold_text(text)
        return _LITERALS.get(text, text)
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, bool | np.bool):
        return bool(value)
    if isinstance(value, np.timedelta64):  # NumPy registers this type as Integral.
        return parse_value(pd.Timedelta(value))
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return parse_value(float(value))
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, np.datetime64):
        return parse_value(pd.Timestamp(value))
    if isinstance(value, bytes):
        return parse_value(normalize_text(value))
    return None if value is None or value is pd.NA or value is pd.NaT else casefold_text(value)


def is_number(value: ParsedValue) -> bool:
    """Return whether `value` is a boolean or a number of magnitude at most `MAX_MAGNITUDE`."""
    return isinstance(value, int | float) and abs(value) <= MAX_MAGNITUDE


def is_int_or_float(value: ParsedValue) -> bool:
    """Return whether `value` is an int or a float of any magnitude, excluding booleans."""
    return type(value) in (int, float)


def matches_pattern(value: ParsedValue, pattern: re.Pattern[str]) -> bool:
    """Return whether `value` is a string that matches `pattern` in full."""
    return isinstance(value, str) and pattern.fullmatch(value) is not None


def parse_duration(value: ParsedValue) -> ParsedValue:
    """Convert text such as `1 days 02:00:00` to seconds; return any other `value` unchanged."""
    if isinstance(value, str) and (match := _DURATION.fullmatch(value)):
        days, hours, minutes, seconds = map(float, match.groups())
        return timedelta(days, seconds, minutes=minutes, hours=hours).total_seconds()
    return value


def canonicalize_value(value: ParsedValue) -> Any:
    """Return a key that is equal for the same value in another dtype or text format."""
    if isinstance(value, float) and is_number(value) and not value.is_integer():
        rounded = np.float32(value)
        return float(str(rounded)) if math.isclose(rounded, value, rel_tol=1e-14) else value
    if not isinstance(value, str):
        return value
    if _ISO_TIMESTAMP.fullmatch(value):
        timestamp = pd.to_datetime(value.upper(), format="ISO8601", errors="coerce")
        return value if timestamp is pd.NaT else timestamp
    if value.startswith("b'") and value.endswith("'"):
        return parse_value(value[2:-1])
    if re.fullmatch(r"-?\d{1,9} days?", value):
        return parse_duration(f"{value} 0:00:00")
    return YES_NO_VALUES.get(value, parse_duration(unescape_formula(value)))


def to_list(parameter_name: str, values: Any) -> list[Any]:
    """Convert a list-valued argument to a list: None becomes `[]`, and a string `[values]`."""
    if values is None or isinstance(values, str):
        return [] if values is None else [values]
    if not isinstance(values, Iterable) or isinstance(values, set | frozenset):
        raise ValueError(f"{parameter_name} must be a list, got {values!r}")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def validate_labels(parameter_name: str, values: Any) -> list[Label]:
    """Return `values` as a list of distinct labels: non-blank strings or finite numbers."""
    labels = to_list(parameter_name, values)
    for label in labels:
        is_name = isinstance(label, str) and normalize_text(label)
        if not (is_name or isinstance(label, int) or is_number(label)):
            raise ValueError(f"{parameter_name} must be names or finite numbers, got {label!r}")
    if len(set(map(normalize_text, labels))) < len(labels):
        raise ValueError(f"{parameter_name} must differ from each other, got {labels!r}")
    return labels


def format_names(
    names: Sequence[object], max_count: int = 30, format_name: Callable[[object], str] = repr
) -> str:
    """Format the first `max_count` names for a message, followed by the count of the rest."""
    text = ", ".join(format_name(name)[:80] for name in names[:max_count]) or "none"
    return text + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")
