"""Offline-online phased elimination (Vijayan et al., arXiv:2508.08420)."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import (
    OfflineDataset,
    Shape,
    validate_boolean,
    validate_integer,
    validate_positive,
)

from ..core.samples import SampleBuffer
from ..core.stochastic_agent import StochasticAgent
from ..numerics.optimal_design import compute_d_optimal_design
from ..numerics.ridge import Ridge
from ..state import StorageKeys

# Least squares, with a penalty that only regularizes directions outside the arms' span.
_REGULARIZATION = 1e-8


class OOPE(StochasticAgent):
    """Eliminates suboptimal arms in phases, exploring where unbiased offline data is insufficient.

    The arms' features must be constant. The first phase is planned at the first update, which
    supplies them. Each phase's pulls are made in random order. The paper's algorithm is
    `noise_std=1, intercept=False`.

    Args:
        horizon: T, the number of online steps. It sets the weight of the offline data; the agent
            can run for longer.
        noise_std: The unit of ε. Defaults to the standard deviation of each phase's residuals.
        intercept: Whether to append a constant feature, so that rewards may have any offset.
    """

    type_id = "OOPE"
    hyperparameter_keys = StorageKeys(
        horizon="horizon", noise_std="noise_std", intercept="intercept"
    )
    shapes = (Shape.ARM_FEATURES,)
    storage_keys = StorageKeys(
        phase="phase",
        active_mask="live",
        remaining_pulls="pulls",
        posterior="fit",
        offline_buffer="log",
        unused_mask="unused",
        offline_gram="log_gram",
    )

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        horizon: int = 1000,
        noise_std: float | None = None,
        intercept: bool = True,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        self.horizon = validate_integer("horizon", horizon, 1)
        self.noise_std = None if noise_std is None else validate_positive("noise_std", noise_std)
        self.intercept = validate_boolean("intercept", intercept)

        dataset = self._validate_dataset(offline_dataset)
        features = self._append_intercept(self.problem.played_rows(dataset)[1])
        self.offline_buffer = SampleBuffer(features.shape[1], np.float64)
        self.offline_buffer.add(dataset.actions, features, dataset.rewards)
        self.offline_gram = features.T @ features / max(1, len(dataset))
        self.unused_mask = np.ones(len(dataset), bool)

        self.phase = 0
        self.active_mask = np.ones(self.problem.n_arms, bool)
        # These two are reset at the start of each phase.
        self.remaining_pulls = np.zeros(self.problem.n_arms, np.int64)
        self.posterior = Ridge(1, features.shape[1], _REGULARIZATION)

    def _compute_probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = masks.astype(np.float64)
        # A mask may exclude every arm with remaining pulls, or even every active arm.
        for preferred in (masks * self.active_mask, masks * self.remaining_pulls):
            weights = np.where(preferred.any(axis=1, keepdims=True), preferred, weights)
        return weights / weights.sum(axis=1, keepdims=True)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = self.posterior.predict(self._append_intercept(obs))
        return means, self._estimate_noise_std() * stds

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        arms = self._append_intercept(obs)
        if not self.phase:
            self._start_phase(arms)
        self.posterior.add_sample(0, arms[action], reward)
        self.remaining_pulls[action] = max(0, self.remaining_pulls[action] - 1)
        if not self.remaining_pulls.any():
            means = arms @ self.posterior.theta[0]
            gaps = means[self.active_mask].max() - means
            epsilon = 2.0**-self.phase * self._estimate_noise_std()
            self.active_mask &= (gaps < 2 * epsilon) | (gaps == 0)
            self._start_phase(arms)

    def _start_phase(self, arms: np.ndarray) -> None:
        """Allocate the next phase's pulls among `arms` (n_arms, dim); fit its offline samples."""
        self.phase += 1
        logged_arms, features, rewards = self.offline_buffer.get_samples()
        offline_count = len(rewards)
        alpha = offline_count / (offline_count + self.horizon) if self.unused_mask.any() else 0.0
        design, variance = compute_d_optimal_design(
            (1 - alpha) ** 0.5 * arms[self.active_mask], alpha * self.offline_gram
        )
        log_term = np.log(4 * self.phase**2 * len(arms) * self.horizon)
        sample_count = 2 * variance / (1 - alpha) * log_term * 4.0**self.phase
        self.remaining_pulls[self.active_mask] = np.ceil((1 - alpha) * design * sample_count)

        self.posterior.reset_models()
        for arm, count in zip(*np.unique(logged_arms, return_counts=True), strict=True):
            required_count = int(np.ceil(alpha * count / offline_count * sample_count))
            indices = np.flatnonzero(self.unused_mask & (logged_arms == arm))[:required_count]
            self.unused_mask[indices] = False
            self.posterior.add_samples(np.zeros_like(indices), features[indices], rewards[indices])

    def _estimate_noise_std(self) -> float:
        """Return `noise_std` if set, else this phase's residual standard deviation, else 1."""
        degrees_of_freedom = max(1, self.posterior.counts[0] - self.posterior.theta.shape[1])
        return self.noise_std or float(self.posterior.losses[0] / degrees_of_freedom) ** 0.5 or 1.0

    def _append_intercept(self, features: np.ndarray) -> np.ndarray:
        """Return the matrix `features`, with a column of ones appended if `intercept` is true."""
        return np.column_stack([features, np.ones(len(features))]) if self.intercept else features
