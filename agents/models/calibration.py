"""Bayesian linear calibration of an offline model's predictions (after Kennedy & O'Hagan 2000)."""

import numpy as np
from scipy.special import softmax

from bandit_gym.core import Estimates

from ..core.samples import Samples
from ..numerics.jit import jit_compile
from ..numerics.ridge import dot, pad_with_zeros
from ..state import Stateful, StorageKeys
from .constants import PRIOR_SAMPLE_COUNT
from .reward_summary import RewardSummary

# Prior standard deviations of the shared level and two slopes, and of each arm's offset, slope and
# cross-arm slopes. Levels and offsets are in units of the arm spread.
PRIOR_STDS = np.array(
    [
        [3, 0.7, 0.6, 0.1, 0.1, 0],  # The log is shifted or rescaled.
        [3, 0.7, 0.6, 1, 0.5, 0],  # It is biased for each arm.
        [3, 1.5, 1.5, 1, 1, 0.7],  # It is reversed, or its arms are confused with each other.
    ]
)
# Cross-arm slopes take time cubic in the number of arms.
_MAX_CROSS_ARM_COUNT = 12
_SHARED_COUNT = 3


class Calibration(Stateful):
    """A regression of online rewards on offline predictions, averaged over `PRIOR_STDS`.

    Args:
        offline_means: Offline predictions for logged contexts. Shape (n_samples, n_models).
        offline_rewards: Logged rewards, without outliers. Shape (n_rewards,).

    Attributes:
        prior_count: The number of online rewards that it takes to estimate their variance: more
            if the logged ones have heavy tails, as a few samples will then miss the large ones.
        offline_spread: The typical standard deviation of offline predictions across arms.
        grams: Each model's Σzzᵀ, for z = (regressors, centered reward).
        coefficients: Each model's posterior mean, with the shared coefficients first.
        covariances: The covariance of each model's own coefficients, given the shared ones.
    """

    type_id = "Calibration"
    storage_keys = StorageKeys(
        arm_levels="arm_levels",
        level="level",
        offline_std="offline_std",
        prior_count="prior_count",
        offline_spread="offline_spread",
        grams="grams",
        coefficients="coefficients",
        covariances="covariances",
    )
    growing_names = ("grams", "coefficients", "covariances")

    def __init__(self, offline_means: np.ndarray, offline_rewards: np.ndarray) -> None:
        model_count = offline_means.shape[1]
        self.arm_levels = offline_means.mean(axis=0)
        self.level = float(self.arm_levels.mean())
        deviations = offline_rewards - offline_rewards.mean()
        self.offline_std = float(deviations.std()) if np.ptp(offline_rewards) else 1.0
        self.prior_count = max(float(np.mean(np.square(deviations / self.offline_std) ** 2)), 1.0)
        spread = offline_means.std(axis=1 if model_count > 1 else 0).mean()
        self.offline_spread = max(float(spread), 0.02 * self.offline_std)
        cross_count = model_count if 1 < model_count <= _MAX_CROSS_ARM_COUNT else 0
        size = _SHARED_COUNT + 2 + cross_count + 1
        self.grams = np.zeros((model_count, size, size))
        self.fit_posterior(RewardSummary(), 1.0)

    def add_samples(self, samples: Samples) -> None:
        """Add `samples` whose features are the offline predictions, (n_samples, n_models)."""
        _update_grams(self.grams, self.arm_levels, self.level, *samples)

    def add_arm(self, model_count: int) -> None:
        """Resize to `model_count` models. Call `fit_posterior` next."""
        self.grams = pad_with_zeros(self.grams, model_count)
        self.arm_levels = np.append(self.arm_levels, self.level)[:model_count]

    def compute_unit(self, rewards: RewardSummary) -> float:
        """Return the std of the online `rewards` over that of the logged ones, shrunk toward 1."""
        shrinkage = (
            rewards.has_varied
            * (rewards.count - 1)
            / (rewards.count + PRIOR_SAMPLE_COUNT * self.prior_count)
        )
        return float((rewards.std / self.offline_std) ** shrinkage)

    def fit_posterior(self, rewards: RewardSummary, noise_std: float) -> float:
        """Fit the coefficients, and return the arm spread in the unit of the online `rewards`."""
        unit = self.compute_unit(rewards)
        size = self.grams.shape[1]
        stds = unit * PRIOR_STDS[:, np.minimum(np.arange(size - 1), 5)]
        stds[:, [0, _SHARED_COUNT]] *= self.offline_spread
        stds[:, 0] = np.hypot(stds[:, 0], bool(rewards.count) * (rewards.mean - self.level))
        prior_mean = unit * np.isin(np.arange(size - 1), (1, 2))
        # For each prior, map z to standardized regressors and the residual from the prior mean.
        maps = np.eye(size) * np.column_stack([stds, np.ones(len(stds))])[:, None]
        maps[:, :-1, -1] = -prior_mean
        grams = maps.mT[:, None] @ self.grams @ maps[:, None] / noise_std**2

        # Given the shared coefficients the arms are independent, so each is eliminated alone.
        own = slice(_SHARED_COUNT, -1)
        rest = [*range(_SHARED_COUNT), -1]
        covariances = np.linalg.inv(grams[..., own, own] + np.eye(size - 1 - _SHARED_COUNT))
        coupling = grams[..., own, :][..., rest]
        loadings = covariances @ coupling
        schur = (grams[..., rest, :][..., rest] - coupling.mT @ loadings).sum(axis=1)
        precision = schur[:, :-1, :-1] + np.eye(_SHARED_COUNT)
        shared = np.linalg.solve(precision, schur[:, :-1, -1:]).mT
        deviances = schur[:, -1, -1] - np.vecdot(shared[:, 0], schur[:, :-1, -1])
        deviances += np.linalg.slogdet(precision)[1] - np.linalg.slogdet(covariances)[1].sum(axis=1)
        weights = softmax(-deviances / 2)

        per_arm = loadings[..., -1] - np.vecdot(loadings[..., :-1], shared[:, None])
        means = np.concatenate([shared.repeat(len(self.grams), axis=1), per_arm], axis=2)
        self.coefficients = prior_mean + np.einsum("p,pai,pi->ai", weights, means, stds)
        stds = stds[:, None, _SHARED_COUNT:]
        self.covariances = np.tensordot(weights, covariances * stds[..., None] * stds[:, None], 1)
        return unit * self.offline_spread

    def calibrate_estimates(self, offline: Estimates) -> Estimates:
        """Return the online rewards that `offline` implies. All shapes: (n_samples, n_models)."""
        arrays = self.coefficients, self.covariances, self.arm_levels
        return Estimates(*_calibrate_estimates(*arrays, self.level, *offline))


