"""ARROW-CB (Zhang et al. 2019), as in Vowpal Wabbit's `warm_cb`, for logged bandit feedback."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import OfflineDataset, Problem, Shape, validate_integer, validate_positive

from ..core.samples import Samples
from ..core.stochastic_agent import StochasticAgent
from ..models import LinearModel
from ..models.reward_summary import RewardSummary
from ..policies import epsilon_greedy
from ..state import StorageKeys

# A batch is processed in chunks, because its memory use is samples × λ values × arms.
_CHUNK_SIZE = 1024


class ArrowCB(StochasticAgent):
    """An agent that weights logged against online samples in eight ways, and follows the best.

    Each weight λ on the online samples has a linear model. Before an update, each λ whose greedy
    arm was selected incurs the inverse propensity score (IPS) cost: the highest reward so far minus
    this one, divided by the propensity. The policy is ε-greedy on the λ with the lowest total.

    Delayed rewards are scored with the models as they were at the last decision.

    Unlike `warm_cb`, the models train without importance weights 1/propensity. The grid of λ values
    is still that of `warm_cb`, whose center compensates for those weights.

    Args:
        epsilon: The probability of a uniformly random action.
        horizon: T, the number of online steps. It sets the sample weights, and may be exceeded.
        regularization: The models' ridge penalty.
    """

    type_id = "ArrowCB"
    hyperparameter_keys = StorageKeys(epsilon="epsilon")
    shapes = (Shape.CONTEXT, Shape.ARM_FEATURES)
    storage_keys = StorageKeys(
        models="models",
        online_weights="online_weights",
        summary="summary",
        ips_sums="totals",
        coefficient_snapshot="judges",
        snapshot_best_index="lead_judge",
        has_decided="has_decided",
    )

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        epsilon: float = 0.0125,
        horizon: int = 1000,
        regularization: float = 1.0,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        self.epsilon = validate_positive("epsilon", epsilon, 1)
        dataset = self._validate_dataset(offline_dataset)
        samples = Samples.from_dataset(self.problem, dataset)
        lambdas = create_lambda_grid(self.epsilon)
        horizon = validate_integer("horizon", horizon, 1)
        offline_weights, self.online_weights = compute_sample_weights(
            lambdas, len(dataset), horizon
        )
        self.models = [LinearModel(self.problem, regularization=regularization) for _ in lambdas]
        self.summary = RewardSummary()
        self._update_models(samples, offline_weights)
        # Σ 1/p and Σ reward/p for each λ, which give its IPS cost for any highest reward.
        self.ips_sums = np.zeros((2, len(lambdas)))
        self._snapshot_coefficients()

    def charges(self) -> np.ndarray:
        """Return each λ's total of cost/propensity, of shape (8,)."""
        weight_sums, weighted_reward_sums = self.ips_sums
        return self.summary.maximum * weight_sums - weighted_reward_sums

    def _find_best_index(self) -> int:
        """Return the index of the λ with the lowest cost. A tie goes to the smallest λ."""
        costs = self.charges()
        tolerance = 1e-12 * abs(self.summary.maximum) * self.ips_sums[0].max()
        return int((costs <= costs.min() + tolerance).argmax())

    def _snapshot_coefficients(self) -> None:
        """Copy the models that made the last decision, to score the rewards that follow it."""
        self.coefficient_snapshot = np.array([model.coefficients() for model in self.models])
        self.snapshot_best_index = self._find_best_index()
        self.has_decided = False

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> Any:
        self.has_decided = True
        return super()._select_action(obs, mask)

    def _prepare_batch(self, observations: np.ndarray, masks: np.ndarray) -> None:
        self.has_decided = True

    def _grow(self, problem: Problem) -> None:
        for model in self.models:
            model.add_arm(problem)
        self._snapshot_coefficients()

    def _compute_probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        means = self.models[self._find_best_index()].predict(observations).mean
        return epsilon_greedy(means, masks, self.epsilon)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = self.models[self._find_best_index()].predict(obs[None])
        return means[0], stds[0]

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        samples = Samples.from_decision(self.problem, obs, action, reward)
        self._score_and_update(obs[None], np.array([action]), samples)

    def _learn_batch(self, batch: OfflineDataset) -> None:
        for start in range(0, len(batch), _CHUNK_SIZE):
            span = slice(start, start + _CHUNK_SIZE)
            observations = batch.contexts[span].astype(np.float64)
            model_indices, features = self.problem.played_batch(observations, batch.actions[span])
            samples = Samples(model_indices, features, batch.rewards[span].copy())
            self._score_and_update(observations, batch.actions[span], samples)

    def _score_and_update(
        self, observations: np.ndarray, actions: np.ndarray, samples: Samples
    ) -> None:
        """Add the online `samples` to each λ's IPS sums, and then to its model."""
        if self.has_decided:
            self._snapshot_coefficients()
        snapshot = self.coefficient_snapshot
        features = observations.reshape(len(actions), 1, -1, 1, self.problem.dim)
        # Shape (n_samples, n_lambdas, n_arms).
        means = (features @ snapshot[..., :-1, None])[..., 0, 0] + snapshot[..., -1]
        is_best = means == means.max(axis=2, keepdims=True)
        # The probability of the selected arm under each λ's greedy policy.
        greedy = is_best[np.arange(len(actions)), :, actions] / is_best.sum(axis=2)
        uniform = self.epsilon / self.problem.n_arms
        propensities = uniform + (1 - self.epsilon) * greedy[:, self.snapshot_best_index, None]
        for weights, reward in zip(greedy / propensities, samples.rewards.tolist(), strict=True):
            self.ips_sums += weights, weights * reward
        self._update_models(samples, self.online_weights)

    def _update_models(self, samples: Samples, weights: np.ndarray) -> None:
        """Update each λ's model on `samples`, with its entry of `weights`."""
        self.summary.add_rewards(samples.rewards)
        for model, weight in zip(self.models, weights.tolist(), strict=True):
            model.learn(samples, weight)


def create_lambda_grid(epsilon: float) -> np.ndarray:
    """Return eight λ values from 0 to 1. From ε/(1 + ε), λ halves downward and 1 − λ upward."""
    center = epsilon / (1 + epsilon)
    rest = 1 - center
    return np.array([0, center / 8, center / 4, center / 2, center, 1 - rest / 2, 1 - rest / 4, 1])


def compute_sample_weights(lambdas: np.ndarray, offline_count: int, horizon: int) -> np.ndarray:
    """Return the weights of a logged and of an online sample, of shape (2, n_lambdas).

    For each λ, the weights of all samples sum to `offline_count + horizon`.
    """
    if not offline_count:
        return np.ones((2, len(lambdas)))
    normalizer = (1 - lambdas) * offline_count + lambdas * horizon
    return np.array([1 - lambdas, lambdas]) * (offline_count + horizon) / normalizer
