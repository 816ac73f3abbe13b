"""Thompson sampling on any reward model."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import Estimates, OfflineDataset, validate_number

from ..policies import thompson_sampling
from ..state import StorageKeys
from .model_agent import ModelAgent


class ThompsonSampling(ModelAgent):
    """An agent that selects each arm with the probability that it is the best.

    The arms' expected rewards are taken to be independent and normal, with the model's means and
    standard deviations.

    Args:
        alpha: A factor on the standard deviations. Higher values explore more.
        **settings: `model=`, which is a class or class name from `agents.models`, or any
            scikit-learn regressor; `seed=`; and the model's hyperparameters.
    """

    type_id = "ThompsonSampling"
    hyperparameter_keys = StorageKeys(alpha="alpha")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        alpha: float = 1.0,
        **settings: Any,
    ) -> None:
        self.alpha = validate_number("alpha", alpha, 0)
        super().__init__(observation_space, action_space, offline_dataset, **settings)

    def _apply_policy(self, estimates: Estimates, masks: np.ndarray) -> np.ndarray:
        return thompson_sampling(estimates.mean, self.alpha * estimates.std, masks)
