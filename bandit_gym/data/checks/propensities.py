"""Tests of recorded propensities against the logged actions.

With true propensities, an arm's importance weight 1[a = arm] / p has a mean of at most 1 over the
rows where the arm is available, and over any region of contexts. The tests bet on a higher mean.
Their e-values are valid for any skewness, and for a logging policy that learns.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core import OfflineDataset

SIGNIFICANCE_LEVEL = 1e-5
# Rounded propensities cannot explain a mean importance weight that is off by this factor.
MAX_WEIGHT_RATIO = 1.15
# The regional test allows for rounding row by row, so it needs less of a margin.
_MAX_REGIONAL_RATIO = 1.05
_BET_FRACTIONS = np.geomspace(1e-4, 0.5, 13)
_MAX_ARMS = 12
_BIN_COUNT = 8
_MAX_LINEAR_FEATURES = 200
_MAX_INTERACTING_FEATURES = 12
_RULE = "Each propensity must be the probability of its row's action."


def validate_mean_weights(dataset: OfflineDataset, rows: np.ndarray, arm_names: list[str]) -> None:
    """Raise ValueError if an arm's mean weight on `rows` is significantly above 1."""
    assert dataset.propensities is not None
    actions = dataset.actions[rows]
    weights = 1 / dataset.propensities[rows]
    counts = np.bincount(actions)
    totals = np.full(len(counts), len(rows))
    if dataset.masks is not None:
        totals = dataset.masks.select_rows(rows).count_available_rows()[: len(counts)]
    means = np.bincount(actions, weights) / np.maximum(totals, 1)
    threshold = math.log(len(_BET_FRACTIONS) / SIGNIFICANCE_LEVEL)
    for arm in np.flatnonzero(means > MAX_WEIGHT_RATIO):
        excess = weights[actions == arm] / MAX_WEIGHT_RATIO - 1
        other_count = totals[arm] - counts[arm]
        gains = (np.log1p(f * excess).sum() + other_count * np.log1p(-f) for f in _BET_FRACTIONS)
        if max(gains) > threshold:
            count = np.count_nonzero(dataset.actions == arm)
            raise ValueError(
                f"the propensities of arm {arm_names[arm]} imply about {count / means[arm]:,.0f} "
                f"rows, but it has {count:,}, so its importance weights average {means[arm]:.3g} "
                f"and not 1. {_RULE} Omit them to have them estimated."
            )


class Contradiction(NamedTuple):
    """A region of one feature in which an arm's mean importance weight is too high."""

    log_e_value: float
    feature: int
    arm: int
    mean_weight: float

    def describe(self, arm_names: list[str]) -> tuple[int, str]:
        """Return `feature`, and sentences that describe the contradiction."""
        excess = f"{self.mean_weight:.2g} times as often as they imply"
        return self.feature, f"arm {arm_names[self.arm]} occurs {excess}. {_RULE}"


class RegionalWeightTest:
    """A test of the most frequent arms' mean importance weights within regions of contexts.

    Args:
        dataset: Independent samples with propensities, in random order.
    """

    def __init__(self, dataset: OfflineDataset) -> None:
        assert dataset.propensities is not None
        self._arms = list_frequent_arms(dataset.actions)
        self._is_available = query_availability(dataset, self._arms)
        upper_bounds = dataset.propensities + _estimate_rounding_error(dataset.propensities)
        self._weights = (dataset.actions[:, None] == self._arms) / upper_bounds[:, None]
        self._excess = (self._weights / _MAX_REGIONAL_RATIO - 1) * self._is_available
        # Shape (n_samples, n_bets, n_arms): each sample's term of a log e-value.
        self._gains = np.log1p(_BET_FRACTIONS[4::2, None] * self._excess[:, None])

    def is_contradicted(self, is_inside: np.ndarray) -> bool:
        """Return whether the samples in the mask `is_inside` contradict their propensities."""
        gains = self._gains[is_inside].sum(axis=0)
        return bool(gains.max() > math.log(gains.size / SIGNIFICANCE_LEVEL))

    def search_features(self, features: np.ndarray) -> Contradiction | None:
        """Return the strongest significant contradiction in `features`, (n_samples, n_features).

        The regions are ranges of each feature, and of a fitted combination of them for each arm.
        """
        varying = np.flatnonzero(np.ptp(features, axis=0))
        if not len(varying):
            return None
        results = [self._search_ranges(features[:, i], slice(None), i) for i in varying.tolist()]
        train, test = slice(len(features) // 2), slice(len(features) // 2, None)
        inputs = features[:, varying[:_MAX_LINEAR_FEATURES]].astype(np.float64)
        inputs = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
        left, right = np.triu_indices(min(inputs.shape[1], _MAX_INTERACTING_FEATURES), 1)
        inputs = np.column_stack([inputs, inputs[:, left] * inputs[:, right]])
        gram = inputs[train].T @ inputs[train] + 10 * np.eye(inputs.shape[1])
        coefficients = np.linalg.solve(gram, inputs[train].T @ np.minimum(self._excess[train], 10))
        sources = varying[np.append(np.arange(inputs.shape[1] - len(left)), left)]
        for column in coefficients.T:
            feature = sources[abs(column).argmax()]
            results.append(self._search_ranges(inputs[test] @ column, test, feature))
        test_count = len(results) * self._gains[0].size * math.comb(_BIN_COUNT + 1, 2)
        best = max(results)
        return best if best.log_e_value > math.log(test_count / SIGNIFICANCE_LEVEL) else None

    def _search_ranges(self, values: np.ndarray, rows: slice, feature: int) -> Contradiction:
        """Return the strongest evidence among the ranges of quantiles of `values` on `rows`."""
        edges = np.sort(values)[np.arange(1, _BIN_COUNT) * len(values) // _BIN_COUNT]
        bins = np.searchsorted(edges, values) + (values == values.max())
        bins = np.minimum(bins, _BIN_COUNT - 1)
        gains = self._gains[rows]
        sums = np.tensordot(np.arange(_BIN_COUNT + 1)[:, None] > bins, gains, 1)
        starts, stops = np.triu_indices(_BIN_COUNT + 1, 1)
        log_e_values = sums[stops] - sums[starts]
        index, _, arm = np.unravel_index(log_e_values.argmax(), log_e_values.shape)
        is_inside = (starts[index] <= bins) & (bins < stops[index]) & self._is_available[rows, arm]
        mean_weight = self._weights[rows, arm][is_inside].sum() / max(is_inside.sum(), 1)
        return Contradiction(log_e_values.max(), int(feature), int(self._arms[arm]), mean_weight)


def list_frequent_arms(actions: np.ndarray) -> np.ndarray:
    """Return the indices of the `_MAX_ARMS` most frequent of the arms in `actions`."""
    arms, counts = np.unique(actions, return_counts=True)
    return arms[np.argsort(-counts, kind="stable")[:_MAX_ARMS]]


def query_availability(dataset: OfflineDataset, arms: np.ndarray) -> np.ndarray:
    """Return whether each of `arms` is available, shape (n_samples, len(arms))."""
    if dataset.masks is None:
        return np.ones((len(dataset), len(arms)), bool)
    return np.column_stack([dataset.masks.is_available(arm) for arm in arms])


def _estimate_rounding_error(propensities: np.ndarray) -> float:
    """Return half a unit in the last decimal place of `propensities`, from the second place on."""
    for digits in range(2, 7):
        if np.allclose(propensities, propensities.round(digits), rtol=1e-7, atol=0):
            return 0.5 * 10.0**-digits
    return 0.0
