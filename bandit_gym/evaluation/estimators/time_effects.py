"""Detecting that the logging policy changed over time, which confounds arms with periods."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from ...core import OfflineDataset
from ...data.checks.propensities import SIGNIFICANCE_LEVEL, list_frequent_arms
from ...data.design import SamplingDesign
from .bounds import bound_mean_weight

_DRIFT_SIGNIFICANCE_LEVEL = 0.01
_BLOCK_COUNTS = (2, 4, 16)
# This many of an arm's first or last samples give its propensity at that end of its period.
_EDGE_SAMPLE_COUNT = 20


class ActivePeriod(NamedTuple):
    """The times from `start` to `stop` inclusive, and every sample's time, shape (n_samples,)."""

    times: np.ndarray
    start: int
    stop: int

    @classmethod
    def from_samples(cls, times: np.ndarray, is_selected: np.ndarray) -> Self:
        """Return the shortest period that contains the samples in the mask `is_selected`."""
        return cls(times, times[is_selected].min(), times[is_selected].max())

    def get_mask(self, rows: np.ndarray | slice | int = slice(None)) -> np.ndarray:
        """Return whether each of `rows` is within the period."""
        return (self.start <= self.times[rows]) & (self.times[rows] <= self.stop)


def has_active_period(weights: np.ndarray, times: np.ndarray, is_ordered: bool) -> bool:
    """Return whether an arm was added or retired during logging.

    Args:
        weights: The arm's importance weights, 0 where it was not selected, shape (n_samples,).
        times: Each sample's time, shape (n_samples,).
        is_ordered: Whether `times` are known not to follow from the actions.
    """
    period = ActivePeriod.from_samples(times, weights > 0)
    low = bound_mean_weight(weights, SIGNIFICANCE_LEVEL)
    high = bound_mean_weight(weights, 1 - SIGNIFICANCE_LEVEL)
    if not low <= period.get_mask().mean() <= high:
        return False
    # A few high weights can hide the deficit in their mean, but not a long absence.
    propensities = 1 / weights[weights > 0][np.argsort(times[weights > 0], kind="stable")]
    p_values = [
        (1 - propensities[:_EDGE_SAMPLE_COUNT].min()) ** np.sum(times < period.start),
        (1 - propensities[-_EDGE_SAMPLE_COUNT:].min()) ** np.sum(times > period.stop),
    ]
    return high < 1 or (is_ordered and min(p_values) < SIGNIFICANCE_LEVEL)


def infer_times(dataset: OfflineDataset, design: SamplingDesign) -> SamplingDesign:
    """Return `design` with the row numbers as its times, if estimated propensities need them.

    They do if the arms' frequencies drift along the rows, by a chi-squared test.
    """
    if dataset.propensities is not None or design.times is not None:
        return design
    times = design.resolve_times(dataset)
    actions = dataset.actions[design.select_independent_rows(dataset.actions)]
    is_selected = actions[:, None] == list_frequent_arms(actions)
    for block_count in _BLOCK_COUNTS if times is not None else ():
        counts = np.array([block.sum(axis=0) for block in np.array_split(is_selected, block_count)])
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        statistic = np.sum((counts - expected) ** 2 / np.maximum(expected, 1))
        p_value = chdtrc((block_count - 1) * (counts.shape[1] - 1), statistic)
        if statistic and p_value < _DRIFT_SIGNIFICANCE_LEVEL:
            return design._replace(times=times)
    return design