@jit_compile
def _fill_regressors(
    out: np.ndarray, means: np.ndarray, row_mean: float, arm: int, levels: np.ndarray, level: float
) -> None:
    """Write the regressors of `arm` for one context's offline `means` into all but `out[-1]`."""
    out[0] = out[3] = 1
    out[1] = row_mean - level
    out[2] = means[arm] - row_mean
    out[4] = means[arm] - levels[arm]
    for other in range(len(out) - 6):
        out[5 + other] = means[other] - levels[other]


@jit_compile
def _update_grams(
    grams: np.ndarray,
    arm_levels: np.ndarray,
    level: float,
    arms: np.ndarray,
    means: np.ndarray,
    rewards: np.ndarray,
) -> None:
    z = np.empty(grams.shape[1])
    for row, arm in enumerate(arms):
        _fill_regressors(z, means[row], means[row].mean(), arm, arm_levels, level)
        z[-1] = rewards[row] - level
        for i, j in np.ndindex(len(z), len(z)):
            grams[arm, i, j] += z[i] * z[j]


@jit_compile
def _calibrate_estimates(
    coefficients: np.ndarray,
    covariances: np.ndarray,
    arm_levels: np.ndarray,
    level: float,
    means: np.ndarray,
    stds: np.ndarray,
) -> np.ndarray:
    """Return the calibrated means and standard deviations, stacked on a new first axis."""
    output = np.empty((2, *means.shape))
    z = np.empty(coefficients.shape[1] + 1)
    own = z[_SHARED_COUNT:-1]
    slope = coefficients[0, 2 if len(coefficients) > 1 else 1]
    for row in range(len(means)):
        row_mean = means[row].mean()
        for arm in range(means.shape[1]):
            _fill_regressors(z, means[row], row_mean, arm, arm_levels, level)
            variance = (slope * stds[row, arm]) ** 2
            for i in range(len(own)):
                variance += own[i] * dot(covariances[arm, i], own, len(own))
            output[0, row, arm] = level + dot(coefficients[arm], z, len(z) - 1)
            output[1, row, arm] = np.sqrt(variance)
    return output
