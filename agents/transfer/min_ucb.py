"""MIN-UCB (Cheung & Lyu 2024)."""

import math
from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym import OfflineDataset
from bandit_gym.core import Shape, validate_positive

from ..core.action_selection import compute_greedy_probabilities
from ..core.agent import Agent
from ..numerics.arm_means import ArmMeans, replace_infinite_bounds
from ..state import StorageKeys
from .bias_bound import resolve_bias_bound


class MinUCB(Agent):
    """Ignores the observation, and uses the smaller of an online and a pooled bound for each arm.

    Args:
        bias_bound: V, a bound on the difference between each arm's offline and online mean reward:
            a scalar, or one entry per arm. Defaults to the offline dataset's.
        noise_std: A bound on the noise's standard deviation.
    """

    type_id = "MinUCB"
    hyperparameter_keys = StorageKeys(noise_std="noise_std")
    shapes = (Shape.CONTEXT, Shape.ARM_FEATURES)
    storage_keys = StorageKeys(online="online", pooled="pooled", total_bias="total_bias")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        bias_bound: Any = None,
        noise_std: float = 1.0,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        dataset = self._validate_dataset(offline_dataset)
        self.noise_std = validate_positive("noise_std", noise_std)
        self.online = ArmMeans(self.problem.n_arms)
        self.pooled = ArmMeans(self.problem.n_arms, dataset)
        # H·V bounds the bias that an arm's H offline samples add to its total reward.
        bias_bound = resolve_bias_bound(self, dataset, bias_bound, self.problem.n_arms)
        self.total_bias = self.pooled.counts * bias_bound.ravel()

    @property
    def _pooled_bias(self) -> np.ndarray:
        """A bound on the bias of each arm's pooled mean, of shape (n_arms,)."""
        return self.total_bias / np.maximum(self.pooled.counts, 1)

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        step = self.online.counts.sum() + 1
        radius = self.noise_std * math.sqrt(2 * math.log(4 * self.problem.n_arms * step**3))
        online_bounds = self.online.means + radius * self.online.standard_errors
        pooled_bounds = self.pooled.means + radius * self.pooled.standard_errors + self._pooled_bias
        return replace_infinite_bounds(np.minimum(online_bounds, pooled_bounds))

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        scores = self._scores(observations[0], self.rng)
        return compute_greedy_probabilities(np.tile(scores, (len(masks), 1)), masks)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each arm's online or pooled estimate, whichever has less error including bias."""
        online_stds = self.noise_std * np.minimum(self.online.standard_errors, 1)
        pooled_stds = self.noise_std * np.minimum(self.pooled.standard_errors, 1)
        pooled_stds += self._pooled_bias
        means = np.where(online_stds <= pooled_stds, self.online.means, self.pooled.means)
        return means, np.minimum(online_stds, pooled_stds)

    def _learn(self, obs: np.ndarray, action: int, reward: float) -> None:
        self.online.add_sample(action, reward)
        self.pooled.add_sample(action, reward)

    def _learn_batch(self, batch: OfflineDataset) -> None:
        self.online.add_dataset(batch)
        self.pooled.add_dataset(batch)
