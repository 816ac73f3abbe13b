"""Running moments by Welford's method, in an array that compiled functions update in place."""

import numpy as np

from .jit import jit_compile

# Indices into a moments array. Its owner may append further entries.
COUNT, MEAN, SQUARED_DEVIATIONS = range(3)


def create_moments() -> np.ndarray:
    """Return the moments of an empty sample, of shape (3,)."""
    return np.zeros(3)


@jit_compile
def update_moments(moments: np.ndarray, value: float, weight: float = 1.0) -> None:
    """Add `value` to `moments` with `weight`. Equal values keep the variance at exactly 0."""
    deviation = value - moments[MEAN]
    moments[COUNT] += weight
    moments[MEAN] += deviation * weight / moments[COUNT]
    moments[SQUARED_DEVIATIONS] += weight * deviation * deviation * (1 - weight / moments[COUNT])


@jit_compile
def update_moments_batch(moments: np.ndarray, values: np.ndarray) -> None:
    """Add each of `values`, of shape (n_samples,), to `moments`."""
    for value in values:
        update_moments(moments, value)


@jit_compile
def compute_std(moments: np.ndarray) -> float:
    """Return the sample standard deviation, which is 0 for fewer than two values."""
    return np.sqrt(moments[SQUARED_DEVIATIONS] / max(moments[COUNT] - 1, 1))
