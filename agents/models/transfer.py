"""Offline-to-online transfer over any reward model. docs/adaptive-transfer.md has the equations."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bandit_gym.core import Estimates, Problem, create_rng, validate_number

from ..core.samples import SampleBuffer, Samples
from ..numerics.ridge import pad_with_zeros
from ..state import StorageKeys
from . import outliers
from .base import RewardModel
from .calibration import Calibration
from .factory import create_model, resolve_default_model
from .hypotheses import (
    DISCREPANCIES,
    HYPOTHESIS_COUNT,
    MAX_EVIDENCE,
    mix_hypotheses,
    score_trust,
    weigh_hypotheses,
)
from .reward_summary import RewardSummary
from .scaling import subsample_evenly
from .selection_bias import estimate_selection_bias

# Limits on cost, which hardly affect predictions.
_REFIT_GROWTH_FRACTION = 0.05
_MIN_CHUNK_SIZE = 64
_MAX_CHUNK_SIZE = 10_000
_REFERENCE_SIZE = 500


class _Prediction(NamedTuple):
    features: np.ndarray
    estimates: Estimates
    wide_stds: np.ndarray
    moments: np.ndarray  # The output of `mix_hypotheses`.
    offline_means: np.ndarray


class TransferModel(RewardModel):
    """A model that takes from a log what the online rewards confirm.

    It averages, by predictive likelihood, a model that pools logged and online samples, and an
    online model fused with the calibrated predictions of a frozen offline model.

    Args:
        problem: The problem type and dimensions.
        seed: The seed of any randomness in fitting.
        base_model: The model to wrap, as for an agent's `model=`. By default `Blend`.
        prior_trust: The prior probability that the log is right as it stands.
        **settings: The hyperparameters of `base_model`.

    Attributes:
        noise_std: The root mean square of recent prediction errors.
        arm_spread: The typical standard deviation of expected rewards across arms.
    """

    type_id = "TransferModel"
    supports_catalog = True
    hyperparameter_keys = StorageKeys(prior_trust="prior_trust")
    storage_keys = StorageKeys(
        online_model="online_model",
        offline_model="offline_model",
        pooled_model="pooled_model",
        has_offline_data="has_offline_data",
        calibration="calibration",
        log_likelihoods="log_likelihoods",
        weights="weights",
        trust_evidence="trust_evidence",
        queue="queue",
        reference="reference",
        rewards="rewards",
        extremes="extremes",
        error_sums="error_sums",
        noise_std="noise_std",
        arm_spread="arm_spread",
    )
    log_likelihoods: np.ndarray
    trust_evidence: np.ndarray
    _cache: _Prediction | None

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        base_model: Any = None,
        prior_trust: float = 0.5,
        **settings: Any,
    ) -> None:
        super().__init__(problem, seed=seed)
        self.prior_trust = validate_number("prior_trust", prior_trust, 0, 1)
        self._seed = seed
        base_model = resolve_default_model(base_model, problem, "Blend")
        self._blank_model = create_model(base_model, problem, seed, **settings)
        self.online_model = copy.deepcopy(self._blank_model)
        self.offline_model = copy.deepcopy(self._blank_model)
        self.pooled_model = copy.deepcopy(self._blank_model)
        self.has_offline_data = False
        self._reset_evidence(np.zeros((1, problem.n_models)), np.zeros(1))

    @property
    def trust(self) -> np.ndarray:
        """The probability that the log is right as it stands, and not useless: (n_models,)."""
        log_likelihoods = np.outer(self.trust_evidence, np.eye(HYPOTHESIS_COUNT)[-1])
        return weigh_hypotheses(log_likelihoods, self.prior_trust)[:, -1] * self.has_offline_data

    def learn_offline(self, samples: Samples, propensities: np.ndarray | None = None) -> None:
        """Fit the offline model to `samples`. Their `propensities` correct for confounding."""
        if not (self.prior_trust and len(samples.rewards)):
            return
        model = self._fit_offline_model(samples)
        if propensities is not None:
            bias = estimate_selection_bias(model, samples, propensities)[samples.models]
            if bias.any():
                model = self._fit_offline_model(samples._replace(rewards=samples.rewards - bias))
        self.set_offline_model(model, samples)

    def set_offline_model(self, model: RewardModel, samples: Samples) -> None:
        """Start again from the fitted `model`, given `samples` that are typical of its data."""
        self.offline_model = model
        self.pooled_model = copy.deepcopy(model)
        self.online_model = model.clone_with_prior() or copy.deepcopy(self._blank_model)
        model.release_training_data()
        self.has_offline_data = True
        extremes = outliers.create_extremes()
        outliers.update_and_clip(extremes, samples.rewards, -np.inf, np.inf)
        features = subsample_evenly(samples.features, _REFERENCE_SIZE).copy()
        rewards = outliers.clip_outliers(extremes, samples.rewards)
        self._reset_evidence(model.predict_features(features).mean, rewards)
        self.extremes = extremes

    def restart_from_past(self) -> None:
        """Make all that was learned the offline model, and distrust it, as after a change point."""
        model = self.pooled_model if self.trust.mean() > 0.5 else self.online_model
        self.set_offline_model(model, self.reference.get_samples())
        self.log_likelihoods[:, -1] = self.trust_evidence[:] = -MAX_EVIDENCE / 2
        self._refit_calibration()

    def predict(self, observations: np.ndarray) -> Estimates:
        estimates = self.predict_features(self.problem.feature_rows(observations))
        return Estimates(*(self.problem.by_arm(array, observations).copy() for array in estimates))

    def predict_features(self, features: np.ndarray) -> Estimates:
        return self._predict_hypotheses(features).estimates

    def predict_for_exploration(self, observations: np.ndarray) -> Estimates:
        """`predict` for `observations`, with stds that give improbable hypotheses more weight."""
        prediction = self._predict_hypotheses(self.problem.feature_rows(observations))
        arrays = prediction.estimates.mean, prediction.wide_stds
        return Estimates(*(self.problem.by_arm(array, observations) for array in arrays))

    def learn(self, rows: Samples) -> None:
        start = 0
        while start < len(rows.rewards):  # A large batch is scored by fits to its own beginning.
            end = start + min(max(_MIN_CHUNK_SIZE, int(self.rewards.count)), _MAX_CHUNK_SIZE)
            self._learn_chunk(rows.take(slice(start, end)))
            start = end

    def add_arm(self, problem: Problem) -> None:
        self._score_queue()
        for model in (self._blank_model, self.online_model, self.offline_model, self.pooled_model):
            model.add_arm(problem)
        self.problem = problem
        self.log_likelihoods = pad_with_zeros(self.log_likelihoods, problem.n_models)
        self.trust_evidence = pad_with_zeros(self.trust_evidence, problem.n_models)
        self.calibration.add_arm(problem.n_models)
        self._refit_calibration()

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self._cache = None

    def _fit_offline_model(self, samples: Samples) -> RewardModel:
        """Return a model of `samples` that has predicted some before it learned them."""
        model = copy.deepcopy(self._blank_model)
        # A log is often sorted, and its end would then be no fair test set.
        order = create_rng(self._seed, "offline").permutation(len(samples.rewards))
        split = len(order) - min(len(order) // 3, _MAX_CHUNK_SIZE)
        model.fit_batch(samples.take(order[:split]))
        model.learn(samples.take(order[split:]))
        return model

    def _reset_evidence(self, offline_means: np.ndarray, offline_rewards: np.ndarray) -> None:
        self.calibration = Calibration(offline_means, offline_rewards)
        self.log_likelihoods = np.zeros((self.problem.n_models, HYPOTHESIS_COUNT))
        self.trust_evidence = np.zeros(self.problem.n_models)
        self.rewards = RewardSummary()
        self.extremes = outliers.create_extremes()
        self.error_sums = np.zeros(2)  # Of the weighted squared errors, and of their weights.
        self.reference = SampleBuffer(self.problem.dim, np.float64)
        self.noise_std = self.calibration.offline_std
        self.arm_spread = 0.0
        self._refit_calibration()

    def _predict_hypotheses(self, features: np.ndarray) -> _Prediction:
        cache = self._cache  # An update usually follows a decision for the same context.
        if cache is not None and np.array_equal(cache.features, features):
            return cache
        if not self.has_offline_data:
            online = self.online_model.predict_features(features)
            cache = _Prediction(
                features.copy(), online, online.std, online.mean[..., None], online.mean
            )
        else:
            offline = self.offline_model.predict_features(features)
            pooled = self.pooled_model.predict_features(features) if self.rewards.count else offline
            if self.rewards.has_varied:
                online = self.online_model.predict_features(features)
            else:  # The online model's standard deviations have no unit yet.
                online = Estimates(offline.mean, np.full(offline.std.shape, np.inf))
            inputs = *online, *self.calibration.calibrate_estimates(offline), *pooled
            means, stds, wide_stds, moments = mix_hypotheses(
                *inputs, DISCREPANCIES * self.arm_spread, self.weights
            )
            cache = _Prediction(
                features.copy(), Estimates(means, stds), wide_stds, moments, offline.mean
            )
        self._cache = cache
        return cache

    def _learn_chunk(self, samples: Samples) -> None:
        prediction = self._predict_hypotheses(samples.features)
        self._cache = None
        self.online_model.learn(samples)
        if self.has_offline_data:
            self.pooled_model.learn(samples)
        rewards = outliers.update_and_clip(self.extremes, samples.rewards, -np.inf, np.inf)
        self.rewards.add_rewards(rewards)
        columns = np.empty((len(rewards), 2 * HYPOTHESIS_COUNT + self.problem.n_models))
        columns[:, : 2 * HYPOTHESIS_COUNT] = prediction.moments[range(len(rewards)), samples.models]
        columns[:, 2 * HYPOTHESIS_COUNT :] = prediction.offline_means
        self.queue.add(samples.models, columns, rewards)
        if self.reference.size < _REFERENCE_SIZE:
            self.reference.add(*samples.take(slice(_REFERENCE_SIZE)))
        if self.queue.size > _REFIT_GROWTH_FRACTION * min(self.rewards.count, _MAX_CHUNK_SIZE):
            self._score_queue()
            self._refit_calibration()

    def _score_queue(self) -> None:
        """Score the hypotheses on the queued samples, and add those to the calibration."""
        arms, columns, rewards = self.queue.get_samples()
        if not len(rewards):
            return
        means, variances, offline_means = np.hsplit(columns, np.array([1, 2]) * HYPOTHESIS_COUNT)
        errors = np.square(means - rewards[:, None])
        # Older errors count less, and the first, made before any reward, not at all.
        if discount := 1 - len(rewards) / self.rewards.count:
            self.error_sums = discount * self.error_sums + [errors.sum(axis=0).min(), len(rewards)]
        calibration = self.calibration
        prior_std = calibration.compute_unit(self.rewards) * calibration.offline_std
        prior_std = prior_std if self.has_offline_data else self.rewards.std
        squares, count = self.error_sums + calibration.prior_count * np.array([prior_std**2, 1])
        self.noise_std = float(squares / count) ** 0.5
        self.arm_spread = float(offline_means.std(axis=1).mean())
        if self.has_offline_data:
            self.calibration.add_samples(Samples(arms, offline_means.copy(), rewards))
            totals = variances + self.noise_std**2
            np.add.at(self.log_likelihoods, arms, -(errors / totals + np.log(totals)) / 2)
            self.log_likelihoods -= self.log_likelihoods.max(axis=1, keepdims=True)
            self.log_likelihoods = self.log_likelihoods.clip(-MAX_EVIDENCE)
            means = means.clip(self.extremes[0], self.extremes[-1])
            scales = np.maximum(totals[:, -2], max(prior_std, calibration.offline_std) ** 2)
            np.add.at(self.trust_evidence, arms, score_trust(means, variances, rewards) / scales)
            self.trust_evidence = self.trust_evidence.clip(-MAX_EVIDENCE, MAX_EVIDENCE)

    def _refit_calibration(self) -> None:
        if self.has_offline_data:
            self.arm_spread = self.calibration.fit_posterior(self.rewards, self.noise_std)
        self.weights = weigh_hypotheses(self.log_likelihoods, self.prior_trust)
        self.queue = SampleBuffer(2 * HYPOTHESIS_COUNT + self.problem.n_models, np.float64)
        self._cache = None
