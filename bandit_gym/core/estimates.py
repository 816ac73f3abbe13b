"""The reward predictions of an agent or a reward model."""

from typing import NamedTuple

import numpy as np


class Estimates(NamedTuple):
    """The estimated expected reward of each arm, with its uncertainty.

    Attributes:
        mean: The point estimates, of shape (n_arms,), or (n_samples, n_arms) for a batch.
        std: Their standard deviations, of the same shape.
    """

    mean: np.ndarray
    std: np.ndarray
