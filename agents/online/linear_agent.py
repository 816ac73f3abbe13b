"""The base class of LinUCB and LinTS, which holds their reward model."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import Estimates, OfflineDataset, Problem, Shape, validate_number

from ..core.agent import Agent
from ..core.samples import Samples
from ..models.catalog import CatalogModel
from ..numerics.centered_ridge import CenteredRidge
from ..state import StorageKeys, Stored, add_prefix


def _add_intercept_state(agent: "LinearAgent", stored: Stored) -> Stored:
    """Upgrade version 1 with initial intercept arrays. It always set `alpha`, so none is used."""
    initial_arrays = add_prefix("posterior", agent.posterior.state())
    return Stored(initial_arrays | stored.arrays, stored.attributes)


class LinearAgent(Agent):
    """A ridge regression of rewards on features, fitted on the offline dataset and each update.

    On a catalog the regression is a `CatalogModel`, which learns its own penalties.

    Args:
        alpha: The exploration scale in reward units, comparable to the noise's standard deviation.
            By default the agent estimates the rewards' scale and offset.
        regularization: The ridge penalty λ.
    """

    type_id = "LinearLearner"
    hyperparameter_keys = StorageKeys(alpha="alpha")
    storage_keys = StorageKeys(posterior="posterior")
    upgrades = (_add_intercept_state,)
    shapes = tuple(Shape)
    posterior: Any

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        alpha: float | None = None,
        regularization: float = 1.0,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        self.alpha = None if alpha is None else validate_number("alpha", alpha, 0)
        self._is_catalog = self.problem.has_candidates
        if not self._is_catalog:
            self.posterior = CenteredRidge(self.problem.n_models, self.problem.dim, regularization)
        elif regularization == 1:
            self.posterior = CatalogModel(self.problem, seed=seed)
        else:
            raise ValueError(f"regularization is learned on a Catalog, got {regularization!r}")
        if offline_dataset:
            LinearAgent._learn_batch(self, offline_dataset)  # Subclasses are not initialized yet.

    def _predict_catalog(self, observations: np.ndarray, default_scale: float) -> Estimates:
        """Return the candidates' means and α‖x‖_{V⁻¹}; α defaults to `default_scale` noise stds."""
        means, stds = self.posterior.predict(observations)
        scale = default_scale if self.alpha is None else self.alpha / self.posterior.noise_std
        return Estimates(means, scale * stds)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = LinearAgent._batch_estimates(self, obs[None])
        return means[0], stds[0]

    def _batch_estimates(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._is_catalog:
            return self._predict_catalog(observations, 1.0)
        if self.alpha is None:
            return self.posterior.predict_rewards(observations)
        means, stds = map(self.problem.by_arm, self.posterior.predict_batch(observations))
        return means, self.alpha * stds

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        if self._is_catalog:
            self.posterior.learn(Samples.from_decision(self.problem, obs, action, reward))
            return
        model_index, features = self.problem.played(obs, action)
        self.posterior.add_sample(model_index, features, reward)

    def _learn_batch(self, batch: OfflineDataset) -> None:
        if self._is_catalog:
            self.posterior.learn(Samples.from_dataset(self.problem, batch))
        else:
            self.posterior.add_samples(*self.problem.played_rows(batch), batch.rewards)

    def _grow(self, problem: Problem) -> None:
        if self._is_catalog:
            self.posterior.add_arm(problem)
        else:
            self.posterior.resize(problem.n_models)
