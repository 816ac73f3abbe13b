"""The maximizer of the smaller of two upper confidence bounds over the unit ball.

The bounds are U₀(a) = θ₀·a + √(aᵀS₀a) and U₁(a) = θ₁·a + Σₖ√(aᵀSₖa), summed over k ≥ 1. In this
module `thetas` has shape (2, dim); `matrices` holds the shape matrices S, with shape
(n_terms, dim, dim); and `gradients` is a work array of shape (n_terms, dim).

The objective is not concave. If one bound's exact maximizer lies where that bound is the smaller,
it is the solution. Otherwise the solution is the best local maximum from several starting points.
"""

import numpy as np

from .ball_solver import maximize_bound, normalize_in_place
from .jit import jit_compile
from .ridge import dot

# A local search ends when a Newton step changes the value by less than this fraction.
_TOLERANCE = 1e-9
_MAX_ITERATIONS = 200
_TINY = 1e-300


@jit_compile
def maximize_smaller_bound(
    thetas: np.ndarray, matrices: np.ndarray, perturbation: np.ndarray
) -> np.ndarray:
    """Return the action, of shape (dim,), that maximizes min(U₀, U₁).

    `perturbation` breaks ties, as in `maximize_bound`.
    """
    dim = len(perturbation)
    starts = np.zeros((5, dim))
    gradients = np.empty((len(matrices), dim))
    # Each exact solution costs an eigendecomposition, so begin with the bound that is lower at θ₁.
    values = _evaluate_bounds(thetas, matrices, thetas[1], gradients)
    first = 0 if values[0] <= values[1] else 1
    for bound in (first, 1 - first):
        is_exact = bound == 0 or len(matrices) == 2
        shape_matrix = matrices[bound] if is_exact else _compute_enclosing_ellipsoid(matrices[1:])
        maximizer, axes = maximize_bound(thetas[bound], shape_matrix, perturbation)
        values = _evaluate_bounds(thetas, matrices, maximizer, gradients)
        if is_exact and values[bound] <= values[1 - bound]:
            return maximizer
        # A bound's only other local maximum lies near the reflection along the major axis. The
        # last starting point is midway between the two maximizers.
        major_axis = axes[:, -1].copy()
        reflection = 2 * dot(maximizer, major_axis, dim)
        for index in range(dim):
            starts[2 * bound, index] = maximizer[index]
            starts[2 * bound + 1, index] = maximizer[index] - reflection * major_axis[index]
            starts[4, index] += maximizer[index]

    best_action = np.zeros(dim)
    best_value = 0.0
    for start in starts:
        action, value = _find_local_maximum(thetas, matrices, start)
        if value > best_value:
            best_action = action
            best_value = value
    return best_action


@jit_compile
def _compute_enclosing_ellipsoid(matrices: np.ndarray) -> np.ndarray:
    """Return the minimum-trace shape matrix that encloses the Minkowski sum of `matrices`."""
    total_size = 0.0
    enclosing = np.zeros_like(matrices[0])
    for shape_matrix in matrices:
        size = np.sqrt(max(np.trace(shape_matrix), _TINY))
        total_size += size
        enclosing += shape_matrix / size
    return total_size * enclosing


@jit_compile
def _evaluate_norm(shape_matrix: np.ndarray, action: np.ndarray, out: np.ndarray) -> float:
    """Return √(aᵀSa) at `action`, and write its gradient to `out`."""
    dim = len(action)
    for row in range(dim):
        out[row] = dot(shape_matrix[row], action, dim)
    norm = np.sqrt(max(dot(out, action, dim), _TINY))
    for row in range(dim):
        out[row] /= norm
    return norm


@jit_compile
def _evaluate_bounds(
    thetas: np.ndarray, matrices: np.ndarray, action: np.ndarray, gradients: np.ndarray
) -> tuple[float, float]:
    """Return U₀ and U₁ at `action`, and write their gradients to `gradients[:2]`."""
    dim = len(action)
    for term in range(len(matrices)):
        _evaluate_norm(matrices[term], action, gradients[term])
        addend = thetas[term] if term < 2 else gradients[term]
        for row in range(dim):
            gradients[min(term, 1), row] += addend[row]
    return dot(gradients[0], action, dim), dot(gradients[1], action, dim)


