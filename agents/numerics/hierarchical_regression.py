"""Linear regression in which each model's coefficients are θₐ = β + δₐ (Lindley & Smith 1972).

β is the shared effect and δₐ the per-model effect. All variances are relative to the noise
variance. The compiled functions take the arrays of a `Ridge` on (1, standardized features).
"""

from typing import NamedTuple

import numpy as np

from .batch_prediction import project_features
from .jit import jit_compile
from .ridge import dot, update_posterior

# From this many samples, a blocked matrix product is faster than a loop over the samples.
_MIN_BLOCKED_SAMPLES = 64


class HierarchicalPosterior(NamedTuple):
    """The posterior of the shared and per-model effects.

    Attributes:
        shared_mean: The mean of β. Shape (n_features,).
        means: The mean of each θₐ. Shape (n_models, n_features).
        covariances: The covariance of each θₐ. Shape (n_models, n_features, n_features).
        squared_effects: The squared mean of β, and the sum of the squared means of the δₐ.
            Shape (2, n_features).
        degrees_of_freedom: The effective number of parameters (MacKay's γ) of β and of the δₐ.
            Shape (2, n_features).
    """

    shared_mean: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    squared_effects: np.ndarray
    degrees_of_freedom: np.ndarray


def compute_posterior(
    grams: np.ndarray, cross_products: np.ndarray, prior_variances: np.ndarray
) -> HierarchicalPosterior:
    """Return the posterior given each model's sufficient statistics.

    Args:
        grams: XᵀX. Shape (n_models, n_features, n_features).
        cross_products: Xᵀy. Shape (n_models, n_features).
        prior_variances: The prior variance of β and of each δₐ. Shape (2, n_features).
    """
    shared_variance, per_model_variance = prior_variances
    # Scaling by δ's prior standard deviation keeps every matrix well conditioned.
    scale = np.sqrt(per_model_variance)
    outer_scale = np.outer(scale, scale)
    identity = np.eye(len(scale))
    shared_precision = per_model_variance / shared_variance
    conditional_covariances = np.linalg.inv(identity + grams * outer_scale)
    unpooled_means = np.vecdot(conditional_covariances, (cross_products * scale)[:, None])
    data_precision = (identity - conditional_covariances).sum(axis=0)
    shared_covariance = np.linalg.inv(np.diag(shared_precision) + data_precision)
    shared_mean = shared_covariance @ unpooled_means.sum(axis=0)
    means = unpooled_means + conditional_covariances @ shared_mean
    cross_covariances = conditional_covariances @ shared_covariance
    covariances = conditional_covariances + cross_covariances @ conditional_covariances

    beta_variance = shared_covariance.diagonal()
    delta_variance = np.einsum("aii->i", covariances - 2 * cross_covariances)
    delta_variance = delta_variance + len(grams) * beta_variance
    degrees = np.maximum([1 - beta_variance * shared_precision, len(grams) - delta_variance], 0)
    squares = np.array([shared_mean**2, np.square(means - shared_mean).sum(axis=0)])
    squares *= per_model_variance
    return HierarchicalPosterior(
        shared_mean * scale, means * scale, covariances * outer_scale, squares, degrees
    )


def predict(
    cholesky: np.ndarray,
    theta: np.ndarray,
    scaler: np.ndarray,
    reward_offset: float,
    noise_std: float,
    features: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the means and their standard deviations to `out`, (2, n_samples, n_models)."""
    if len(features) < _MIN_BLOCKED_SAMPLES:
        _predict_rows(cholesky, theta, scaler, reward_offset, noise_std, features, out)
        return
    x = _standardize_features(scaler, features)
    means, norms, _ = project_features(cholesky, theta, theta, x)
    np.add(means.reshape(out.shape[1:]), reward_offset, out=out[0])
    np.multiply(norms.reshape(out.shape[1:]), noise_std, out=out[1])


@jit_compile
def _predict_rows(
    cholesky: np.ndarray,
    theta: np.ndarray,
    scaler: np.ndarray,
    reward_offset: float,
    noise_std: float,
    features: np.ndarray,
    out: np.ndarray,
) -> None:
    for row, x in enumerate(_standardize_features(scaler, features)):
        for index in range(len(theta)):
            out[0, row, index] = reward_offset + dot(theta[index], x, len(x))
            out[1, row, index] = noise_std * np.sqrt(compute_variance(cholesky[index], x, len(x)))


@jit_compile
def predict_and_update(
    cholesky: np.ndarray,
    theta: np.ndarray,
    scaler: np.ndarray,
    reward_offset: float,
    noise_std: float,
    counts: np.ndarray,
    losses: np.ndarray,
    model_indices: np.ndarray,
    features: np.ndarray,
    rewards: np.ndarray,
    out: np.ndarray,
) -> None:
    """Update on each sample; write its one-step-ahead mean and std to `out`, (2, n_samples)."""
    for row, x in enumerate(_standardize_features(scaler, features)):
        index = model_indices[row]
        out[0, row] = reward_offset + dot(theta[index], x, len(x))
        out[1, row] = noise_std * np.sqrt(compute_variance(cholesky[index], x, len(x)))
        update_posterior(cholesky, theta, counts, losses, index, x, rewards[row] - reward_offset)


@jit_compile
def compute_variance(cholesky: np.ndarray, x: np.ndarray, length: int) -> float:
    """Return ‖Wx‖² over the first `length` features, where W is the lower-triangular `cholesky`."""
    total = 0.0
    for row in range(0, length - 3, 4):
        first, second, third, fourth = dot_four_rows(cholesky, row, x, row + 4)
        total += first**2 + second**2 + third**2 + fourth**2
    for row in range(length - length % 4, length):
        total += dot(cholesky[row], x, row + 1) ** 2
    return total


@jit_compile
def dot_four_rows(
    matrix: np.ndarray, row: int, x: np.ndarray, length: int
) -> tuple[float, float, float, float]:
    """Return `matrix[row : row + 4, :length] @ x[:length]`, in half the time of four `dot`s."""
    first = second = third = fourth = 0.0
    for column in range(length):
        first += matrix[row, column] * x[column]
        second += matrix[row + 1, column] * x[column]
        third += matrix[row + 2, column] * x[column]
        fourth += matrix[row + 3, column] * x[column]
    return first, second, third, fourth


@jit_compile
def _standardize_features(scaler: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return the constant 1 and the standardized `features`, (n_samples, 1 + n_features)."""
    x = np.ones((len(features), 1 + features.shape[1]))
    for row in range(len(features)):
        for column in range(features.shape[1]):
            x[row, 1 + column] = (features[row, column] - scaler[0, column]) * scaler[1, column]
    return x
