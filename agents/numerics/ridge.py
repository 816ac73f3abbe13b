"""Online ridge regression in square-root form.

With V = λI + Σxxᵀ, each model stores θ = V⁻¹Σxy and the lower-triangular W with V⁻¹ = WᵀW. Givens
rotations update W directly (the inverse QR form of recursive least squares), so V⁻¹ stays positive
definite, which the subtraction in the Sherman–Morrison formula does not ensure.

The compiled functions take a `Ridge`'s arrays one by one, which numba dispatches fastest. They name
W `cholesky`.
"""

import numpy as np
from numpy import empty

from bandit_gym.core import validate_positive

from ..state import Stateful, StorageKeys
from .batch_prediction import project_features
from .jit import jit_compile
from .memory import check_memory_available


class Ridge(Stateful):
    """`n_models` independent ridge regressions on feature vectors of length `dim`.

    Prediction methods take `features` of shape (..., dim), and return flat arrays with an entry for
    each pair of feature vector and model, the model varying fastest. For one observation or a
    batch, of either problem type, that is the order of the arms.

    Attributes:
        covariance_cholesky: W, of shape (n_models, dim, dim).
        theta: The coefficients, of shape (n_models, dim).
        counts: The number of samples of each model.
        losses: Each model's minimum of ‖y − Xθ‖² + λ‖θ‖². It equals yᵀy − θᵀVθ, and is accumulated
            without that difference's cancellation.
    """

    type_id = "Ridge"
    hyperparameter_keys = StorageKeys(regularization="regularization")
    storage_keys = StorageKeys(
        covariance_cholesky="root", theta="theta", counts="counts", losses="losses"
    )

    def __init__(self, n_models: int, dim: int, regularization: float) -> None:
        self.regularization = validate_positive("regularization", regularization)
        check_posterior_memory(n_models, dim)
        self.covariance_cholesky = np.zeros((n_models, dim, dim))
        self.theta = np.zeros((n_models, dim))
        self.counts = np.zeros(n_models, np.int64)
        self.losses = np.zeros(n_models)
        self.reset_models()

    def reset_models(self, start: int = 0) -> None:
        """Reset the models with index `start` and above to the prior."""
        prior_cholesky = np.eye(self.theta.shape[1]) / np.sqrt(self.regularization)
        self.covariance_cholesky[start:] = prior_cholesky
        self.theta[start:] = self.counts[start:] = self.losses[start:] = 0

    def resize(self, n_models: int) -> None:
        """Append models at the prior until there are `n_models`."""
        previous_count, dim = self.theta.shape
        check_posterior_memory(n_models, dim)
        for name in Ridge.storage_keys:
            setattr(self, name, pad_with_zeros(getattr(self, name), n_models))
        self.reset_models(previous_count)

    def compute_covariances(self) -> np.ndarray:
        """Return V⁻¹, of shape (n_models, dim, dim)."""
        return self.covariance_cholesky.mT @ self.covariance_cholesky

    def set_posterior(self, theta: np.ndarray, covariances: np.ndarray) -> None:
        """Set θ to `theta` (n_models, dim) and V⁻¹ to `covariances` (n_models, dim, dim)."""
        # Reversing both axes gives the factorization WᵀW, where NumPy's is LLᵀ.
        reversed_cholesky = np.linalg.cholesky(covariances[:, ::-1, ::-1])
        self.covariance_cholesky[:] = reversed_cholesky[:, ::-1, ::-1].mT
        self.theta[:] = theta

    def compute_log_determinants(self) -> np.ndarray:
        """Return ln det V, of shape (n_models,)."""
        return -2 * np.log(self.covariance_cholesky.diagonal(axis1=1, axis2=2)).sum(axis=1)

    def add_sample(self, model_index: int, x: np.ndarray, y: float) -> None:
        """Update one model with the feature vector `x`, of shape (dim,), and the reward `y`."""
        cholesky = self.covariance_cholesky
        update_posterior(cholesky, self.theta, self.counts, self.losses, model_index, x, y)

    def add_samples(self, model_indices: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        """Call `add_sample` for each row of `x`, of shape (n_samples, dim), in compiled code."""
        arrays = self.covariance_cholesky, self.theta, self.counts, self.losses
        # Numba would compile a second specialization for a dataset's read-only rewards.
        _add_samples(arrays, model_indices, x, np.require(y, requirements="W"))

    def compute_upper_bounds(self, features: np.ndarray, radius: float) -> np.ndarray:
        """Return xᵀθ + radius·‖x‖_{V⁻¹} for each arm."""
        # Filling an array is faster than returning one from compiled code.
        bounds = empty(self._count_predictions(features))
        _compute_upper_bounds(self.covariance_cholesky, self.theta, features, radius, bounds)
        return bounds

    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean xᵀθ and the standard deviation at unit noise, ‖x‖_{V⁻¹}, for each arm."""
        out = empty((2, self._count_predictions(features)))
        predict_into(self.covariance_cholesky, self.theta, features, out)
        return out[0], out[1]

    def predict_batch(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the result of `predict`, several times faster for many observations."""
        means, stds, _ = project_features(
            self.covariance_cholesky, self.theta, self.theta, features
        )
        return means, stds

    def sample_deviation(self, rng: np.random.Generator) -> np.ndarray:
        """Return a draw from N(0, V⁻¹) of the first model, of shape (dim,)."""
        return rng.standard_normal(self.theta.shape[1]).dot(self.covariance_cholesky[0])

    def sample_theta(self, scale: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a draw from N(θ, scale²V⁻¹) of the first model, of shape (dim,)."""
        return self.theta[0] + scale * self.sample_deviation(rng)

    def sample_scores(
        self, features: np.ndarray, scale: float | np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return xᵀβ for each arm, with β drawn from N(θ, scale²V⁻¹) once for each model."""
        if len(self.theta) == 1:
            return features.dot(self.sample_theta(scale, rng)).ravel()
        # Each model scores a single x, so a scalar draw has the same distribution as xᵀβ.
        means, stds = self.predict(features)
        return means + scale * stds * rng.standard_normal(len(stds))

    def _count_predictions(self, features: np.ndarray) -> int:
        return features.size // features.shape[-1] * len(self.theta)


def check_posterior_memory(n_models: int, dim: int, copies: float = 2) -> None:
    """Raise ValueError if `copies` arrays of shape (n_models, dim, dim) exceed the memory limit.

    The default covers the posterior and the copy that saving makes.
    """
    check_memory_available(
        "a posterior of models × features × features", n_models, dim, dim, copies=copies
    )


def pad_with_zeros(array: np.ndarray, length: int) -> np.ndarray:
    """Return a copy of `array` whose first axis is extended to `length` with zeros."""
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def compute_gram_matrices(n_models: int, model_indices: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return Σxxᵀ over each model's rows of `x`, of shape (n_models, dim, dim)."""
    return np.array([(rows := x[model_indices == index]).T @ rows for index in range(n_models)])


@jit_compile
def dot(left: np.ndarray, right: np.ndarray, length: int) -> float:
    """Return the inner product of the first `length` entries, without a BLAS call's overhead."""
    total = 0.0
    for index in range(length):
        total += left[index] * right[index]
    return total


@jit_compile
def update_cholesky(cholesky: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, float]:
    """Update W in place for one sample, by the rotations that map (1, Wx) onto its first axis.

    Args:
        cholesky: One model's W, of shape (dim, dim).
        x: The feature vector. It may omit trailing features that have been 0 in every sample.

    Returns:
        The gain vector, with the shape of `x`, and the norm √(1 + ‖Wx‖²).
    """
    gain = np.zeros(len(x))
    squared_norm = norm = 1.0
    for row in range(len(x)):
        entries = cholesky[row]
        projection = dot(entries, x, row + 1)
        squared_norm += projection * projection
        next_norm = np.sqrt(squared_norm)
        cosine = norm / next_norm
        sine = projection / next_norm
        norm = next_norm
        for column in range(row + 1):
            entry = entries[column]
            entries[column] = cosine * entry - sine * gain[column]
            gain[column] = sine * entry + cosine * gain[column]
    return gain, norm


@jit_compile
def update_theta(
    theta: np.ndarray, x: np.ndarray, y: float, gain: np.ndarray, norm: float
) -> float:
    """Update one model's `theta` in place, given `gain` and `norm` from `update_cholesky`.

    Returns:
        The standardized innovation, (y − xᵀθ) / `norm`.
    """
    innovation = (y - dot(theta, x, len(x))) / norm
    for column in range(len(x)):
        theta[column] += innovation * gain[column]
    return innovation


@jit_compile
def update_posterior(
    cholesky: np.ndarray,
    theta: np.ndarray,
    counts: np.ndarray,
    losses: np.ndarray,
    model_index: int,
    x: np.ndarray,
    reward: float,
) -> tuple[float, float]:
    """Update a `Ridge`'s arrays in place with one sample for the model `model_index`.

    Returns:
        The standardized innovation, and the norm √(1 + ‖Wx‖²) that standardizes it.
    """
    gain, norm = update_cholesky(cholesky[model_index], x)
    innovation = update_theta(theta[model_index], x, reward, gain, norm)
    counts[model_index] += 1
    losses[model_index] += innovation * innovation
    return innovation, norm


@jit_compile
def _add_samples(arrays: tuple, model_indices: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    cholesky, theta, counts, losses = arrays
    for row in range(len(model_indices)):
        update_posterior(cholesky, theta, counts, losses, model_indices[row], x[row], y[row])


@jit_compile
def predict_into(
    cholesky: np.ndarray, theta: np.ndarray, features: np.ndarray, out: np.ndarray
) -> None:
    """Write each arm's xᵀθ to `out[0]`, and its ‖x‖_{V⁻¹} = ‖Wx‖ to `out[1]`."""
    dim = features.shape[-1]
    x = np.ascontiguousarray(features).reshape((-1, dim))
    unrolled_rows = dim - dim % 4
    arm = 0
    # Rows are short, so slicing and loop overhead would cost more than the sums: unroll by four.
    for vector in range(len(x)):
        for model_index in range(len(theta)):
            variance = mean = 0.0
            for row in range(0, unrolled_rows, 4):
                first = second = third = fourth = 0.0
                for column in range(np.uint64(row + 4)):
                    first += cholesky[model_index, row, column] * x[vector, column]
                    second += cholesky[model_index, row + 1, column] * x[vector, column]
                    third += cholesky[model_index, row + 2, column] * x[vector, column]
                    fourth += cholesky[model_index, row + 3, column] * x[vector, column]
                variance += first * first + second * second + third * third + fourth * fourth
            for row in range(unrolled_rows, dim):
                first = 0.0
                for column in range(np.uint64(row + 1)):
                    first += cholesky[model_index, row, column] * x[vector, column]
                variance += first * first
            for column in range(dim):
                mean += theta[model_index, column] * x[vector, column]
            out[0, arm] = mean
            out[1, arm] = np.sqrt(variance)
            arm += 1


@jit_compile
def _compute_upper_bounds(
    cholesky: np.ndarray, theta: np.ndarray, features: np.ndarray, radius: float, out: np.ndarray
) -> None:
    predictions = np.empty((2, len(out)))
    predict_into(cholesky, theta, features, predictions)
    for arm in range(len(out)):
        out[arm] = predictions[0, arm] + radius * predictions[1, arm]
