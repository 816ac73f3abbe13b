"""Upper confidence bounds on any reward model."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import Estimates, OfflineDataset, validate_number

from ..policies.upper_confidence import DEFAULT_ALPHA, DEFAULT_TEMPERATURE, softmax_ucb
from ..state import StorageKeys
from .model_agent import ModelAgent


class UCB(ModelAgent):
    """An agent that selects arms by a softmax of their upper confidence bounds, mean + α·std.

    With `model="GaussianProcess"` and `temperature=0` it is GP-UCB (Srinivas et al. 2010) with a
    constant α.

    Args:
        alpha: α, the exploration bonus in standard deviations.
        temperature: The softmax temperature, in standard deviations. At 0 the arm with the highest
            bound is always selected.
        **settings: `model=`, which is a class or class name from `agents.models`, or any
            scikit-learn regressor; `seed=`; and the model's hyperparameters.
    """

    type_id = "UCB"
    hyperparameter_keys = StorageKeys(alpha="alpha", temperature="temperature")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        alpha: float = DEFAULT_ALPHA,
        temperature: float = DEFAULT_TEMPERATURE,
        **settings: Any,
    ) -> None:
        self.alpha = validate_number("alpha", alpha, 0)
        self.temperature = validate_number("temperature", temperature, 0)
        super().__init__(observation_space, action_space, offline_dataset, **settings)

    def _apply_policy(self, estimates: Estimates, masks: np.ndarray) -> np.ndarray:
        return softmax_ucb(*estimates, masks, self.alpha, self.temperature)
