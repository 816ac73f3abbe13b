"""Bounds on the rewards, and on the mean of the importance weights."""

import numpy as np

from .intervals import Bounds, ErrorDistribution


def estimate_reward_bounds(rewards: np.ndarray) -> Bounds:
    """Return the minimum and maximum reward that are plausible, given `rewards`.

    Each tail extends past the observed extreme by that extreme's distance from the fifth most
    extreme reward. Constant rewards are treated as binary, with the other outcome unobserved.
    """
    low, high = get_range(rewards)
    if low == high:
        return (min(low, 0), max(high, 0)) if low else (0.0, 1.0)
    if ((rewards == low) | (rewards == high)).all():
        return low, high
    sorted_rewards = np.sort(rewards)
    return float(2 * low - sorted_rewards[:5][-1]), float(2 * high - sorted_rewards[-5:][0])


def bound_mean_weight(
    weights: np.ndarray, probability: float, clusters: np.ndarray | None = None
) -> float:
    """Return the confidence bound at quantile `probability` for the mean of `weights`."""
    mean = float(weights.mean())
    terms = (weights - mean) / len(weights)
    terms = terms if clusters is None else np.bincount(clusters, terms)
    error = ErrorDistribution.from_terms(terms, get_range(terms))
    return mean + error.compute_quantile(probability)


def get_range(values: np.ndarray | float) -> Bounds:
    """Return the minimum and the maximum of `values`."""
    return float(np.min(values)), float(np.max(values))
