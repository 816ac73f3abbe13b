"""SquareCB (Foster & Rakhlin 2020), with Vowpal Wabbit's schedule."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import Estimates, OfflineDataset, validate_number, validate_positive

from ..policies import inverse_gap_weighting
from ..state import StorageKeys
from .model_agent import ModelAgent


class SquareCB(ModelAgent):
    """An agent that selects arms by inverse-gap weighting of a reward model's predictions.

    Of K arms, one with a gap of Δ to the best has the probability 1/(K + γΔ), and the best has the
    rest. After t samples, logged ones included, γ = `gamma_scale`·√t / `reward_range`.

    Args:
        gamma_scale: The factor on γ. Higher values are greedier.
        reward_range: The maximum reward minus the minimum. The default is the observed range.
        **settings: `model=`, which is a class or class name from `agents.models`, or any
            scikit-learn regressor; `seed=`; and the model's hyperparameters.
    """

    type_id = "SquareCB"
    hyperparameter_keys = StorageKeys(gamma_scale="gamma_scale", reward_range="reward_range")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        gamma_scale: float = 10.0,
        reward_range: float | None = None,
        **settings: Any,
    ) -> None:
        self.gamma_scale = validate_number("gamma_scale", gamma_scale, 0)
        if reward_range is not None:
            reward_range = validate_positive("reward_range", reward_range)
        self.reward_range = reward_range
        super().__init__(observation_space, action_space, offline_dataset, **settings)

    def _apply_policy(self, estimates: Estimates, masks: np.ndarray) -> np.ndarray:
        reward_range = self.reward_range or self.summary.range
        gamma = self.gamma_scale * self.summary.count**0.5 / reward_range
        return inverse_gap_weighting(estimates.mean, masks, gamma)
