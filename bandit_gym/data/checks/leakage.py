"""Detecting context features that were recorded after the decision."""

from collections.abc import Iterator

import numpy as np

from ...core import OfflineDataset
from .propensities import list_frequent_arms, query_availability

_MIN_SAMPLE_COUNT = 30
_MIN_SET_COUNT = 10
_SIGNIFICANCE_LEVEL = 1e-9
# An extreme value of at least this frequency is a feature's default, such as 0 or "not opened".
_MIN_DEFAULT_FRACTION = 0.2


def find_collinear_features(
    features: np.ndarray, rewards: np.ndarray, min_correlation: float = 0.95
) -> list[int]:
    """Return the indices of the `features` whose absolute correlation with `rewards` is higher."""
    covariances = (rewards - rewards.mean()) @ features / len(rewards)
    scales = np.array([column.std(dtype=np.float64) for column in features.T]) * rewards.std()
    is_correlated = (abs(covariances) > min_correlation * scales) & (scales > 0)
    is_correlated &= (np.ptp(features, axis=0) > 0) & (np.ptp(rewards) > 0)
    return np.flatnonzero(is_correlated).tolist() if len(rewards) >= _MIN_SAMPLE_COUNT else []


def find_reward_indicators(features: np.ndarray, dataset: OfflineDataset) -> list[int]:
    """Return the indices of the `features` that are set only with a reward, or that restate it."""
    rewards = dataset.rewards
    is_event = rewards != rewards[abs(rewards).argmin()]
    is_binary = len(np.unique(rewards)) == 2
    indices = find_collinear_features(features, rewards, 0.95 if is_binary else 0.9999)
    for index, is_set in _iterate_set_masks(features):
        # With one arm, the feature could be what the logging policy used to choose well.
        if (
            is_event[is_set].mean() >= 0.99
            and is_event[~is_set].mean() <= 0.5
            and is_event.mean() ** is_set.sum() < _SIGNIFICANCE_LEVEL
            and np.ptp(dataset.actions[is_set])
        ):
            indices.append(index)
    return indices


def find_arm_dependent_features(
    features: np.ndarray, dataset: OfflineDataset
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each feature that is never set with some arm, with a mask of the rows where it is set.

    Args:
        features: Shape (n_samples, n_features).
        dataset: The same samples.
    """
    arms = list_frequent_arms(dataset.actions)
    is_chosen = dataset.actions[:, None] == arms
    is_available = query_availability(dataset, arms)
    frequencies = is_chosen.sum(axis=0) / is_available.sum(axis=0)
    for index, is_set in _iterate_set_masks(features):
        counts = np.bincount(dataset.actions[is_set], minlength=arms.max() + 1)[arms]
        if counts.all():
            continue
        p_values = (1 - frequencies) ** is_available[is_set].sum(axis=0)
        # An arm that can set an outcome also leaves it unset, unlike a rule that selects the arm.
        is_optional = (is_chosen.sum(axis=0) > 1.1 * counts)[counts > 0].all()
        if is_optional and (p_values[counts == 0] < _SIGNIFICANCE_LEVEL).any():
            yield index, is_set


def _iterate_set_masks(features: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield a feature's index and where it differs from its default, for each possible default."""
    for index, values in enumerate(np.ascontiguousarray(features.T)):
        for default in (values.min(), values.max()):
            is_set = values != default
            if _MIN_SET_COUNT <= is_set.sum() <= (1 - _MIN_DEFAULT_FRACTION) * len(values):
                yield index, is_set