@jit_compile
def _take_ascent_step(
    thetas: np.ndarray, matrices: np.ndarray, action: np.ndarray, gradients: np.ndarray
) -> tuple[float, float]:
    """Set `action` to the direction of the minimum-norm convex combination of the two gradients.

    Each bound lies above its tangent plane, so the objective never decreases. `gradients` is
    updated to the new action.

    Returns:
        The new value of the objective, and the first gradient's weight in the combination.
    """
    _evaluate_bounds(thetas, matrices, action, gradients)
    projection = squared_gap = 0.0
    for index in range(len(action)):
        gap = gradients[1, index] - gradients[0, index]
        projection += gap * gradients[1, index]
        squared_gap += gap * gap
    weight = min(1.0, max(0.0, projection / squared_gap)) if squared_gap > 0 else 1.0
    for index in range(len(action)):
        action[index] = weight * gradients[0, index] + (1 - weight) * gradients[1, index]
    return min(_evaluate_bounds(thetas, matrices, normalize_in_place(action), gradients)), weight


@jit_compile
def _find_local_maximum(
    thetas: np.ndarray, matrices: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a local maximizer and its value, found by damped Newton steps from `start`.

    Optimistic exploration makes the bounds nearly flat, where ascent steps alone would take
    thousands of iterations. One follows each Newton step, to return to the set where U₀ = U₁.
    """
    action = start.copy()
    trial = np.empty(len(start))
    gradients = np.empty((len(matrices), len(start)))
    trial_gradients = np.empty_like(gradients)
    value, weight = _take_ascent_step(thetas, matrices, action, gradients)
    damping = 0.01
    for _ in range(_MAX_ITERATIONS):
        if value <= 0 or damping > 1e3:
            break
        improvement = 0.0
        if _take_newton_step(matrices, action, gradients, weight, value * (1 + damping), trial):
            trial_value, trial_weight = _take_ascent_step(thetas, matrices, trial, trial_gradients)
            improvement = trial_value - value
            if improvement > 0:
                action, trial = trial, action
                gradients, trial_gradients = trial_gradients, gradients
                value = trial_value
                weight = trial_weight
            if abs(improvement) <= _TOLERANCE * value:
                break
        damping *= 0.25 if improvement > 0 else 4.0
    return action, value


@jit_compile
def _take_newton_step(
    matrices: np.ndarray,
    action: np.ndarray,
    gradients: np.ndarray,
    weight: float,
    shift: float,
    out: np.ndarray,
) -> bool:
    """Maximize min(Uᵢ + gᵢ·s) − sᵀBs/2 over steps s tangent to the sphere; write a + s to `out`.

    B is `shift`·I minus the bounds' Hessians, weighted by `weight` and 1 − `weight`.

    Returns:
        Whether B is positive definite. If it is not, `out` is undefined.
    """
    dim = len(action)
    values = dot(gradients[0], action, dim), dot(gradients[1], action, dim)
    curvature = np.zeros((dim, dim))
    slopes = np.empty((2, dim))
    for bound in range(2):
        for row in range(dim):
            slopes[bound, row] = gradients[bound, row] - values[bound] * action[row]
    for term in range(len(matrices)):
        factor = (weight if term == 0 else 1 - weight) / _evaluate_norm(matrices[term], action, out)
        for row in range(dim):
            for column in range(row + 1):
                hessian = matrices[term, row, column] - out[row] * out[column]
                curvature[row, column] -= factor * hessian
    if 0 < weight < 1:
        # The step stays in the set where U₀ = U₁, so B needs to be positive definite only there.
        for row in range(dim):
            out[row] = slopes[0, row] - slopes[1, row]
        normalize_in_place(out)
        for row in range(dim):
            for column in range(row + 1):
                curvature[row, column] += shift * out[row] * out[column]

    # B = LLᵀ in place, and slopes ← L⁻¹·slopes. LAPACK's overhead would triple the cost.
    for row in range(dim):
        lower = curvature[row]
        for column in range(row):
            earlier = curvature[column]
            lower[column] = (lower[column] - dot(lower, earlier, column)) / earlier[column]
        pivot = shift + lower[row] - dot(lower, lower, row)
        if not pivot > 0:
            return False
        lower[row] = np.sqrt(pivot)
        for bound in range(2):
            slopes[bound, row] = (slopes[bound, row] - dot(lower, slopes[bound], row)) / lower[row]

    projection = values[1] - values[0]
    squared_gap = _TINY
    for row in range(dim):
        gap = slopes[1, row] - slopes[0, row]
        projection += gap * slopes[1, row]
        squared_gap += gap * gap
    multiplier = min(1.0, max(0.0, projection / squared_gap))
    for row in range(dim):
        out[row] = multiplier * slopes[0, row] + (1 - multiplier) * slopes[1, row]
    for row in range(dim - 1, -1, -1):
        step = out[row] / curvature[row, row]
        for column in range(row):
            out[column] -= curvature[row, column] * step
        out[row] = action[row] + step
    return True
