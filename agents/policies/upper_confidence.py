"""A softmax over upper confidence bounds."""

import numpy as np

from ..numerics.jit import jit_compile

DEFAULT_ALPHA = 1.2
DEFAULT_TEMPERATURE = 0.1


@jit_compile
def softmax_ucb(
    means: np.ndarray, stds: np.ndarray, masks: np.ndarray, alpha: float, temperature: float
) -> np.ndarray:
    """Select arms by a softmax of their upper confidence bounds, mean + α·std.

    Args:
        means: The expected rewards. Shape (n_observations, n_arms).
        stds: Their standard deviations. Shaped like `means`.
        masks: True for the available arms, at least one in each row. Shaped like `means`.
        alpha: α. A negative value gives lower confidence bounds.
        temperature: The softmax temperature, in standard deviations of the arm with the highest
            bound. At 0 the arms with the highest bound share all probability.

    Returns:
        The action probabilities, shaped like `means`.
    """
    probabilities = np.zeros(means.shape)
    for row in range(len(means)):
        highest_bound = -np.inf
        scale = total = 0.0
        for arm in range(means.shape[1]):
            bound = means[row, arm] + alpha * stds[row, arm]
            probabilities[row, arm] = bound
            if masks[row, arm] and bound > highest_bound:
                highest_bound = bound
                scale = temperature * stds[row, arm]
        for arm in range(means.shape[1]):
            gap = highest_bound - probabilities[row, arm]
            weight = np.exp(-gap / scale) if gap else 1.0
            probabilities[row, arm] = weight if masks[row, arm] else 0.0
            total += probabilities[row, arm]
        for arm in range(means.shape[1]):
            probabilities[row, arm] /= total
    return probabilities
