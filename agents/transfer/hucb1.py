"""HUCB1 (Shivaswamy & Joachims 2012)."""

from typing import Any

import numpy as np

from bandit_gym.core import Problem

from ..online.ucb1 import UCB1
from ..state import StorageKeys


class HUCB1(UCB1):
    """UCB1 on each arm's H offline samples and n online pulls: mean + √(2 ln(H + t) / (H + n)).

    Args:
        *args: The observation space, the action space and the offline dataset.
        **settings: `seed`, and `reward_range` as for `UCB1`.
    """

    type_id = "HUCB1"
    hyperparameter_keys = StorageKeys(settings="settings")
    storage_keys = StorageKeys(offline_counts="logged")

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.offline_counts = self.arm_means.counts.copy()

    def _get_time_step(self) -> np.ndarray:
        step = (self.arm_means.counts - self.offline_counts).sum() + 1
        return self.offline_counts + step

    def _grow(self, problem: Problem) -> None:
        super()._grow(problem)
        self.offline_counts = np.append(self.offline_counts, 0)
