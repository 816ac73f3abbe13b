"""LinUCB (Li et al. 2010)."""

import numpy as np

from ..core.action_selection import compute_greedy_probabilities
from ..numerics.ball_solver import (
    compute_shape_matrix,
    maximize_bound,
    maximize_bound_with_intercept,
)
from .linear_agent import LinearAgent

# The default α, in standard deviations of the rewards.
DEFAULT_RADIUS = 2.0
# With a catalog's many arms, most of what a wider bound would learn is never used.
CATALOG_RADIUS = 0.5


class LinUCB(LinearAgent):
    """Selects the action with the highest upper confidence bound, xᵀθ + α‖x‖_{V⁻¹}.

    Args:
        alpha: α, in reward units. By default the model has an intercept and α is twice the
            rewards' standard deviation, which makes the agent invariant to their offset and scale.
        regularization: The ridge penalty λ.
    """

    type_id = "LinUCB"

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self._is_catalog:
            return np.add(*self._predict_catalog(obs[None], CATALOG_RADIUS))[0]
        if self.alpha is None:
            return self.posterior.compute_centered_bounds(obs, DEFAULT_RADIUS)
        return self.posterior.compute_upper_bounds(obs, self.alpha)

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        if self._is_catalog:
            bounds = np.add(*self._predict_catalog(observations, CATALOG_RADIUS))
        elif self.alpha is None:
            bounds = self.posterior.compute_standardized_bounds(observations, DEFAULT_RADIUS)
        else:
            means, stds = self.posterior.predict_batch(observations)
            bounds = self.problem.by_arm(means + self.alpha * stds)
        return compute_greedy_probabilities(bounds, masks)

    def _maximiser(self, rng: np.random.Generator) -> np.ndarray:
        posterior = self.posterior
        perturbation = rng.standard_normal(self.problem.dim)
        radius = 1.0 if self.alpha is None else self.alpha
        shape_matrix = compute_shape_matrix(posterior.covariance_cholesky[0], radius)
        if self.alpha is not None:
            return maximize_bound(posterior.theta[0], shape_matrix, perturbation)[0]
        theta, scale, intercept_std = posterior.compute_ball_parameters()
        theta /= DEFAULT_RADIUS * scale
        start = maximize_bound(theta, shape_matrix, perturbation)[0]
        u = posterior.u[0]
        return maximize_bound_with_intercept(theta, shape_matrix, u, intercept_std, start)
