"""Inverse-gap weighting (Abe & Long 1999; Foster & Rakhlin 2020)."""

import numpy as np

from ..numerics.jit import jit_compile


@jit_compile
def inverse_gap_weighting(means: np.ndarray, masks: np.ndarray, gamma: float) -> np.ndarray:
    """Give each of K available arms the probability 1/(K + γΔ), where Δ is its gap to the best.

    The best arms share the remaining probability equally.

    Args:
        means: The expected rewards. Shape (n_observations, n_arms).
        masks: True for the available arms, at least one in each row. Shaped like `means`.
        gamma: γ. At 0 the policy is uniform, and higher values are greedier.

    Returns:
        The action probabilities, shaped like `means`.
    """
    probabilities = np.zeros(means.shape)
    for row in range(len(means)):
        mask = masks[row]
        gaps = means[row][mask].max() - means[row]
        is_best = mask & (gaps == 0)
        weights = np.where(mask, 1 / (mask.sum() + gamma * gaps), 0.0)
        probabilities[row] = weights + max(0.0, 1 - weights.sum()) / is_best.sum() * is_best
    return probabilities
