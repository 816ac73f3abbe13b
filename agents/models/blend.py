"""A stacked ensemble, whose weights come from the base models' one-step-ahead errors."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from bandit_gym.core import Problem

from ..core.samples import SampleBuffer, Samples
from ..numerics.jit import jit_compile
from ..numerics.ridge import pad_with_zeros
from ..state import StorageKeys
from . import constants
from .gaussian_process import GaussianProcess
from .hierarchical import HierarchicalLinear
from .interpolator import Interpolator
from .refitted import MAX_SAMPLES, REFIT_GROWTH_FRACTION, RefitData, RefittedModel
from .trees import TreeEnsemble

# A smaller weight is set to 0, which makes its base model inactive.
_MIN_WEIGHT = 0.05
# A base model is refitted once the sample count has doubled, or has grown by this fraction divided
# by its weight.
_MIN_REFIT_GROWTH = 0.1
# Beyond this sample count the hyperparameters change little, so that growth is multiplied by this.
_LATE_COUNT = 250
_LATE_REFIT_SLOWDOWN = 3
# All weight vectors in steps of 0.1. The prior is uniform over their sets of nonzero entries.
_WEIGHT_GRID = np.array([row for row in product(range(11), repeat=4) if sum(row) == 10]) / 10
_SUPPORT_IDS = (_WEIGHT_GRID > 0) @ [1, 2, 4, 8]
_LOG_PRIOR = -np.log(np.bincount(_SUPPORT_IDS)[_SUPPORT_IDS])
# The columns of `own_noise`, and the rows of `scales`.
_SQUARED_ERROR, _COUNT = range(2)
_FACTOR, _LIMIT = range(2)


class Blend(RefittedModel):
    """A stacked ensemble of a linear model, a Gaussian process, trees and an interpolator.

    Without a context, and on the unit ball, it uses only the linear model.

    Args:
        problem: The problem type and dimensions.
        seed: The seed of the trees' random splits.

    Attributes:
        weights: The weight of each base model in `parts`. Shape (n_parts,).
        errors: The discounted sums of products of the base models' one-step-ahead errors, over
            `scored` samples. Shape (n_parts, n_parts).
        recent: The samples since the last refit, with the active base models' predictions in place
            of the features.
        fitted_with: The sample count and the rewards' standard deviation at each base model's last
            refit. Shape (n_parts, 2).
        own_noise: Each model's sum of squared errors that is attributed to noise, and their count.
            Shape (n_models, 2).
        scales: A factor on each model's predictive standard deviation, and the upper limit of an
            increase. Shape (2, n_models).
        has_contexts: Whether any feature has varied.
    """

    type_id = "Blend"
    storage_keys = StorageKeys(
        parts="parts",
        weights="weights",
        errors="errors",
        scored="scored",
        recent="recent",
        fitted_with="fitted_with",
        has_contexts="has_contexts",
        own_noise="own_noise",
        kurtosis="kurtosis",
        scales="scales",
    )

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        self.linear = HierarchicalLinear(problem)
        self.parts: list[RefittedModel] = [self.linear]
        if problem.has_arms:
            process = GaussianProcess(problem)
            self.parts += [process, TreeEnsemble(problem, seed=seed), Interpolator(process)]
        self.errors = np.zeros((len(self.parts), len(self.parts)))
        self.scored = 0.0
        self.recent = SampleBuffer(len(self.parts), np.float64)
        self.fitted_with = np.zeros((len(self.parts), 2))
        self.own_noise = np.zeros((problem.n_models, 2))
        self.reset_samples()

    def predict_into(self, features: np.ndarray, out: np.ndarray) -> None:
        estimates = np.empty((len(self.parts), *out.shape))
        for index, weight in enumerate(self.weights.tolist()):
            if weight:
                self.parts[index].predict_into(features, estimates[index])
        _combine_estimates(estimates, self.weights, self.scales, out)

    def predict_and_update(self, samples: Samples, out: np.ndarray) -> None:
        predictions = np.zeros((len(self.parts), *out.shape))
        for index, weight in enumerate(self.weights.tolist()):
            if weight:
                self.parts[index].predict_and_update(samples, predictions[index])
        state = self.weights, self.scales, self.noise_std, self.own_noise
        _combine_predictions(predictions, *state, samples.models, samples.rewards, out)
        self.recent.add(samples.models, predictions[:, 0].T, samples.rewards)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self._update_noise_std()

    def fit_batch(self, samples: Samples) -> None:
        self._score_recent_samples()
        super().fit_batch(samples)

    def add_arm(self, problem: Problem) -> None:
        self.problem = problem
        self.own_noise = pad_with_zeros(self.own_noise, problem.n_models)
        self._update_scales()
        for part in self.parts:
            part.add_arm(problem)

    def evict_samples(self, samples: Samples) -> None:
        for part in self.parts:
            part.evict_samples(samples)

    def reset_posterior(self) -> None:
        self._score_recent_samples()
        self.own_noise[:] = 0
        for part in self.parts:
            part.reset_posterior()

    def refit_posterior(self, data: RefitData) -> None:
        self.weights = np.eye(len(self.parts))[0]
        self.has_contexts = bool((data.scaler_features != data.scaler_features[:1]).any())
        if self.has_contexts and len(self.parts) > 1:
            # Arm features recur, so every base model predicts them well. The linear model is
            # preferred there, because it generalizes to the arms that have no samples.
            preferences = [1.0 if self.problem.n_models > 1 else 4.0, 2, 0, 0]
            # Only the linear model retains the evicted samples.
            preferences[0] += 4 * np.log10(max(self.sample_count / MAX_SAMPLES, 1))
            self.weights = compute_stacking_weights(self.errors, self.scored, preferences)
        self.errors = self.errors / (1 + REFIT_GROWTH_FRACTION)
        self.scored /= 1 + REFIT_GROWTH_FRACTION

        z_scores = (data.samples.rewards - data.reward_mean) / (data.reward_std or 1)
        self.kurtosis = float(np.mean(np.square(z_scores) ** 2)) if data.reward_std else np.inf
        slowdown = np.array([_LATE_REFIT_SLOWDOWN if self.sample_count > _LATE_COUNT else 1, 1])
        current = np.array([self.sample_count, data.reward_std])
        for part, weight, previous in zip(self.parts, self.weights, self.fitted_with, strict=True):
            growth = _MIN_REFIT_GROWTH / max(weight, _MIN_REFIT_GROWTH)
            is_due = self.has_contexts and (current > previous * (1 + growth * slowdown)).any()
            if is_due or (part is self.linear and weight > 0.5) or not data.iteration_count:
                part.refit_posterior(data)
                previous[:] = current
        self._update_noise_std()
        self._update_scales()

    def _refit_from_buffer(self, iteration_count: int) -> None:
        self._score_recent_samples()
        super()._refit_from_buffer(iteration_count)

    def _score_recent_samples(self) -> None:
        """Add the `recent` samples to `errors`, first running the inactive base models on them."""
        model_indices, means, rewards = self.recent.get_samples()
        if len(rewards) and self.has_contexts:
            features = self.replay_buffer.get_samples().features[-len(rewards) :]
            samples = Samples(model_indices, features, rewards)
            predictions = np.empty((2, len(rewards)))
            for index in np.flatnonzero(self.weights == 0):
                self.parts[index].predict_and_update(samples, predictions)
                means[:, index] = predictions[0]
            errors = means - rewards[:, None]
            self.errors = self.errors + errors.T @ errors
            self.scored += len(errors)
        self.recent = SampleBuffer(len(self.parts), np.float64)

    def _update_noise_std(self) -> None:
        self.noise_std = float(
            np.exp(self.weights @ np.log([part.noise_std for part in self.parts]))
        )

    def _update_scales(self) -> None:
        """Correct for per-arm noise, since the base models assume one noise level for all arms."""
        noise_std = self.noise_std
        squared_errors, counts = self.own_noise.T
        # Showing that an arm has less noise takes many samples, and more for heavy-tailed rewards.
        prior_count = constants.PRIOR_SAMPLE_COUNT * self.kurtosis
        ratios = np.sqrt(squared_errors / np.maximum(counts, 1)) / noise_std
        shrunk = np.sqrt(1 + (squared_errors / noise_std**2 - counts) / (counts + prior_count))
        # The factor is 1 while an arm's noise is within a factor of two of the shared noise.
        factors = np.clip(ratios**2 / 4, 1, np.maximum(ratios, 1)) * np.minimum(2 * shrunk, 1)
        self.scales = np.array([factors, ratios * noise_std])


def compute_stacking_weights(
    errors: np.ndarray, sample_count: float, preferences: list[float]
) -> np.ndarray:
    """Return the posterior mean of the four base models' weights.

    Args:
        errors: The sums of products of the base models' errors. Shape (4, 4).
        sample_count: The number of samples in those sums.
        preferences: Each base model's log prior weight, to the base `MODEL_PRIOR_ODDS`.
    """
    log_posterior = _LOG_PRIOR + _WEIGHT_GRID @ preferences * np.log(constants.MODEL_PRIOR_ODDS)
    if errors.any():
        losses = (_WEIGHT_GRID @ errors * _WEIGHT_GRID).sum(axis=1) / errors.trace()
        # Each sample has half weight, because the blend itself selected the arms.
        log_posterior -= sample_count / 4 * np.log(np.maximum(losses, 1e-12))
    weights = np.exp(log_posterior - log_posterior.max()) @ _WEIGHT_GRID
    weights[weights < _MIN_WEIGHT * weights.sum()] = 0
    return weights / weights.sum()


@jit_compile
def _combine_estimates(
    estimates: np.ndarray, weights: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """Reduce `estimates`, (n_parts, 2, n_samples, n_models), over the first axis into `out`."""
    _average_parts(estimates.reshape(len(weights), 2, -1), weights, out.reshape(2, -1))
    for row in range(out.shape[1]):
        for index in range(out.shape[2]):
            out[1, row, index] = _rescale_std(out[1, row, index], scales, index)


@jit_compile
def _combine_predictions(
    predictions: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    noise_std: float,
    noise_sums: np.ndarray,
    model_indices: np.ndarray,
    rewards: np.ndarray,
    out: np.ndarray,
) -> None:
    """Reduce `predictions`, (n_parts, 2, n_samples), into `out`; add the errors to `noise_sums`."""
    _average_parts(predictions, weights, out)
    for row, index in enumerate(model_indices):
        squared_error = (rewards[row] - out[0, row]) ** 2
        noise_sums[index, _SQUARED_ERROR] += squared_error / (1 + (out[1, row] / noise_std) ** 2)
        noise_sums[index, _COUNT] += 1
        out[1, row] = _rescale_std(out[1, row], scales, index)


@jit_compile
def _average_parts(estimates: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write the active parts' weighted mean of means and geometric mean of stds to `out`, (2, n).

    Both are taken relative to the first active part, so they are exact for equal `estimates`.
    """
    first = 0
    while not weights[first]:
        first += 1
    for index in range(out.shape[1]):
        out[0, index] = estimates[first, 0, index]
        out[1, index] = estimates[first, 1, index]
    for part in range(first + 1, len(weights)):
        for index in range(out.shape[1] if weights[part] else 0):
            difference = estimates[part, 0, index] - estimates[first, 0, index]
            ratio = estimates[part, 1, index] / estimates[first, 1, index]
            out[0, index] += weights[part] * difference
            out[1, index] *= ratio ** weights[part]


@jit_compile
def _rescale_std(std: float, scales: np.ndarray, model_index: int) -> float:
    """Multiply `std` by the model's factor, without raising it above the model's limit."""
    return min(std * scales[_FACTOR, model_index], max(std, scales[_LIMIT, model_index]))
