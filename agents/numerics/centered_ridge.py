"""Ridge regression that also estimates the rewards' offset and scale.

Rewards are c + xᵀθ + noise, with one intercept c for all models and a flat prior on it. The same
rotations regress both the rewards and the constant 1 on x. With u the coefficients of the second
regression, and e and f each sample's two standardized innovations, ĉ = Σef/Σf². The predictive mean
is xᵀθ + ĉ(1 − xᵀu), and the variance at unit noise is ‖Wx‖² + (1 − xᵀu)²/Σf².
"""

from typing import NamedTuple

import numpy as np
from numpy import empty

from ..state import StorageKeys
from .batch_prediction import project_features
from .jit import jit_compile
from .moments import compute_std, create_moments, update_moments
from .ridge import Ridge, pad_with_zeros, predict_into, update_cholesky, update_theta

# The indices of Σef and Σf² in `sums`.
_EF = 3
_FF = 4


class StandardizedPrediction(NamedTuple):
    """Each arm's predictive distribution, in units of the reward scale.

    The scale is the standard deviation of all rewards or, if larger, of the arms' means. The first
    alone would shrink to the noise level once a single arm is selected at most steps.

    Attributes:
        means: The predictive mean minus ĉ.
        per_arm_stds: ‖Wx‖, the standard deviation due to θ.
        intercept_loadings: (1 − xᵀu)/√Σf², the signed standard deviation due to c.
    """

    means: np.ndarray
    per_arm_stds: np.ndarray
    intercept_loadings: np.ndarray


