"""A hierarchical linear model: an effect that all arms share, plus a per-arm effect."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from bandit_gym.core import Problem

from ..core.samples import Samples
from ..numerics import hierarchical_regression
from ..numerics.hierarchical_regression import HierarchicalPosterior
from ..numerics.ridge import Ridge, check_posterior_memory, pad_with_zeros
from ..state import StorageKeys
from . import constants
from .refitted import RefitData, RefittedModel
from .scaling import fit_standard_scaler

_CHUNK_SIZE = 100_000


class HierarchicalLinear(RefittedModel):
    """A Bayesian linear model with shared and per-arm effects, and automatic feature relevance.

    It fits the noise, the variance of both effects, and each feature's relevance by MacKay's
    evidence updates. It works from sufficient statistics, so every logged sample counts.

    Args:
        problem: The problem type and dimensions.
        seed: Unused, because the model is deterministic.

    Attributes:
        sizes: The prior variances relative to the noise variance. The rows are the shared and the
            per-arm effect, and the columns the intercept and the slopes.
        relevance: Each feature's factor on the prior variance of its slopes. Shape (n_features,).
        shared: The shared intercept and slopes, for unscaled features. Shape (n_features + 1,).
        inherited: The prior mean of `shared`, from the model that this was cloned from; or empty.
        newcomer: The posterior of an arm without samples.
        retired: Each model's Σzzᵀ over its evicted samples, where z = (1, (x, y) − `origin`).
    """

    type_id = "HierarchicalLinear"
    storage_keys = StorageKeys(
        posterior="posterior",
        newcomer="newcomer",
        scaler="units",
        reward_offset="level",
        noise_std="noise",
        sizes="sizes",
        relevance="relevance",
        shared="shared",
        inherited="inherited",
        retired="retired",
        origin="origin",
    )

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        check_posterior_memory(
            problem.n_models + 1, problem.dim + 2, copies=3 if self.is_wide else 12
        )
        self.noise_std = 1.0
        self.sizes = np.ones((2, 2))
        self.relevance = np.ones(problem.dim)
        self.inherited = np.zeros(0)
        self.retired = np.zeros((0, problem.dim + 2, problem.dim + 2))
        self.origin = np.zeros(problem.dim + 1)
        self.reset_samples()

    @property
    def width(self) -> int:
        """The number of features that are not constant."""
        return int(np.count_nonzero(self._inverse_stds))

    @property
    def _inverse_stds(self) -> np.ndarray:
        return self.scaler[1]

    def predict_into(self, features: np.ndarray, out: np.ndarray) -> None:
        hierarchical_regression.predict(*self._get_arguments(self._project_features(features), out))

    def predict_and_update(self, samples: Samples, out: np.ndarray) -> None:
        sums = self.posterior.counts, self.posterior.losses
        arrays = *sums, samples.models, self._project_features(samples.features), samples.rewards
        hierarchical_regression.predict_and_update(*self._get_arguments(*arrays, out))

    def add_arm(self, problem: Problem) -> None:
        old_count = self.problem.n_models
        self.problem = problem
        self.posterior.resize(problem.n_models)
        self.posterior.theta[old_count:] = self.newcomer.theta
        self.posterior.covariance_cholesky[old_count:] = self.newcomer.covariance_cholesky

    def evict_samples(self, samples: Samples) -> None:
        self._set_origin(samples)
        self.retired = _add_grams(self.retired, self.problem.n_models, samples, self.origin)

    def reset_posterior(self) -> None:
        # The inherited effect may be biased by as much as the arms differ from each other.
        self.sizes = self.sizes[[1, 1]]
        self.retired = self.retired[:0]
        if self.problem.n_models > 1:  # With one model, the shared effect is the whole estimate.
            self.inherited = self.shared

    def refit_posterior(self, data: RefitData) -> None:
        self._set_origin(data.samples)
        retired, origin, inherited = self.retired, self.origin, self.inherited
        if self.is_wide:
            data, retired, origin, inherited = self._project_statistics(data)
        self.scaler = fit_standard_scaler(data.scaler_features)
        means, inverse_stds = self.scaler
        grams = _add_grams(retired, self.problem.n_models, data.samples, origin)
        self.reward_offset = data.reward_mean
        prior_mean = np.zeros(len(means) + 1)
        if len(inherited):
            self.reward_offset = float(inherited[0] + inherited[1:] @ means)
            prior_mean[1:] = inherited[1:] / np.where(inverse_stds > 0, inverse_stds, np.inf)
        # The affine map from z to (1, standardized features, reward minus its prior mean).
        transform = np.diag([1, *inverse_stds, 1])
        transform[0, 1:] = (origin - [*means, self.reward_offset]) * [*inverse_stds, 1]
        transform[:, -1] -= transform[:, :-1] @ prior_mean
        grams = transform.T @ grams @ transform

        for _ in range(2 * data.iteration_count):
            self._update_hyperparameters(grams, data)
        # The extra model without samples gives the posterior of a new arm.
        posterior = self._compute_posterior(pad_with_zeros(grams, len(grams) + 1))
        self.posterior = Ridge(len(grams), len(prior_mean), 1.0)
        self.posterior.set_posterior(posterior.means[:-1] + prior_mean, posterior.covariances[:-1])
        self.newcomer = Ridge(1, len(prior_mean), 1.0)
        self.newcomer.set_posterior(posterior.means[-1:] + prior_mean, posterior.covariances[-1:])
        slopes = (posterior.shared_mean + prior_mean)[1:] * inverse_stds
        intercept = self.reward_offset + posterior.shared_mean[0] - slopes @ means
        self.shared = np.append(intercept, slopes @ self.basis if self.is_wide else slopes)

    def _project_statistics(
        self, data: RefitData
    ) -> tuple[RefitData, np.ndarray, np.ndarray, np.ndarray]:
        """Set `basis`; return `data`, `retired`, `origin` and `inherited` in its coordinates."""
        basis, projected = data.projected
        # One more direction holds the inherited slopes.
        slopes = self.inherited[1:] if len(self.inherited) else np.zeros(self.problem.dim)
        self.basis = np.vstack([basis, slopes])
        self.relevance = np.ones(len(self.basis))
        features = np.column_stack([projected.scaler_features, data.scaler_features @ slopes])
        samples = data.samples._replace(features=features[: len(data.samples.rewards)])
        transform = block_diag(1, self.basis, 1)
        inherited = np.r_[self.inherited[:1], np.zeros(len(basis)), 1]
        return (
            replace(data, samples=samples, scaler_features=features),
            transform @ self.retired @ transform.T,
            transform[1:, 1:] @ self.origin,
            inherited if len(self.inherited) else self.inherited,
        )

    def _compute_posterior(self, grams: np.ndarray) -> HierarchicalPosterior:
        """Return the posterior given each model's Gram matrix of (1, features, reward)."""
        slope_variances = np.outer(self.sizes[:, 1], self.relevance / max(self.width, 1))
        variances = np.column_stack([self.sizes[:, 0], slope_variances])
        return hierarchical_regression.compute_posterior(
            grams[:, :-1, :-1], grams[:, :-1, -1], variances
        )

    def _update_hyperparameters(self, grams: np.ndarray, data: RefitData) -> None:
        """Run one evidence update of `noise_std`, `sizes` and `relevance`."""
        posterior = self._compute_posterior(grams)
        degrees = posterior.degrees_of_freedom
        counts = grams[:, 0, 0]
        prior_count = constants.PRIOR_SAMPLE_COUNT
        residual_maps = np.column_stack([posterior.means, -np.ones(len(counts))])
        loss = max(np.vdot(residual_maps, np.vecdot(grams, residual_maps[:, None])), 0)
        noise_variance = (loss + data.reward_std**2) / (max(counts.sum() - degrees.sum(), 0) + 1)
        self.noise_std = float(np.sqrt(noise_variance))

        squares = posterior.squared_effects / noise_variance
        squared_slopes = max(self.width, 1) * squares[:, 1:]
        # Samples of only one arm cannot separate the shared effect from the per-arm effect.
        if np.count_nonzero(counts) > 1 or len(counts) == 1:
            square_sums = np.column_stack([squares[:, 0], squared_slopes @ (1 / self.relevance)])
            degree_sums = np.column_stack([degrees[:, 0], degrees[:, 1:].sum(axis=1)])
            prior_sums = prior_count * compute_prior_variances(counts, data)
            self.sizes = (square_sums + prior_sums) / (degree_sums + prior_count)
        # Both the shared and the per-arm slopes of a feature inform its relevance.
        evidence = 1 / self.sizes[:, 1] @ squared_slopes + 2 * prior_count
        self.relevance = evidence / (degrees[:, 1:] + prior_count).sum(axis=0)

    def _set_origin(self, samples: Samples) -> None:
        """Move `origin` to the first of `samples`, unless `retired` depends on it."""
        if len(samples.rewards) and not len(self.retired):
            self.origin = np.append(samples.features[0], samples.rewards[0])

    def _get_arguments(self, *trailing: Any) -> tuple[Any, ...]:
        """Return the leading arguments of the compiled functions, then `trailing`."""
        ridge = self.posterior.covariance_cholesky, self.posterior.theta
        return *ridge, self.scaler, self.reward_offset, self.noise_std, *trailing


