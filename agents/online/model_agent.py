"""Base class of the agents that combine one reward model with one policy."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import Space

from bandit_gym.core import Estimates, OfflineDataset, Problem, Shape

from ..core.samples import Samples
from ..core.stochastic_agent import StochasticAgent
from ..models.factory import create_model, resolve_default_model
from ..models.reward_summary import RewardSummary
from ..state import StorageKeys


class ModelAgent(StochasticAgent):
    """An agent that fits a reward model to the logged and the online samples alike.

    A subclass implements `_apply_policy`.

    Args:
        model: A class or class name from `agents.models`, a user-defined `RewardModel` subclass,
            or any scikit-learn regressor. By default `LinearModel`, or `CatalogModel` on a catalog.
        **model_settings: The model's hyperparameters, such as `regularization=`.
    """

    type_id = "ModelAgent"
    hyperparameter_keys = StorageKeys(settings="settings")
    shapes: ClassVar[tuple[Shape, ...]] = (Shape.CONTEXT, Shape.ARM_FEATURES, Shape.CATALOG)
    storage_keys = StorageKeys(model="model", summary="summary")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        model: Any = None,
        **model_settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        model = resolve_default_model(model, self.problem, "LinearModel")
        self.model = create_model(model, self.problem, seed, **model_settings)
        self.summary = RewardSummary()
        if offline_dataset:
            samples = Samples.from_dataset(self.problem, offline_dataset)
            self.model.learn_offline(samples, offline_dataset.propensities)
            self.summary.add_rewards(samples.rewards)

    def _apply_policy(self, estimates: Estimates, masks: np.ndarray) -> np.ndarray:
        """Return the action probabilities. All shapes are (n_observations, n_arms)."""
        raise NotImplementedError

    def _compute_probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._apply_policy(self.model.predict(observations), masks)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = self.model.predict(obs[None])
        return means[0], stds[0]

    def _batch_estimates(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.model.predict(observations)

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        self._learn_samples(Samples.from_decision(self.problem, obs, action, reward))

    def _learn_batch(self, batch: OfflineDataset) -> None:
        self._learn_samples(Samples.from_dataset(self.problem, batch))

    def _grow(self, problem: Problem) -> None:
        self.model.add_arm(problem)

    def _learn_samples(self, samples: Samples) -> None:
        self.model.learn(samples)
        self.summary.add_rewards(samples.rewards)
