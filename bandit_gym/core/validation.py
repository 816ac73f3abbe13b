"""Argument validation. An invalid value raises a `ValueError` that includes `name`."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

# Squares of values up to this magnitude, and long sums of them, fit in a float32.
MAX_MAGNITUDE = 1e15
# The maximum number of elements in one array: 4 GB of float64.
MAX_VALUES = 500_000_000


def validate_integer(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int from `low` to `high` inclusive. Booleans are rejected."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be an integer {bounds}, got {value!r}")
    return int(value)


def validate_number(
    name: str, value: Any, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
) -> float:
    """Return `value` as a float from `low` to `high` inclusive."""
    if isinstance(value, np.ndarray | np.bool) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, got {value!r}")
    return float(value)


def validate_positive(name: str, value: Any, below: float = MAX_MAGNITUDE) -> float:
    """Return `value` as a float strictly between 0 and `below`."""
    if not isinstance(value, Real) or not 0 < float(value) < below:
        raise ValueError(f"{name} must be a number above 0 and below {below:g}, got {value!r}")
    return float(value)


def validate_boolean(name: str, value: Any) -> bool:
    """Return `value`, a Python or NumPy boolean, as a bool."""
    if not isinstance(value, bool | np.bool):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def validate_choice(name: str, value: T, options: Collection[Any]) -> T:
    """Return `value` if it is one of `options`. Booleans and arrays are rejected."""
    if isinstance(value, bool | np.ndarray) or value not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def validate_numeric_array(
    name: str, value: Any, shape: tuple[int, ...] | None = None
) -> np.ndarray:
    """Return `value` as a real array, of `shape` if given. A real array is not copied."""
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    return array


def validate_finite_array(
    name: str,
    value: Any,
    shape: tuple[int, ...] | None = None,
    low: float = -MAX_MAGNITUDE,
    high: float = MAX_MAGNITUDE,
) -> np.ndarray:
    """Return `value` as a real array, of `shape` if given, with elements from `low` to `high`."""
    array = validate_numeric_array(name, value, shape)
    if array.size and not low <= float(array.min()) <= float(array.max()) <= high:
        index = np.argwhere(~((array >= np.float64(low)) & (array <= np.float64(high))))[0]
        raise ValueError(
            f"{name} must hold finite numbers from {low:g} to {high:g}, "
            f"got {array[tuple(index)]} at index {index.tolist()}"
        )
    return array


def validate_array_size(name: str, *shape: int) -> None:
    """Raise a `ValueError` if an array of `shape` would exceed `MAX_VALUES` elements."""
    if math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{name} would hold {' × '.join(f'{size:,}' for size in shape)} numbers; "
            f"the limit is {MAX_VALUES:,}"
        )


def validate_format_version(source_name: str, version: Any, latest_version: int) -> int:
    """Return the stored `version` of `source_name`, if this release can read it."""
    if isinstance(version, bool) or not isinstance(version, Integral) or int(version) < 1:
        raise ValueError(f"{source_name} has an invalid format version: {version!r}")
    if int(version) > latest_version:
        raise ValueError(
            f"{source_name} has format version {version}, and this release reads up to "
            f"{latest_version}: upgrade bandit-shift-gym"
        )
    return int(version)