def _add_grams(
    grams: np.ndarray, model_count: int, samples: Samples, origin: np.ndarray
) -> np.ndarray:
    """Return `grams` plus each model's Σzzᵀ over `samples`, where z = (1, (x, y) − `origin`)."""
    grams = pad_with_zeros(grams, model_count)
    for chunk in samples.iterate_chunks(_CHUNK_SIZE):
        order = chunk.models.argsort(kind="stable")
        z = np.column_stack([np.ones(len(order)), chunk.features, chunk.rewards])[order]
        z[:, 1:] -= origin
        for index, block in enumerate(np.split(z, np.bincount(chunk.models).cumsum()[:-1])):
            grams[index] += block.T @ block
    return grams


def compute_prior_variances(counts: np.ndarray, data: RefitData) -> np.ndarray:
    """Return the hyperprior's center for the shared and per-arm variances, relative to the noise.

    A prior variance below what `counts` samples can detect would stop the exploration that could
    detect an effect. Effects on a rare reward are small, though, as its mean is near its minimum.
    The result broadcasts to the shape of `HierarchicalLinear.sizes`.
    """
    sample_counts = np.array([[counts.sum()], [np.median(counts[counts > 0])]])
    effect_size = constants.PRIOR_EFFECT_SIZE
    # The samples of a single model concentrate on a few actions, and say little about the others.
    detectable = np.minimum(effect_size**2 / sample_counts, 2) if len(counts) > 1 else 1.0
    odds = ((data.reward_mean - data.samples.rewards.min()) / data.reward_std) ** 2
    return np.minimum(detectable, odds * max(odds, 1 / effect_size))
