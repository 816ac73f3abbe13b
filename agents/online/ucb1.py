"""UCB1 (Auer et al. 2002)."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym import OfflineDataset
from bandit_gym.core import Problem, Shape, validate_positive

from ..core.action_selection import compute_greedy_probabilities
from ..core.agent import Agent
from ..numerics.arm_means import ArmMeans, replace_infinite_bounds
from ..numerics.moments import compute_std, create_moments, update_moments, update_moments_batch
from ..state import StorageKeys, Stored


def _add_reward_moments(agent: "UCB1", stored: Stored) -> Stored:
    """Upgrade version 1 with empty moments. It always set `reward_range`, so they are not used."""
    return Stored(stored.arrays | {"moments": create_moments()}, stored.attributes)


class UCB1(Agent):
    """Ignores the observation, and selects the arm with the highest mean + √(2 ln t / n).

    Args:
        reward_range: The length of the interval that contains the rewards. It scales the bonus.
            Defaults to twice the standard deviation of all rewards so far: 1 for Bernoulli(0.5).
    """

    type_id = "UCB1"
    hyperparameter_keys = StorageKeys(reward_range="reward_range")
    shapes = (Shape.CONTEXT, Shape.ARM_FEATURES)
    storage_keys = StorageKeys(arm_means="arms", moments="moments")
    upgrades = (_add_reward_moments,)

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        reward_range: float | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        if reward_range is not None:
            reward_range = validate_positive("reward_range", reward_range)
        self.reward_range = reward_range
        self.arm_means = ArmMeans(self.problem.n_arms, offline_dataset)
        self.moments = create_moments()
        update_moments_batch(self.moments, self._validate_dataset(offline_dataset).rewards)

    def _get_reward_range(self) -> float:
        # While all rewards are equal, every range gives the same ranking of the arms.
        return self.reward_range or 2 * compute_std(self.moments) or 1.0

    def _get_time_step(self) -> Any:
        """Return t in the bonus: the current step number, counting offline samples as steps."""
        return self.arm_means.counts.sum() + 1

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # t = 1 occurs only for arms without samples, where ln t = 0 would give the bonus 0·∞.
        step = np.maximum(self._get_time_step(), 2)
        radius = self._get_reward_range() * np.sqrt(2 * np.log(step))
        bounds = self.arm_means.means + radius * self.arm_means.standard_errors
        return replace_infinite_bounds(bounds)

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        scores = self._scores(observations[0], self.rng)
        return compute_greedy_probabilities(np.tile(scores, (len(masks), 1)), masks)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The standard deviation of a bounded reward is at most half of its range.
        max_std = self._get_reward_range() / 2
        return self.arm_means.means, max_std * np.minimum(self.arm_means.standard_errors, 1)

    def _learn(self, obs: np.ndarray, action: int, reward: float) -> None:
        self.arm_means.add_sample(action, reward)
        update_moments(self.moments, reward)

    def _learn_batch(self, batch: OfflineDataset) -> None:
        self.arm_means.add_dataset(batch)
        update_moments_batch(self.moments, batch.rewards)

    def _grow(self, problem: Problem) -> None:
        self.arm_means.add_arm()
