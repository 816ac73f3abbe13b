"""Each arm's mean reward, for agents that ignore the observation."""

import numpy as np

from bandit_gym import OfflineDataset

from ..state import Stateful, StorageKeys
from .jit import jit_compile


class ArmMeans(Stateful):
    """The sample count and total reward of each arm.

    Args:
        n_arms: The number of arms.
        log: An offline dataset to start from. The parameter's name is a key in saved files.
    """

    type_id = "ArmMeans"
    storage_keys = StorageKeys(counts="counts", totals="totals")

    def __init__(self, n_arms: int, log: OfflineDataset | None = None) -> None:
        self.counts = np.zeros(n_arms)
        self.totals = np.zeros(n_arms)
        if log:
            self.add_dataset(log)

    def add_sample(self, arm: int, reward: float) -> None:
        self.counts[arm] += 1
        self.totals[arm] += reward

    def add_dataset(self, dataset: OfflineDataset) -> None:
        np.add.at(self.counts, dataset.actions, 1)
        np.add.at(self.totals, dataset.actions, dataset.rewards)

    def add_arm(self) -> None:
        self.counts = np.append(self.counts, 0)
        self.totals = np.append(self.totals, 0)

    @property
    def means(self) -> np.ndarray:
        """The mean rewards, of shape (n_arms,); 0 for an arm without samples."""
        return self.totals / np.maximum(self.counts, 1)

    @property
    def standard_errors(self) -> np.ndarray:
        """1/√n, the standard errors at unit noise; infinite for an arm without samples."""
        return _compute_inverse_sqrt(self.counts)


@jit_compile
def _compute_inverse_sqrt(counts: np.ndarray) -> np.ndarray:
    """Return 1/√`counts`. Compiled code divides by zero without a warning."""
    return 1 / np.sqrt(counts)


@jit_compile
def replace_infinite_bounds(bounds: np.ndarray) -> np.ndarray:
    """Return `bounds` with every non-finite entry set to one finite value above all the others."""
    max_bound = 0.0
    for bound in bounds:
        if np.isfinite(bound):
            max_bound = max(max_bound, bound)
    return np.where(np.isfinite(bounds), bounds, 2 * max_bound + 1)
