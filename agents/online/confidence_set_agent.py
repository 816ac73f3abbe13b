"""Optimism in the face of uncertainty: the base class of linear agents with a regret bound."""

from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from bandit_gym.core import (
    MAX_MAGNITUDE,
    NotApplicableError,
    OfflineDataset,
    validate_number,
    validate_positive,
)

from ..core.action_selection import compute_greedy_probabilities
from ..core.agent import Agent
from ..numerics.ball_pair_solver import maximize_smaller_bound
from ..numerics.ball_solver import maximize_bound
from ..numerics.confidence_radii import compute_noise_radius, compute_ridge_radius
from ..numerics.confidence_sets import ConfidenceSet
from ..numerics.ridge import Ridge
from ..state import StorageKeys


class ConfidenceSetAgent(Agent):
    """Selects the action that maximizes the minimum upper bound of one or two confidence sets.

    A subclass calls `_initialize_posterior` and implements `confidence_sets`.
    """

    type_id = "Optimist"
    hyperparameter_keys = StorageKeys(
        noise_std="noise_std",
        delta="delta",
        parameter_bound="parameter_bound",
        feature_bound="feature_bound",
    )
    storage_keys = StorageKeys(posterior="posterior")

    def confidence_sets(self) -> list[ConfidenceSet]:
        """Return the sets that contain θ* now. Only the second may have several shape matrices."""
        raise NotImplementedError

    def compute_online_radius(self) -> float:
        """Return √β_t of the Hybrid LinUCB paper's Lemma 1, where step t follows t − 1 samples."""
        step = sum(self.posterior.counts.tolist()) + 1
        ridge_radius = compute_ridge_radius(self.posterior.regularization, self.parameter_bound)
        return ridge_radius + self._compute_noise_radius(step)

    def compute_ball_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the unit-ball bounds: centers (n_sets, dim) and shape matrices (n, dim, dim)."""
        bounds = [region.compute_ball_bound() for region in self.confidence_sets()]
        centers, matrices_by_set = zip(*bounds, strict=True)
        return np.array(centers), np.array(list(chain(*matrices_by_set)))

    def _initialize_posterior(
        self,
        noise_std: float,
        regularization: float,
        delta: float,
        parameter_bound: float,
        feature_bound: float | None,
    ) -> None:
        """Validate and store the hyperparameters that `OFUL` documents, and create `posterior`."""
        self.noise_std = validate_number("noise_std", noise_std, 0)
        self.delta = validate_positive("delta", delta, below=1)
        self.parameter_bound = validate_positive("parameter_bound", parameter_bound)
        if feature_bound is None:
            feature_bound = self.problem.feature_bound()
            if feature_bound >= MAX_MAGNITUDE:
                raise NotApplicableError(
                    f"the observation space is unbounded, so {type(self).__name__} needs "
                    f"feature_bound=, the maximum norm of a feature vector; LinUCB needs none"
                )
        self.feature_bound = validate_positive("feature_bound", feature_bound)
        self.posterior = Ridge(self.problem.n_models, self.problem.dim, regularization)

    def _compute_noise_radius(self, sample_count: int) -> float:
        dim = self.posterior.theta.size
        regularization = self.posterior.regularization
        return compute_noise_radius(
            sample_count, dim, self.feature_bound, regularization, self.delta, self.noise_std
        )

    def _get_posteriors(self) -> list[Ridge]:
        """Return the regressions that are updated with each online sample."""
        return [self.posterior]

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        bounds = [region.compute_upper_bounds(obs) for region in self.confidence_sets()]
        return reduce(np.minimum, bounds)

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        scores = self.problem.by_arm(self._scores(observations, self.rng))
        return compute_greedy_probabilities(scores, masks)

    def _maximiser(self, rng: np.random.Generator) -> np.ndarray:
        centers, shape_matrices = self.compute_ball_bounds()
        perturbation = rng.standard_normal(self.problem.dim)
        if len(centers) == 1:
            return maximize_bound(centers[0], shape_matrices[0], perturbation)[0]
        return maximize_smaller_bound(centers, shape_matrices, perturbation)

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, stds = self.posterior.predict(obs)
        return means, self.noise_std * stds

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        model_index, features = self.problem.played(obs, action)
        for posterior in self._get_posteriors():
            posterior.add_sample(model_index, features, reward)

    def _learn_batch(self, batch: OfflineDataset) -> None:
        model_indices, features = self.problem.played_rows(batch)
        for posterior in self._get_posteriors():
            posterior.add_samples(model_indices, features, batch.rewards)