class CenteredRidge(Ridge):
    """A `Ridge` that adds predictions invariant to the rewards' offset and scale.

    The inherited methods ignore the intercept.

    Attributes:
        u: The coefficients of the regression of 1 on x, of shape (n_models, dim).
        sums: The rewards' running moments, followed by Σef and Σf².
    """

    type_id = "CentredRidge"
    storage_keys = StorageKeys(u="ones", sums="sums")

    def __init__(self, n_models: int, dim: int, regularization: float) -> None:
        super().__init__(n_models, dim, regularization)
        self.u = np.zeros((n_models, dim))
        self.sums = np.append(create_moments(), [0.0, 0.0])

    def resize(self, n_models: int) -> None:
        super().resize(n_models)
        self.u = pad_with_zeros(self.u, n_models)

    def add_sample(self, model_index: int, x: np.ndarray, y: float) -> None:
        w = self.covariance_cholesky
        _add_sample(w, self.theta, self.counts, self.losses, self.u, self.sums, model_index, x, y)

    def add_samples(self, model_indices: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        arrays = self.covariance_cholesky, self.theta, self.counts, self.losses, self.u, self.sums
        _add_samples(arrays, model_indices, x, np.require(y, requirements="W"))

    @property
    def intercept(self) -> float:
        """ĉ, or 0 before the first sample."""
        return self.sums[_EF] / self.sums[_FF] if self.sums[_FF] else 0.0

    def predict_standardized(
        self, obs: np.ndarray, optimistic: bool
    ) -> tuple[StandardizedPrediction, float]:
        """Predict each arm's reward for one observation.

        Args:
            obs: Shape (dim,) or (n_arms, dim).
            optimistic: Whether an arm without samples gets the highest mean of any arm.

        Returns:
            The prediction, with fields of shape (n_arms,), and the reward scale.
        """
        out = empty((3, self._count_predictions(obs)))
        w = self.covariance_cholesky
        scale = _predict_arms(w, self.theta, self.counts, self.u, self.sums, obs, optimistic, out)
        return StandardizedPrediction(out[0], out[1], out[2]), scale

    def predict_standardized_batch(self, observations: np.ndarray) -> StandardizedPrediction:
        """Return optimistic predictions, with fields of shape (n_observations, n_arms)."""
        fields = project_features(self.covariance_cholesky, self.theta, self.u, observations)
        means, _, loadings = fields
        _standardize_means(
            self.counts, self.sums, True, len(means) // len(observations), means, loadings
        )
        return StandardizedPrediction(*(field.reshape(len(observations), -1) for field in fields))

    def predict_rewards(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the means and standard deviations of rewards, each (n_observations, n_arms)."""
        out = empty((len(observations), 3, self._count_predictions(observations[0])))
        batch = np.ascontiguousarray(observations)
        _predict_rows(
            self.covariance_cholesky, self.theta, self.counts, self.u, self.sums, batch, out
        )
        return self.intercept + out[:, 0], np.hypot(out[:, 1], out[:, 2])

    def compute_centered_bounds(self, obs: np.ndarray, radius: float) -> np.ndarray:
        """Return each arm's optimistic mean plus `radius` standard deviations, in reward units."""
        theta = self.theta
        out = empty(obs.size // theta.shape[1] * len(theta))
        w = self.covariance_cholesky
        _compute_centered_bounds(w, theta, self.counts, self.u, self.sums, obs, radius, out)
        return out

    def compute_standardized_bounds(self, observations: np.ndarray, radius: float) -> np.ndarray:
        """Return the same bounds in units of the reward scale, shape (n_observations, n_arms)."""
        means, stds, loadings = map(np.ravel, self.predict_standardized_batch(observations))
        return _add_bonus(means, stds, loadings, radius).reshape(len(observations), -1)

    def compute_ball_parameters(self) -> tuple[np.ndarray, float, float]:
        """Return the parameters of the single model that scores points of the unit ball.

        Returns:
            θ − ĉu, of shape (dim,); the reward scale; and the standard deviation of c in units of
            that scale.
        """
        reward_std = compute_std(self.sums)
        theta = (self.theta[0] - self.intercept * self.u[0]) * (reward_std > 0)
        scale = max(reward_std, np.sqrt(theta.dot(theta) / len(theta))) or 1.0
        return theta, scale, self.sums[_FF] ** -0.5 if self.sums[_FF] else 0.0


@jit_compile
def _add_sample(
    cholesky: np.ndarray,
    theta: np.ndarray,
    counts: np.ndarray,
    losses: np.ndarray,
    u: np.ndarray,
    sums: np.ndarray,
    model_index: int,
    x: np.ndarray,
    y: float,
) -> None:
    gain, norm = update_cholesky(cholesky[model_index], x)
    reward_innovation = update_theta(theta[model_index], x, y, gain, norm)
    constant_innovation = update_theta(u[model_index], x, 1.0, gain, norm)
    counts[model_index] += 1
    losses[model_index] += reward_innovation * reward_innovation
    update_moments(sums, y)
    sums[_EF] += reward_innovation * constant_innovation
    sums[_FF] += constant_innovation * constant_innovation


@jit_compile
def _add_samples(arrays: tuple, model_indices: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    cholesky, theta, counts, losses, u, sums = arrays
    for row in range(len(model_indices)):
        _add_sample(cholesky, theta, counts, losses, u, sums, model_indices[row], x[row], y[row])


@jit_compile
def _standardize_means(
    counts: np.ndarray,
    sums: np.ndarray,
    optimistic: bool,
    n_arms: int,
    means: np.ndarray,
    loadings: np.ndarray,
) -> float:
    """Convert xᵀθ in `means` and xᵀu in `loadings` to `StandardizedPrediction` fields, in place.

    Each observation has `n_arms` consecutive entries.

    Returns:
        The reward scale of the last observation.
    """
    reward_std = compute_std(sums)
    scale = 1.0
    intercept = sums[_EF] / sums[_FF] if sums[_FF] else 0.0
    intercept_std = 1 / np.sqrt(sums[_FF]) if sums[_FF] else 0.0
    for index in range(len(means)):
        # While all rewards are equal, rounding errors must not break the tie between arms.
        means[index] = means[index] - intercept * loadings[index] if reward_std else 0.0
        loadings[index] = intercept_std * (1 - loadings[index])
    for start in range(0, len(means) if reward_std else 0, n_arms):
        total = squares = 0.0
        max_mean = -np.inf
        for index in range(np.uint64(start), np.uint64(start + n_arms)):
            total += means[index]
            squares += means[index] * means[index]
            max_mean = max(max_mean, means[index])
        scale = np.sqrt(max(reward_std * reward_std, squares / n_arms - (total / n_arms) ** 2))
        for model_index in range(len(counts) if optimistic else 0):
            if not counts[model_index]:
                means[start + model_index] = max_mean
        for index in range(np.uint64(start), np.uint64(start + n_arms)):
            means[index] /= scale
    return scale


@jit_compile
def _predict_arms(
    cholesky: np.ndarray,
    theta: np.ndarray,
    counts: np.ndarray,
    u: np.ndarray,
    sums: np.ndarray,
    obs: np.ndarray,
    optimistic: bool,
    out: np.ndarray,
) -> float:
    """Write the `StandardizedPrediction` fields to `out` (3, n_arms), and return the scale."""
    predict_into(cholesky, theta, obs, out)
    x = obs.reshape((-1, theta.shape[1]))
    arm = 0
    for vector in range(len(x)):
        for model_index in range(len(theta)):
            loading = 0.0
            for column in range(x.shape[1]):
                loading += u[model_index, column] * x[vector, column]
            out[2, arm] = loading
            arm += 1
    return _standardize_means(counts, sums, optimistic, arm, out[0], out[2])


@jit_compile
def _predict_rows(
    cholesky: np.ndarray,
    theta: np.ndarray,
    counts: np.ndarray,
    u: np.ndarray,
    sums: np.ndarray,
    observations: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each observation's `_predict_arms`, times its scale, to `out` (n_rows, 3, n_arms)."""
    for row in range(len(observations)):
        fields = out[row]
        fields *= _predict_arms(cholesky, theta, counts, u, sums, observations[row], False, fields)


@jit_compile
def _add_bonus(
    means: np.ndarray, stds: np.ndarray, loadings: np.ndarray, radius: float
) -> np.ndarray:
    """Add `radius` total standard deviations to the flat array `means` in place, and return it."""
    for index in range(len(means)):
        means[index] += radius * np.sqrt(stds[index] ** 2 + loadings[index] ** 2)
    return means


@jit_compile
def _compute_centered_bounds(
    cholesky: np.ndarray,
    theta: np.ndarray,
    counts: np.ndarray,
    u: np.ndarray,
    sums: np.ndarray,
    obs: np.ndarray,
    radius: float,
    out: np.ndarray,
) -> None:
    prediction = np.empty((3, len(out)))
    scale = _predict_arms(cholesky, theta, counts, u, sums, obs, True, prediction)
    intercept = sums[_EF] / sums[_FF] if sums[_FF] else 0.0
    bounds = _add_bonus(prediction[0], prediction[1], prediction[2], radius)
    for arm in range(len(out)):
        out[arm] = intercept + scale * bounds[arm]
