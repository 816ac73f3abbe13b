"""Means with confidence intervals. A NaN, which marks a failed trial, makes every statistic NaN."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95
# Two trials would give an uninformative interval of ±12.7 standard errors.
MIN_TRIALS = 3


class Estimate(NamedTuple):
    """A mean, its standard error, its 95% Student's t interval, and the median.

    The interval is NaN for fewer than three trials.
    """

    mean: float
    sem: float
    low: float
    high: float
    median: float


def estimate_mean(values: ArrayLike, comparison_count: int = 1) -> Estimate:
    """Return the estimate from `values`, shape (n,), with a Bonferroni-corrected interval."""
    sample = np.asarray(values, np.float64)
    mean = float(sample.mean())
    count = len(sample)
    sem = float(sample.std(ddof=1)) / count**0.5 if count > 1 else np.nan
    tail = (1 - CONFIDENCE_LEVEL) / 2 / max(comparison_count, 1)
    margin = sem * float(stdtrit(count - 1, 1 - tail)) if count >= MIN_TRIALS else np.nan
    return Estimate(mean, sem, mean - margin, mean + margin, float(np.median(sample)))


def compute_mean_and_sem(arrays: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the elementwise mean and standard error of `arrays`, with the shape of each.

    Welford's method holds only one array in memory at a time.
    """
    count = 0
    mean = sum_of_squares = np.zeros(())
    for count, array in enumerate(arrays, 1):
        deviation = array - mean
        mean = mean + deviation / count
        sum_of_squares = sum_of_squares + deviation * (array - mean)
    return mean, np.sqrt(sum_of_squares / (count * (count - 1) if count > 1 else np.nan))
