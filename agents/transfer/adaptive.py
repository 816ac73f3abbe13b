"""The agent to try first. docs/adaptive-transfer.md has the algorithm."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import OfflineDataset, Problem, Shape

from ..core.samples import Samples
from ..core.stochastic_agent import StochasticAgent
from ..models import TransferModel
from ..numerics.ball_solver import normalize_in_place
from ..policies.batch_ucb import EXPLORATION_BUDGET, BatchUCB
from ..policies.upper_confidence import DEFAULT_ALPHA
from ..state import StorageKeys
from .adaptive_migrations import upgrade_version_1, upgrade_version_2
from .change_detection import ChangeDetector
from .log_description import describe_transfer

# The most updates that wait for the end of their batch.
_MAX_PENDING_UPDATES = 2**16


class AdaptiveTransfer(StochasticAgent):
    """An agent that takes from a log what the online rewards confirm.

    It joins a `TransferModel`, a softmax over confidence bounds, and a change detector. The
    rewards of one `update_batch`, or of consecutive `update` calls, are one batch.

    Args:
        prior_trust: The prior probability that the log is right as it stands. At 0 the log is
            ignored, and at 1 it is pooled with the online samples for good.
        model: The reward model to transfer with: a class or class name from `agents.models`, your
            own `RewardModel` subclass, or any scikit-learn regressor. By default `Blend`, or
            `CatalogModel` on a catalog.
        **model_settings: That model's hyperparameters.
    """

    type_id = "AdaptiveTransfer"
    hyperparameter_keys = StorageKeys(prior_trust="prior_trust")
    storage_keys = StorageKeys(
        model="model",
        policy="policy",
        detector="detector",
        change_steps="change_steps",
        reward_count="steps",
        feedback_size="batch_size",
    )
    shapes = tuple(Shape)
    upgrades = (upgrade_version_1, upgrade_version_2)

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        prior_trust: float = 0.5,
        model: Any = None,
        **model_settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        self.model = TransferModel(
            self.problem, seed=seed, base_model=model, prior_trust=prior_trust, **model_settings
        )
        self.prior_trust = self.model.prior_trust
        if offline_dataset:
            samples = Samples.from_dataset(self.problem, offline_dataset)
            self.model.learn_offline(samples, offline_dataset.propensities)
        self.change_steps = np.zeros(0, np.int64)
        self.reward_count = 0
        self.feedback_size = 10 * EXPLORATION_BUDGET  # The delay of rewards is unknown so far.
        self._pending: list[Samples] = []
        self._reset_exploration()

    @property
    def trust(self) -> np.ndarray | float:
        """The probability that the log is right as it stands: for each arm, if there are arms."""
        self._learn_pending()
        trust = self.model.trust
        return trust[self.problem.arm_models] if self.problem.has_arms else trust.item()

    @property
    def changes(self) -> list[int]:
        """The number of online rewards at each detected change point."""
        self._learn_pending()
        return self.change_steps.tolist()

    def describe_log(self) -> list[str]:
        """Return plain sentences on how the log differs from the online rewards so far."""
        source = "the data before the last change" if self.changes else "the log"
        schema = self.arm_registry.extend_schema(self.schema, self.problem)
        return describe_transfer(
            self.model, schema.arms if schema else range(self.problem.n_models), source
        )

    def state(self) -> dict[str, np.ndarray]:
        self._learn_pending()
        return super().state()

    def _reset_exploration(self) -> None:
        model_count = self.problem.n_models
        self.policy = BatchUCB(model_count, self.model.has_offline_data, self.problem.has_context)
        self.detector = ChangeDetector(model_count > 1)

    def _get_batch_policy(self, batch_size: int) -> Callable[..., np.ndarray]:
        policy = super()._get_batch_policy(batch_size)
        if getattr(policy, "__func__", None) is StochasticAgent._batch_chances:  # Not overridden.
            return partial(self._compute_probabilities, batch_size=batch_size)
        return policy

    def _compute_probabilities(
        self, observations: np.ndarray, masks: np.ndarray, batch_size: int = 1
    ) -> np.ndarray:
        self._learn_pending()
        model = self.model
        batch_size = max(self.feedback_size, batch_size)
        probabilities = self.policy.compute_probabilities(
            model.predict_for_exploration(observations),
            masks,
            batch_size,
            model.arm_spread,
            model.noise_std,
        )
        if fraction := self.detector.get_test_fraction(batch_size):
            probabilities += fraction * (masks / masks.sum(axis=1, keepdims=True) - probabilities)
        return probabilities

    def _maximiser(self, rng: np.random.Generator) -> np.ndarray:
        """Return the direction of a perturbed gradient, from predictions at the axes' two ends."""
        self._learn_pending()
        axes = np.eye(self.problem.dim)
        means, stds = np.reshape(self.model.predict_features(np.vstack([axes, -axes])), (2, 2, -1))
        noise = DEFAULT_ALPHA / 2 * stds.min(axis=0) * rng.standard_normal(len(axes))
        return normalize_in_place((means[0] - means[1]) / 2 + noise)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = AdaptiveTransfer._batch_estimates(self, obs[None])
        return means[0], stds[0]

    def _batch_estimates(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._learn_pending()
        means, stds = self.model.predict(observations)
        extremes = np.array([self.model.extremes, self.detector.extremes])
        low = extremes[:, 0].min()
        high = extremes[:, -1].max()
        means = means + self.detector.level
        return means.clip(low, high) if low <= high else means, stds

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        self._pending.append(Samples.from_decision(self.problem, obs, action, reward))
        if len(self._pending) == _MAX_PENDING_UPDATES:
            self._learn_pending()

    def _learn_batch(self, batch: OfflineDataset) -> None:
        self._pending.append(Samples.from_dataset(self.problem, batch))
        self._learn_pending()

    def _learn_pending(self) -> None:
        pending = self._pending
        if not pending:
            return
        self._pending = []
        samples = pending[0]
        if len(pending) > 1:
            samples = Samples(*map(np.concatenate, zip(*pending, strict=True)))
        self._learn_samples(samples)

    def _learn_samples(self, samples: Samples) -> None:
        """Learn one batch, in a random order that is independent of the order of `samples`."""
        model = self.model
        self.feedback_size = len(samples.rewards)
        self.reward_count += self.feedback_size
        if self.feedback_size > 1:
            order = np.lexsort((samples.rewards, samples.models, *samples.features.T))
            samples = samples.take(self.rng.permutation(order))
        estimates = model.predict_features(samples.features)
        if self.detector.detect_change(samples, estimates, model.arm_spread):
            self.change_steps = np.append(self.change_steps, self.reward_count)
            model.restart_from_past()
            self._reset_exploration()
        rewards = samples.rewards - self.detector.level
        errors = rewards - estimates.mean[range(len(rewards)), samples.models]
        if self.feedback_size > 1:  # What the whole batch shares is no arm's bias.
            errors -= errors.mean()
        model.learn(Samples(samples.models, samples.features, rewards))
        self.policy.update(samples, errors, model.arm_spread, model.noise_std)

    def _grow(self, problem: Problem) -> None:
        self._learn_pending()
        self.model.add_arm(problem)
        self.policy.add_arm(problem.n_models)
