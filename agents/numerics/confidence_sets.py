"""Sets that contain θ* with high probability. Each gives an upper bound on any action's reward."""

from typing import NamedTuple, Protocol

import numpy as np

from .ball_solver import compute_shape_matrix
from .ridge import Ridge


class ConfidenceSet(Protocol):
    """The upper confidence bound of a set, for finitely many arms and on the unit ball."""

    def compute_upper_bounds(self, features: np.ndarray) -> np.ndarray:
        """Return the bound for each arm, in the order of `Ridge.compute_upper_bounds`."""

    def compute_ball_bound(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return θ, shape (dim,), and the (dim, dim) matrices Sₖ of the bound θ·a + Σₖ√(aᵀSₖa)."""


class Ellipsoid(NamedTuple):
    """The set ‖θ − θ̂‖_V ≤ `radius`, with θ̂ and V from `posterior`."""

    posterior: Ridge
    radius: float

    def compute_upper_bounds(self, features: np.ndarray) -> np.ndarray:
        return self.posterior.compute_upper_bounds(features, self.radius)

    def compute_ball_bound(self) -> tuple[np.ndarray, list[np.ndarray]]:
        shape_matrix = compute_shape_matrix(self.posterior.covariance_cholesky[0], self.radius)
        return self.posterior.theta[0], [shape_matrix]


class Ball(NamedTuple):
    """The set ‖θ − `center`‖₂ ≤ `radius`, where `center` has shape (n_models, dim)."""

    center: np.ndarray
    radius: float

    def compute_upper_bounds(self, features: np.ndarray) -> np.ndarray:
        vectors = features.reshape(-1, 1, self.center.shape[1])
        norms = np.linalg.norm(vectors, axis=2)
        return ((self.center * vectors).sum(axis=2) + self.radius * norms).ravel()

    def compute_ball_bound(self) -> tuple[np.ndarray, list[np.ndarray]]:
        return self.center[0], [self.radius**2 * np.eye(self.center.shape[1])]


class BiasedEllipsoid(NamedTuple):
    """An ellipsoid fitted on pooled data, enlarged by the worst case of the offline data's bias.

    Attributes:
        ellipsoid: The pooled ellipsoid, with the regularized Gram matrix M.
        offline_gram: V₀, of shape (n_models, dim, dim).
        bias_bound: V: a scalar, or a bound for each coordinate of θ.
    """

    ellipsoid: Ellipsoid
    offline_gram: np.ndarray
    bias_bound: np.ndarray

    def compute_upper_bounds(self, features: np.ndarray) -> np.ndarray:
        return self.ellipsoid.compute_upper_bounds(features) + self.compute_bias_penalties(features)

    def compute_bias_penalties(self, features: np.ndarray) -> np.ndarray:
        """Return V‖V₀M⁻¹a‖ for each arm: the largest error that the bias can cause in its mean."""
        vectors = features.reshape(-1, self.offline_gram.shape[-1])
        errors = self._compute_sensitivities() @ vectors.T
        return np.linalg.norm(errors, 1 if self.bias_bound.ndim else 2, axis=1).T.ravel()

    def compute_ball_bound(self) -> tuple[np.ndarray, list[np.ndarray]]:
        center, shape_matrices = self.ellipsoid.compute_ball_bound()
        if not self.bias_bound.any():
            return center, shape_matrices
        sensitivity = self._compute_sensitivities()[0]
        if self.bias_bound.ndim:
            return center, shape_matrices + [np.outer(row, row) for row in sensitivity]
        return center, [*shape_matrices, sensitivity.T @ sensitivity]

    def _compute_sensitivities(self) -> np.ndarray:
        """Return V₀M⁻¹, of shape (n_models, dim, dim), with each row scaled by its bias bound."""
        ridge = self.ellipsoid.posterior
        bounds = np.broadcast_to(self.bias_bound.ravel(), ridge.theta.size)
        unscaled = self.offline_gram @ ridge.compute_covariances()
        return bounds.reshape(*ridge.theta.shape, 1) * unscaled
