"""Ridge regression that is equivariant to the scale and offset of the rewards."""

import numpy as np

from bandit_gym.core import Estimates, Problem

from ..core.samples import Samples
from ..numerics.jit import jit_compile
from ..numerics.ridge import Ridge, predict_into, update_posterior
from ..state import StorageKeys
from .base import RewardModel
from .reward_summary import RewardSummary


class LinearModel(RewardModel):
    """A ridge regression with an intercept, which is shrunk toward the mean of all rewards.

    On context vectors each arm has a separate regression. The predictive standard deviation is
    that of the rewards times ‖x‖_{V⁻¹}.

    Args:
        problem: The problem type and dimensions.
        seed: Unused, because the model is deterministic.
        regularization: The ridge penalty λ.
    """

    type_id = "LinearModel"
    storage_keys = StorageKeys(posterior="posterior", summary="summary", reward_offset="origin")

    def __init__(
        self, problem: Problem, *, seed: int | None = None, regularization: float = 1.0
    ) -> None:
        super().__init__(problem, seed=seed)
        self.posterior = Ridge(problem.n_models, problem.dim + 1, regularization)
        self.summary = RewardSummary()
        # The first reward. Subtracting it keeps the arms exactly tied while all rewards are equal.
        self.reward_offset = 0.0

    def learn(self, rows: Samples, weight: float = 1.0) -> None:
        """Update the model on the samples in `rows`, each with the sample weight `weight`."""
        if not (weight and len(rows.rewards)):
            return
        if not self.summary.count:
            self.reward_offset = float(rows.rewards[0])
        targets = rows.rewards - self.reward_offset
        self.summary.add_rewards(targets, weight)
        ridge = self.posterior
        arrays = ridge.covariance_cholesky, ridge.theta, ridge.counts, ridge.losses
        _add_weighted_samples(*arrays, rows.models, rows.features, targets, weight**0.5)

    def predict(self, observations: np.ndarray) -> Estimates:
        features = self.problem.feature_rows(observations)
        cholesky = self.posterior.covariance_cholesky
        means, stds = _predict_rewards(cholesky, self.coefficients(), features, self.summary.std)
        return Estimates(self.problem.by_arm(means), self.problem.by_arm(stds))

    def coefficients(self) -> np.ndarray:
        """Return each model's slopes and then its intercept, shape (n_models, n_features + 1)."""
        ridge = self.posterior
        prior_term = ridge.regularization * self.summary.mean
        return _shift_prior(ridge.covariance_cholesky, ridge.theta, prior_term, self.reward_offset)

    def add_arm(self, problem: Problem) -> None:
        self.posterior.resize(problem.n_models)
        self.problem = problem


@jit_compile
def _add_weighted_samples(
    cholesky: np.ndarray,
    theta: np.ndarray,
    counts: np.ndarray,
    losses: np.ndarray,
    model_indices: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    sqrt_weight: float,
) -> None:
    """Update the arrays of a `Ridge` on (features, 1) and `targets`, scaled by `sqrt_weight`."""
    x = np.full(theta.shape[1], sqrt_weight)
    for row, index in enumerate(model_indices):
        for column in range(len(x) - 1):
            x[column] = sqrt_weight * features[row, column]
        update_posterior(cholesky, theta, counts, losses, index, x, sqrt_weight * targets[row])


@jit_compile
def _shift_prior(
    cholesky: np.ndarray, theta: np.ndarray, prior_term: float, reward_offset: float
) -> np.ndarray:
    """Return `theta` under a prior mean m for the intercept, with `reward_offset` added back.

    The prior adds λm·V⁻¹e to θ, where e is the intercept's unit vector and λm is `prior_term`. The
    intercept is the last feature, so only the last row of the triangular `cholesky` is involved.
    """
    coefficients = theta.copy()
    for index in range(len(theta)):
        last_row = cholesky[index, -1]
        for column in range(theta.shape[1]):
            coefficients[index, column] += prior_term * last_row[-1] * last_row[column]
        coefficients[index, -1] += reward_offset
    return coefficients


@jit_compile
def _predict_rewards(
    cholesky: np.ndarray, coefficients: np.ndarray, features: np.ndarray, reward_std: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and their standard deviations, each of shape (n_samples · n_models,)."""
    design = np.ones((len(features), coefficients.shape[1]))
    for row, column in np.ndindex(features.shape):
        design[row, column] = features[row, column]
    predictions = np.empty((2, len(features) * len(coefficients)))
    predict_into(cholesky, coefficients, design, predictions)
    means, norms = predictions
    return means, norms * reward_std
