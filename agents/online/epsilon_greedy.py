"""The ε-greedy agent."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import Estimates, OfflineDataset, validate_number

from ..policies import epsilon_greedy
from ..state import StorageKeys
from .model_agent import ModelAgent


class EpsilonGreedy(ModelAgent):
    """An agent that selects the arm with the highest predicted reward, or with probability ε any.

    Args:
        epsilon: The probability of a uniformly random action.
        **settings: `model=`, which is a class or class name from `agents.models`, or any
            scikit-learn regressor; `seed=`; and the model's hyperparameters.
    """

    type_id = "EpsilonGreedy"
    hyperparameter_keys = StorageKeys(epsilon="epsilon")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        epsilon: float = 0.05,
        **settings: Any,
    ) -> None:
        self.epsilon = validate_number("epsilon", epsilon, 0, 1)
        super().__init__(observation_space, action_space, offline_dataset, **settings)

    def _apply_policy(self, estimates: Estimates, masks: np.ndarray) -> np.ndarray:
        return epsilon_greedy(estimates.mean, masks, self.epsilon)
