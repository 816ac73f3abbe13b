"""Algorithm 1 of "Regret Analysis of Hybrid Linear Bandits with Biased Offline Data"."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym import OfflineDataset
from bandit_gym.core import validate_boolean

from ..numerics.confidence_radii import (
    compute_bias_radius,
    compute_log_determinant_radius,
    compute_ridge_radius,
)
from ..numerics.confidence_sets import BiasedEllipsoid, ConfidenceSet, Ellipsoid
from ..numerics.ridge import Ridge, check_posterior_memory, compute_gram_matrices
from ..online.confidence_set_agent import ConfidenceSetAgent
from ..state import StorageKeys
from .bias_bound import resolve_bias_bound


class HybridLinUCB(ConfidenceSetAgent):
    """Maximizes the smaller of two upper bounds: one from online data, one from pooled data.

    Args:
        bias_bound: V, a bound on ‖θ_off − θ*‖₂ or an array of bounds on its coordinates; defaults
            to the offline dataset's. With `tight=False`, an array is reduced to its norm.
        tight: Whether to replace the paper's radii with log-determinant radii and a bias penalty
            for each action. The guarantee is the same.
        noise_std: σ, a bound on the noise's standard deviation.
        regularization: The ridge penalty λ.
        delta: δ, a bound on the probability that a confidence set excludes θ*.
        parameter_bound: S, a bound on ‖θ*‖.
        feature_bound: L, a bound on the norm of feature vectors. Inferred from the spaces if None.
    """

    type_id = "HybridLinUCB"
    hyperparameter_keys = StorageKeys(tight="tight")
    storage_keys = StorageKeys(
        pooled="pooled",
        offline_gram="log_gram",
        bias_bound="bias_bound",
        offline_radius="log_radius",
    )

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        bias_bound: Any = None,
        tight: bool = False,
        noise_std: float = 1.0,
        regularization: float = 0.01,
        delta: float = 0.05,
        parameter_bound: float = 1.0,
        feature_bound: float | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        check_posterior_memory(self.problem.n_models, self.problem.dim, copies=6)
        self._initialize_posterior(noise_std, regularization, delta, parameter_bound, feature_bound)
        dataset = self._validate_dataset(offline_dataset)
        n_models, dim = self.posterior.theta.shape
        self.tight = validate_boolean("tight", tight)
        self.bias_bound = resolve_bias_bound(self, dataset, bias_bound, n_models * dim)
        model_indices, features = self.problem.played_rows(dataset)
        self.pooled = Ridge(n_models, dim, self.posterior.regularization)
        self.pooled.add_samples(model_indices, features, dataset.rewards)
        self.offline_gram = compute_gram_matrices(n_models, model_indices, features)
        # The offline data's terms in the paper's pooled radius: √λ_max(V₀)·V + √β_N.
        bias_radius = compute_bias_radius(self.offline_gram, float(np.linalg.norm(self.bias_bound)))
        self.offline_radius = bias_radius + self._compute_noise_radius(len(dataset))

    def confidence_sets(self) -> list[ConfidenceSet]:
        """Return the online ellipsoid and the pooled ellipsoid of Equation 1."""
        online = Ellipsoid(self.posterior, self.compute_online_radius())
        pooled = Ellipsoid(self.pooled, self.pooled_radius())
        return [online, self._add_bias_penalty(pooled) if self.tight else pooled]

    def compute_online_radius(self) -> float:
        return (
            self._compute_tight_radius(self.posterior)
            if self.tight
            else super().compute_online_radius()
        )

    def pooled_radius(self) -> float:
        """Return √β_{t,N} of Lemma 1. With `tight=True` it excludes the bias term."""
        if self.tight:
            return self._compute_tight_radius(self.pooled)
        return self.compute_online_radius() + self.offline_radius

    def _add_bias_penalty(self, pooled: Ellipsoid) -> BiasedEllipsoid:
        return BiasedEllipsoid(pooled, self.offline_gram, self.bias_bound)

    def _compute_tight_radius(self, ridge: Ridge) -> float:
        # Union bound: each of the two ellipsoids excludes θ* with probability at most δ/2.
        noise_radius = compute_log_determinant_radius(ridge, self.delta / 2, self.noise_std)
        return noise_radius + compute_ridge_radius(ridge.regularization, self.parameter_bound)

    def _get_posteriors(self) -> list[Ridge]:
        return [self.posterior, self.pooled]

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each arm's estimate from the regression with the smaller upper bound.

        The pooled standard deviation includes the bias penalty.
        """
        means, stds = self.pooled.predict(obs)
        penalties = self._add_bias_penalty(Ellipsoid(self.pooled, 0)).compute_bias_penalties(obs)
        pooled_estimates = means, self.noise_std * stds + penalties
        online, pooled = (region.compute_upper_bounds(obs) for region in self.confidence_sets())
        means, stds = np.where(online <= pooled, super()._estimates(obs), pooled_estimates)
        return means, stds
