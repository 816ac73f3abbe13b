"""The method of Zhang, Zhu & Xie (2025), as the Hybrid LinUCB paper describes it."""

from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym import OfflineDataset

from ..numerics.confidence_radii import compute_ridge_radius
from ..numerics.confidence_sets import Ball, ConfidenceSet, Ellipsoid
from ..numerics.ridge import Ridge, check_posterior_memory, compute_gram_matrices
from ..online.confidence_set_agent import ConfidenceSetAgent
from ..state import StorageKeys
from .bias_bound import resolve_bias_bound


class BallIntersection(ConfidenceSetAgent):
    """Intersects OFUL's ellipsoid with a fixed ball around the offline estimate of θ.

    Zhang, Zhu & Xie's ball has center θ_off and radius V. θ_off is unknown, so this ball is
    centered on its estimate, and the radius also includes that estimate's error.

    Args:
        bias_bound: V, a bound on ‖θ_off − θ*‖₂; defaults to the offline dataset's.
        noise_std: σ, a bound on the noise's standard deviation.
        regularization: The ridge penalty λ.
        delta: δ, a bound on the probability that a confidence set excludes θ*.
        parameter_bound: S, a bound on ‖θ*‖.
        feature_bound: L, a bound on the norm of feature vectors. Inferred from the spaces if None.
    """

    type_id = "BallIntersection"
    storage_keys = StorageKeys(center="centre", ball_radius="ball_radius")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        bias_bound: Any = None,
        noise_std: float = 1.0,
        regularization: float = 0.01,
        delta: float = 0.05,
        parameter_bound: float = 1.0,
        feature_bound: float | None = None,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        check_posterior_memory(self.problem.n_models, self.problem.dim, copies=4)
        self._initialize_posterior(noise_std, regularization, delta, parameter_bound, feature_bound)
        dataset = self._validate_dataset(offline_dataset)
        n_models, dim = self.posterior.theta.shape
        bias = float(np.linalg.norm(resolve_bias_bound(self, dataset, bias_bound, n_models * dim)))
        model_indices, features = self.problem.played_rows(dataset)
        regularization = self.posterior.regularization
        offline_posterior = Ridge(n_models, dim, regularization)
        offline_posterior.add_samples(model_indices, features, dataset.rewards)
        self.center = offline_posterior.theta

        # The estimate's error is at most its ellipsoid's semi-major axis, and ‖θ_off‖ ≤ S + V.
        radius = compute_ridge_radius(regularization, self.parameter_bound + bias)
        radius += self._compute_noise_radius(len(dataset))
        offline_gram = compute_gram_matrices(n_models, model_indices, features)
        min_eigenvalue = max(0.0, np.linalg.eigvalsh(offline_gram).min())
        self.ball_radius = bias + radius / float(np.sqrt(regularization + min_eigenvalue))

    def confidence_sets(self) -> list[ConfidenceSet]:
        return [
            Ellipsoid(self.posterior, self.compute_online_radius()),
            Ball(self.center, self.ball_radius),
        ]
