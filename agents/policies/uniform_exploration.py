"""The ε-greedy policy."""

import numpy as np

from ..numerics.jit import jit_compile


@jit_compile
def epsilon_greedy(means: np.ndarray, masks: np.ndarray, epsilon: float) -> np.ndarray:
    """Give each of K available arms the probability ε/K, and split the rest among the best arms.

    Args:
        means: The expected rewards. Shape (n_observations, n_arms).
        masks: True for the available arms, at least one in each row. Shaped like `means`.
        epsilon: The probability of a uniformly random action.

    Returns:
        The action probabilities, shaped like `means`.
    """
    probabilities = np.zeros(means.shape)
    for row in range(len(means)):
        mask = masks[row]
        is_best = mask & (means[row] == means[row][mask].max())
        probabilities[row] = epsilon / mask.sum() * mask + (1 - epsilon) / is_best.sum() * is_best
    return probabilities
