"""A sparse Gaussian process on inducing points, as a Bayesian linear model.

The kernel is signal_ratio·(1 + linear_weight·zᵀz′ + exp(−‖z − z′‖²/2)), relative to the noise
variance. An input's features are its coordinates in the basis of the inducing points, and the
residual variance counts as further noise (Snelson & Ghahramani 2006).

The compiled functions take these arrays, and those of a `Ridge` on the features:

- `metrics`, (n_models + 1, n_features, n_features): the linear maps from an input to z.
- `points`, (n_models, capacity, n_features): the inducing points, of which `point_counts` are used.
- `kernel_choleskys`, (n_models, capacity, capacity): the Cholesky factors of their kernel matrices.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from .hierarchical_regression import compute_variance, dot_four_rows
from .jit import jit_compile
from .kernel import compute_kernel_matrix, compute_squared_norms, convert_inner_products
from .ridge import dot, update_posterior

# An input becomes an inducing point only if its residual variance exceeds this.
_RESIDUAL_TOLERANCE = 1e-4
# The relative increase of the prior variance that keeps its reduction positive definite.
_JITTER = 1e-11
# The kernel matrix of this many samples fits the CPU cache.
_BLOCK_SIZE = 512
_GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2


class LeaveOneOut(NamedTuple):
    """The leave-one-out predictions (n_samples,), the residual sum of squares, and MacKay's γ."""

    predictions: np.ndarray
    loss: float
    degrees_of_freedom: float


class SparsePosterior:
    """One model's posterior, on at most `max_points` inducing points selected from `inputs`.

    Attributes:
        points: The inducing points. Shape (n_points, n_features).
        kernel_cholesky: The Cholesky factor of their kernel matrix. Shape (n_points, n_points).
        theta: The posterior mean of the coefficients. Shape (n_points,).
        covariance_cholesky: The square root of their covariance, as in `Ridge`.
    """

    def __init__(
        self,
        inputs: np.ndarray,
        rewards: np.ndarray,
        linear_weight: float,
        signal_ratio: float,
        max_points: int,
    ) -> None:
        self._inputs = inputs
        self._rewards = rewards
        self._linear_weight = linear_weight
        pivots, features, residual_variances = _factorize_kernel(inputs, linear_weight, max_points)
        self.points = inputs[pivots]
        self.kernel_cholesky = features.take(pivots, axis=1).T
        self._noise_scales = np.sqrt(1 + signal_ratio * residual_variances)
        self._features = np.divide(features, self._noise_scales, out=features)
        self._targets = rewards / self._noise_scales
        precision = self._features @ self._features.T
        precision.ravel()[:: len(precision) + 1] += 1 / signal_ratio
        factor, status = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
        if status:
            raise np.linalg.LinAlgError("the posterior precision is not positive definite")
        cholesky = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
        self.covariance_cholesky = cholesky
        self.theta = cholesky @ (self._features @ self._targets) @ cholesky

    def compute_leave_one_out(self) -> LeaveOneOut:
        """Return each reward's prediction from the other samples, with the fit's statistics."""
        whitened = blas.dtrmm(1, self.covariance_cholesky, self._features.T, 1, 1, trans_a=1)
        leverages = np.einsum("ij,ij->i", whitened, whitened)
        residuals = self._targets - self.theta @ self._features
        errors = residuals * self._noise_scales / np.maximum(1 - leverages, 1e-9)
        return LeaveOneOut(self._rewards - errors, residuals @ residuals, leverages.sum())

    def compute_gradients(self) -> np.ndarray:
        """Return the gradient of the mean at each input, of shape (n_samples, n_features)."""
        weights = lapack.dtrtrs(self.kernel_cholesky, self.theta, lower=True, trans=1)[0]
        radial_terms = (compute_kernel_matrix(self._inputs, self.points, 0.0) - 1) * weights
        point_terms = (radial_terms + self._linear_weight * weights) @ self.points
        return point_terms - radial_terms.sum(axis=1, keepdims=True) * self._inputs


