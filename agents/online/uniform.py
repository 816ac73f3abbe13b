"""The uniformly random policy."""

from typing import Any

import numpy as np

from bandit_gym.core import OfflineDataset, Problem, sample_unit_ball

from ..core.agent import Agent


class Uniform(Agent):
    """Selects actions uniformly at random and ignores rewards: the baseline for regret."""

    type_id = "Uniform"

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.zeros(self.problem.n_arms)  # Ties are broken at random.

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks / masks.sum(axis=1, keepdims=True)

    def _maximiser(self, rng: np.random.Generator) -> np.ndarray:
        return sample_unit_ball(rng, 1, self.problem.dim)[0]

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        pass

    def _learn_batch(self, batch: OfflineDataset) -> None:
        pass

    def _grow(self, problem: Problem) -> None:
        pass
