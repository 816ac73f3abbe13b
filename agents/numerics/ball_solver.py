"""The exact maximizer of one upper confidence bound over the unit ball.

A bound is U(a) = θ·a + √(aᵀSa), with the shape matrix S = radius²·V⁻¹.
"""

import numpy as np

from .jit import jit_compile
from .ridge import dot

# The size of the random perturbation of θ that breaks ties, relative to the bound.
_PERTURBATION_SCALE = 1e-10
_MAX_ITERATIONS = 100
_ASCENT_TOLERANCE = 1e-6


@jit_compile
def compute_shape_matrix(cholesky: np.ndarray, radius: float) -> np.ndarray:
    """Return S = radius²·WᵀW for the factor W, `cholesky`, of shape (dim, dim)."""
    return radius * radius * np.dot(cholesky.T, cholesky)


@jit_compile
def normalize_in_place(vector: np.ndarray) -> np.ndarray:
    """Scale `vector` to unit norm and return it. A zero vector is unchanged."""
    norm = np.sqrt(dot(vector, vector, len(vector)))
    for index in range(len(vector)):
        vector[index] = vector[index] / norm if norm > 0 else 0.0
    return vector


@jit_compile
def maximize_bound(
    theta: np.ndarray, shape_matrix: np.ndarray, perturbation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Maximize U over the unit ball.

    The maximizer points at the ellipsoid's farthest point from 0: a trust-region subproblem. Along
    eigenvectors with eigenvalues eⱼ it is aⱼ ∝ θⱼ/(ν − eⱼ), for the ν > max(e) with Σeⱼaⱼ² = 1.

    Args:
        theta: The ellipsoid's center, of shape (dim,).
        shape_matrix: S, of shape (dim, dim).
        perturbation: A random vector of shape (dim,). A small multiple is added to `theta`, which
            breaks ties and ensures that ν exists.

    Returns:
        The maximizer, and the eigenvectors of S as columns, in ascending order of eigenvalue.
    """
    eigenvalues, axes = np.linalg.eigh(shape_matrix)
    dim = len(theta)
    max_eigenvalue = eigenvalues[-1]
    scale = np.sqrt(dot(theta, theta, dim) + max_eigenvalue)
    scale = scale if scale > 0 else 1.0
    center = np.dot(theta + _PERTURBATION_SCALE * scale * perturbation, axes)
    if max_eigenvalue <= 0:
        return normalize_in_place(np.dot(axes, center)), axes

    # Newton's method on (Σeⱼaⱼ²)^(−1/2), which is concave in ν and so converges from the left.
    excess = np.sqrt(max_eigenvalue) * abs(center[-1])  # ν − max(e)
    for _ in range(_MAX_ITERATIONS):
        total = slope = 0.0
        for axis in range(dim):
            gap = excess + (max_eigenvalue - eigenvalues[axis])
            term = eigenvalues[axis] * (center[axis] / gap) ** 2
            total += term
            slope += term / gap
        step = (np.sqrt(total) - 1) * total / slope
        excess += step
        if step <= 1e-14 * excess:
            break
    for axis in range(dim):
        center[axis] /= excess + (max_eigenvalue - eigenvalues[axis])
    return normalize_in_place(np.dot(axes, center)), axes


@jit_compile
def maximize_bound_with_intercept(
    theta: np.ndarray,
    shape_matrix: np.ndarray,
    u: np.ndarray,
    intercept_std: float,
    start: np.ndarray,
) -> np.ndarray:
    """Return the better of the local maximizers reached by ascent from `start` and from −`start`.

    The objective, θ·a + √(aᵀSa + s²(1 − u·a)²), is the bound when the intercept is also unknown,
    with standard deviation s = `intercept_std`. It is convex, so moving to the normalized gradient
    never decreases it. All vectors have shape (dim,).
    """
    dim = len(theta)
    best_action = start
    best_value = -np.inf
    for sign in (1.0, -1.0):
        action = sign * start
        gradient = np.empty(dim)
        value = -np.inf
        for _ in range(_MAX_ITERATIONS):
            for row in range(dim):
                gradient[row] = dot(shape_matrix[row], action, dim)
            loading = intercept_std * (1 - dot(u, action, dim))
            std = np.sqrt(dot(gradient, action, dim) + loading * loading)
            previous_value = value
            value = dot(theta, action, dim) + std
            if value - previous_value <= _ASCENT_TOLERANCE * std:
                break
            for row in range(dim):
                action[row] = theta[row] + (gradient[row] - loading * intercept_std * u[row]) / std
            normalize_in_place(action)
        if value > best_value:
            best_action = action
            best_value = value
    return best_action
