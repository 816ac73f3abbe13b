"""The dependence between logged samples: their clusters and their order in time."""

from typing import NamedTuple

import numpy as np

from ..core import OfflineDataset

# In an independent sequence, at least half of the runs of equal values have 1 or 2 elements.
_MIN_SHORT_RUN_FRACTION = 0.25


class SamplingDesign(NamedTuple):
    """How the samples of a log relate to each other.

    Attributes:
        clusters: Each sample's cluster, numbered from 0 without gaps, shape (n_samples,). None if
            the samples are independent.
        times: Each sample's rank among the distinct times, shape (n_samples,). None if unknown.
        has_inferred_clusters: Whether `clusters` were detected, and not specified.
    """

    clusters: np.ndarray | None = None
    times: np.ndarray | None = None
    has_inferred_clusters: bool = False

    def split_folds(
        self, rng: np.random.Generator, sample_count: int, fold_count: int
    ) -> list[np.ndarray]:
        """Return up to `fold_count` random, non-empty index arrays that keep each cluster whole."""
        order = rng.permutation(sample_count)
        if self.clusters is None:
            return np.array_split(order, min(fold_count, sample_count))
        folds = (rng.permutation(self.clusters.max() + 1) % fold_count)[self.clusters[order]]
        return [order[folds == fold] for fold in np.unique(folds)]

    def select_independent_rows(self, actions: np.ndarray) -> np.ndarray:
        """Return the indices of all samples, or of one per cluster if clusters share an action."""
        if self.clusters is None or measure_concordance(actions, self.clusters) < 0.5:
            return np.arange(len(actions))
        return np.sort(np.unique(self.clusters, return_index=True)[1])

    def resolve_times(self, dataset: OfflineDataset) -> np.ndarray | None:
        """Return `times`, or else the row numbers unless the rows are sorted by what was logged."""
        if self.times is not None:
            return self.times
        rewards = dataset.rewards
        is_high = rewards > min(np.median(rewards), np.nextafter(rewards.max(), -np.inf))
        is_sorted = (
            has_long_runs(dataset.actions)
            or (has_long_runs(is_high) and _is_monotonic(rewards, 0.95))
            or (dataset.propensities is not None and _is_monotonic(dataset.propensities, 1))
        )
        return None if is_sorted else np.arange(len(dataset))


def measure_concordance(actions: np.ndarray, clusters: np.ndarray) -> float:
    """Return Cohen's kappa between each action and the first one of its cluster.

    It is 1 if the action is constant within clusters, and 0 if it is independent of them or if
    chance could explain the agreement. `clusters` are numbered from 0 without gaps.
    """
    first_actions = np.empty(clusters.max() + 1, np.int64)
    first_actions[clusters[::-1]] = actions[::-1]
    pair_count = len(actions) - len(first_actions)
    expected_agreement = float(np.square(np.bincount(actions) / len(actions)).sum())
    if expected_agreement**pair_count > 1e-6:
        return 0.0
    agreement = 1 - np.count_nonzero(actions != first_actions[clusters]) / pair_count
    return float(agreement - expected_agreement) / (1 - expected_agreement)


def has_long_runs(values: np.ndarray) -> bool:
    """Return whether `values` vary and equal ones are adjacent, as after sorting within groups."""
    lengths = np.diff(np.flatnonzero(values[1:] != values[:-1]), prepend=-1, append=len(values) - 1)
    return bool(len(lengths) > 1 and np.mean(lengths <= 2) < _MIN_SHORT_RUN_FRACTION)


def _is_monotonic(values: np.ndarray, min_fraction: float) -> bool:
    """Return whether `values` vary, and `min_fraction` of the steps go in one direction."""
    steps = np.diff(values)
    return bool(steps.any() and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= min_fraction)