@jit_compile
def predict(
    metrics: np.ndarray,
    points: np.ndarray,
    kernel_choleskys: np.ndarray,
    point_counts: np.ndarray,
    signal_ratios: np.ndarray,
    cholesky: np.ndarray,
    theta: np.ndarray,
    linear_weight: float,
    reward_offset: float,
    noise_std: float,
    inputs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the means and their standard deviations to `out`, (2, n_samples, n_models)."""
    z = np.empty(inputs.shape[1])
    features = np.empty(theta.shape[1])
    for index, size in enumerate(point_counts):
        basis = metrics[index], points[index], kernel_choleskys[index], size, linear_weight
        for row in range(len(inputs)):
            residual = _project_input(*basis, inputs[row], z, features)
            variance = compute_variance(cholesky[index], features, size)
            out[0, row, index] = reward_offset + dot(theta[index], features, size)
            out[1, row, index] = noise_std * np.sqrt(signal_ratios[index] * residual + variance)


@jit_compile
def predict_and_update(
    metrics: np.ndarray,
    points: np.ndarray,
    kernel_choleskys: np.ndarray,
    point_counts: np.ndarray,
    signal_ratios: np.ndarray,
    cholesky: np.ndarray,
    theta: np.ndarray,
    linear_weight: float,
    reward_offset: float,
    noise_std: float,
    counts: np.ndarray,
    losses: np.ndarray,
    model_indices: np.ndarray,
    inputs: np.ndarray,
    rewards: np.ndarray,
    out: np.ndarray,
) -> None:
    """Update on each sample; write its one-step-ahead mean and std to `out`, (2, n_samples)."""
    z = np.empty(inputs.shape[1])
    features = np.empty(theta.shape[1])
    # The models are independent, and taking them in turn keeps their matrices in the CPU cache.
    for row in np.argsort(model_indices, kind="mergesort"):
        index = model_indices[row]
        size = point_counts[index]
        basis = metrics[index], points[index], kernel_choleskys[index], size, linear_weight
        residual = _project_input(*basis, inputs[row], z, features)
        out[0, row] = reward_offset + dot(theta[index], features, size)
        if residual > _RESIDUAL_TOLERANCE and size < len(features):  # Add an inducing point.
            features[size] = np.sqrt(residual)
            residual = 0.0
            for column in range(len(z)):
                points[index, size, column] = z[column]
            for column in range(size + 1):
                kernel_choleskys[index, size, column] = features[column]
            size += 1
            point_counts[index] = size
        noise_scale = np.sqrt(1 + signal_ratios[index] * residual)
        for column in range(size):
            features[column] /= noise_scale
        target = (rewards[row] - reward_offset) / noise_scale
        _, norm = update_posterior(cholesky, theta, counts, losses, index, features[:size], target)
        out[1, row] = noise_std * np.sqrt((norm * noise_scale) ** 2 - 1)


def predict_batch(
    points: np.ndarray,
    kernel_cholesky: np.ndarray,
    cholesky: np.ndarray,
    theta: np.ndarray,
    signal_ratio: float,
    linear_weight: float,
    z: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return one model's centered means and relative variances at `z`, by matrix products.

    The arrays are cut to the model's point count, and both results have shape (n_samples,).
    """
    # The variance is prior·k(z, z) − fᵀ(prior·I − WᵀW)f for the features f = L⁻¹k. A factorization
    # of the matrix between them leaves one triangular product per sample.
    prior = signal_ratio * (1 + _JITTER)
    reduction = prior * np.eye(len(theta)) - cholesky.T @ cholesky
    factor = np.linalg.cholesky(reduction[::-1, ::-1])[::-1, ::-1]
    solved = blas.dtrsm(1, kernel_cholesky.T, np.column_stack([factor, theta]))
    means = np.empty(len(z))
    variances = prior * (2 + linear_weight * compute_squared_norms(z))
    for start in range(0, len(z), _BLOCK_SIZE):
        span = slice(start, start + _BLOCK_SIZE)
        kernels = compute_kernel_matrix(z[span], points, linear_weight)
        means[span] = np.vecdot(kernels, solved[:, -1])
        explained = blas.dtrmm(1, solved[:, :-1], kernels.T, trans_a=1, overwrite_b=True)
        variances[span] -= compute_squared_norms(explained.T)
    return means, variances.clip(_JITTER)


@jit_compile
def _project_input(
    metric: np.ndarray,
    points: np.ndarray,
    kernel_cholesky: np.ndarray,
    point_count: int,
    linear_weight: float,
    x: np.ndarray,
    z: np.ndarray,
    features: np.ndarray,
) -> float:
    """Write metric·x to `z` and its coordinates to `features`; return the residual variance."""
    for row in range(len(z)):
        z[row] = dot(metric[row], x, len(x))
    squared_norm = dot(z, z, len(z))
    for point in range(point_count):
        features[point] = dot(points[point], z, len(z))
    point_norms = compute_squared_norms(points[:point_count])
    convert_inner_products(features[:point_count], squared_norm, point_norms, linear_weight)
    # Forward substitution, in blocks of four rows.
    for start in range(0, point_count, 4):
        size = min(4, point_count - start)
        first_row = start + size - 4 if start else 0
        sums = dot_four_rows(kernel_cholesky, first_row, features, start)
        for point in range(start, start + size):
            value = features[point] - sums[point - first_row]
            for column in range(start, point):
                value -= kernel_cholesky[point, column] * features[column]
            features[point] = value / kernel_cholesky[point, point]
    return max(2 + linear_weight * squared_norm - dot(features, features, point_count), 0.0)


@jit_compile
def _factorize_kernel(
    inputs: np.ndarray, linear_weight: float, max_points: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute a pivoted Cholesky factorization of the kernel matrix of `inputs`.

    Pivots are selected in proportion to the residual variance, as in Chen et al. (2022), with a
    golden-ratio sequence in place of random numbers.

    Returns:
        The pivot indices (n_points,), the features (n_points, n_samples) and the residual
        variances (n_samples,).
    """
    max_points = min(max_points, len(inputs))
    features = np.empty((max_points, len(inputs)))
    pivots = np.empty(max_points, np.int64)
    squared_norms = compute_squared_norms(inputs)
    residuals = np.empty(len(inputs))
    for row in range(len(inputs)):
        residuals[row] = 2 + linear_weight * squared_norms[row]
    for rank in range(max_points):
        total = 0.0
        for row in range(len(inputs)):
            total += residuals[row] * (residuals[row] > _RESIDUAL_TOLERANCE)
        if not total:
            return pivots[:rank], features[:rank], residuals
        pivot = 0
        remaining = total * ((rank + 1) * _GOLDEN_RATIO_CONJUGATE % 1)
        for row in range(len(inputs)):
            if residuals[row] > _RESIDUAL_TOLERANCE:
                pivot = row
                remaining -= residuals[row]
                if remaining < 0:
                    break
        pivots[rank] = pivot
        column = np.dot(inputs, inputs[pivot], features[rank])
        convert_inner_products(column, squared_norms[pivot], squared_norms, linear_weight)
        explained = features[:rank, pivot].copy() @ features[:rank]
        inverse_std = 1 / np.sqrt(residuals[pivot])
        for row in range(len(inputs)):
            column[row] = (column[row] - explained[row]) * inverse_std
            residuals[row] = max(residuals[row] - column[row] ** 2, 0.0)
        for previous_pivot in pivots[:rank]:  # These entries are 0 but for rounding.
            column[previous_pivot] = 0
    return pivots, features, residuals
