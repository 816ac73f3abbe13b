"""Number formatting for every report. Precision follows magnitude, as rewards have any unit."""

import math

_SIGNIFICANT_DIGITS = 3
_MAX_DECIMAL_PLACES = 12
# Magnitudes outside this range are written in scientific notation.
_MIN_FIXED_POINT = 1e-4
_MAX_FIXED_POINT = 1e7


def count_decimal_places(resolution: float) -> int:
    """Return the decimal places (0 to 12) that show the first digit of `resolution` > 0."""
    return min(max(-math.floor(math.log10(resolution)), 0), _MAX_DECIMAL_PLACES)


def get_format_spec(value: float, error: float = math.nan) -> str:
    """Return a format spec that shows three digits of `value` and at least one of `error`."""
    magnitude = max(map(abs, filter(math.isfinite, (value, error))), default=0.0)
    if not magnitude:
        return ".1f"
    if not _MIN_FIXED_POINT <= magnitude < _MAX_FIXED_POINT:
        return f".{_SIGNIFICANT_DIGITS - 1}e"
    decimal_places = max(1, _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(magnitude)))
    if error > magnitude / _MAX_FIXED_POINT:  # A smaller `error` is floating-point noise.
        decimal_places = max(decimal_places, count_decimal_places(error))
    return f".{decimal_places}f"


def format_number(value: float) -> str:
    """Format `value` with at least three significant digits; return "" for NaN."""
    return "" if math.isnan(value) else format(value, get_format_spec(value))


def format_fixed_point(
    value: float, decimal_places: int, *, signed: bool = False, unit: str = ""
) -> str:
    """Format `value` with thousands separators and no negative zero; return "-" for NaN.

    Args:
        value: The number to format.
        decimal_places: Digits after the decimal point.
        signed: Whether a non-negative value gets a plus sign.
        unit: A suffix, such as "%".
    """
    return "-" if math.isnan(value) else f"{value:{'+' * signed}z,.{decimal_places}f}{unit}"


def format_statistic(value: float) -> str:
    """Format `value` with four significant digits, or as an integer from 1,000; "-" for NaN."""
    return f"{value:.4g}" if abs(value) < 1000 else format_fixed_point(value, 0)
