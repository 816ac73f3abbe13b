"""A scale-invariant basis of linear and radial functions of a feature vector."""

from typing import NamedTuple

import numpy as np

# Wider inputs are reduced to this many principal components.
MAX_LINEAR_FEATURES = 96
CENTER_COUNT = 12
# The squared distance at which a radial function is 1/e, as a fraction of the total variance.
RELATIVE_BANDWIDTH = 0.5
# Standard scores beyond this are compressed logarithmically.
_TAIL_THRESHOLD = 3.0
_KMEANS_ITERATIONS = 8


class FeatureBasis(NamedTuple):
    """The parameters of `expand_features`, for inputs of n_inputs and outputs of n_basis columns.

    Attributes:
        mean: Shape (n_inputs,).
        inverse_std: Shape (n_inputs,); 0 for a constant column.
        projection: Maps standard scores to linear features. Shape (n_inputs, n_linear).
        centers: The centers of the radial functions, of shape (n_centers, n_linear).
        bandwidth: The squared distance at which a radial function is 1/e. Shape ().
        offset: The mean of each basis function, of shape (n_basis,).
        scale: Gives each block a total variance of 1. Shape (n_basis,).
    """

    mean: np.ndarray
    inverse_std: np.ndarray
    projection: np.ndarray
    centers: np.ndarray
    bandwidth: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    @property
    def blocks(self) -> np.ndarray:
        """The block of each basis function: 0 for linear, 1 for radial."""
        return np.repeat([0, 1], [self.projection.shape[1], len(self.centers)])


def expand_features(basis: FeatureBasis, inputs: np.ndarray) -> np.ndarray:
    """Return the centered basis functions of `inputs`, of shape (n_samples, n_basis)."""
    linear = _standardize_inputs(inputs, basis.mean, basis.inverse_std) @ basis.projection
    radial = np.exp(_compute_squared_distances(linear, basis.centers) / -basis.bandwidth)
    values = np.concatenate([linear, radial], axis=1)
    return (values - basis.offset) * basis.scale


def fit_basis(inputs: np.ndarray, rng: np.random.Generator) -> FeatureBasis:
    """Fit a basis to `inputs`, of shape (n_samples, n_inputs). Constant columns are dropped."""
    mean = inputs.mean(axis=0)
    is_varying = (np.ptp(inputs, axis=0) > 0) & (inputs.std(axis=0) > 0)
    inverse_std = np.divide(1, inputs.std(axis=0), out=np.zeros(len(mean)), where=is_varying)
    scores = _standardize_inputs(inputs, mean, inverse_std)
    projection = np.eye(len(mean))[:, is_varying]
    if projection.shape[1] > MAX_LINEAR_FEATURES:
        projection = np.linalg.eigh(scores.T @ scores)[1][:, -MAX_LINEAR_FEATURES:]
    linear = scores @ projection
    centers = _find_centers(linear, rng) if linear.size else linear[:0]
    bandwidth = np.array(RELATIVE_BANDWIDTH * linear.var(axis=0).sum() or 1.0)
    unscaled = np.zeros(1), np.ones(1)
    basis = FeatureBasis(mean, inverse_std, projection, centers, bandwidth, *unscaled)
    values = expand_features(basis, inputs)
    block_variances = np.bincount(basis.blocks, values.var(axis=0)).clip(1e-6)
    return basis._replace(offset=values.mean(axis=0), scale=block_variances[basis.blocks] ** -0.5)


def _standardize_inputs(
    inputs: np.ndarray, mean: np.ndarray, inverse_std: np.ndarray
) -> np.ndarray:
    scores = (inputs - mean) * inverse_std
    clipped = scores.clip(-_TAIL_THRESHOLD, _TAIL_THRESHOLD)
    return clipped + np.arcsinh(scores - clipped)


def _compute_squared_distances(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    norms = np.vecdot(points, points)[:, None] + np.vecdot(centers, centers)
    return norms - 2 * points @ centers.T


def _find_centers(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return up to `CENTER_COUNT` k-means centroids of `points`, started from distinct points."""
    candidates = points[rng.permutation(len(points))[: 20 * CENTER_COUNT]]
    first_indices = np.sort(np.unique(candidates, axis=0, return_index=True)[1])
    centers = candidates[first_indices[:CENTER_COUNT]]
    for _ in range(_KMEANS_ITERATIONS):
        # Rounding makes ties, which one-hot columns have, independent of the inputs' units.
        nearest = _compute_squared_distances(points, centers).round(6).argmin(axis=1)
        members = (nearest == np.arange(len(centers))[:, None]).astype(np.float64)
        counts = members.sum(axis=1, keepdims=True)
        centers = np.where(counts, members @ points / counts.clip(1), centers)
    return centers
