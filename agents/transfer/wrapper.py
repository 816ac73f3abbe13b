"""The base class of transfer methods that wrap an online agent."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space

from bandit_gym.core import Catalog, NotApplicableError, OfflineDataset, Problem

from ..core.agent import Agent
from ..online.neural_linear import NeuralLinear
from ..state import StorageKeys, create_instance


class AgentWrapper(Agent):
    """An agent that delegates action selection and updates to `learner`, an instance of `base`.

    Attributes:
        pretrains_learner: Whether the constructor of `base` receives the offline dataset.
    """

    type_id = "OverLearner"
    storage_keys = StorageKeys(learner="learner")
    hyperparameter_keys = StorageKeys(settings="settings")
    pretrains_learner: ClassVar[bool] = False

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        base: Callable[..., Any] = NeuralLinear,
        **settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        if not callable(base):
            raise TypeError(f"base must be an agent class, such as agents.LinUCB; got {base!r}")
        dataset = offline_dataset if self.pretrains_learner else None
        self.learner = create_instance(
            base, observation_space, action_space, dataset, seed=seed, **settings
        )
        if isinstance(self.learner, Agent):
            self.arm_registry.forces_exploration = self.learner.arm_registry.forces_exploration

    def scores(self, obs: Any, *, rng: np.random.Generator | None = None) -> np.ndarray:
        if rng is None:
            return super().scores(obs)
        scores = self._get_learner_method("scores")(obs, rng=rng)
        return np.where(self.arm_registry.retired, -np.inf, scores)

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._get_learner_method("scores")(obs)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._get_learner_method("estimates")(obs)

    def _batch_estimates(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.learner, Agent):
            return self.learner.batch_estimates(observations)
        return super()._batch_estimates(observations)

    def _compute_act_probabilities(
        self, obs: np.ndarray, mask: np.ndarray, draws: int
    ) -> np.ndarray:
        return self._get_learner_method("probabilities")(obs, mask=mask, draws=draws)

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self._get_learner_method("batch_probabilities")(observations, mask=masks)

    def _grow(self, problem: Problem) -> None:
        space = problem.action_space
        arguments = {"features": space.arm_features[-1]} if isinstance(space, Catalog) else {}
        self._get_learner_method("add_arm")(**arguments)
        # The wrapper's arm registry does the forced exploration.
        self.learner.arm_registry.end_forced_exploration()

    def _get_learner_method(self, name: str) -> Callable[..., Any]:
        """Return the learner's optional method `name`, or raise NotApplicableError."""
        if not hasattr(self.learner, name):
            raise NotApplicableError(f"base {type(self.learner).__name__} has no {name} method")
        return getattr(self.learner, name)

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> Any:
        return self.learner.act(obs) if mask is None else self.learner.act(obs, mask=mask)

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        self.learner.update(obs, action, reward)

    def _learn_batch(self, batch: OfflineDataset) -> None:
        if isinstance(self.learner, Agent) and type(self.learner).update is Agent.update:
            slots: dict[str, Any] = (
                {} if batch.positions is None else {"positions": batch.positions}
            )
            self.learner.update_batch(batch.contexts, batch.actions, batch.rewards, **slots)
        else:
            super()._learn_batch(batch)
