"""Thompson sampling (Thompson 1933) from independent normal posteriors."""

import numpy as np

from ..numerics.thompson import estimate_argmax_probabilities


def thompson_sampling(means: np.ndarray, stds: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Give each arm the probability that its draw from N(mean, std²) is the highest.

    The probabilities are frequencies over 1,024 fixed quasi-random draws.

    Args:
        means: The expected rewards. Shape (n_observations, n_arms).
        stds: Their standard deviations. Shaped like `means`.
        masks: True for the available arms, at least one in each row. Shaped like `means`.

    Returns:
        The action probabilities, shaped like `means`.
    """
    return estimate_argmax_probabilities(means, stds, masks)
