"""Estimators of a target policy's value from importance-weighted samples.

With weights w = π(a|x)/p, a reward model q, D = Σₐ π(a|x)q(x,a) and residuals e = r − q(x,a), the
doubly robust estimate is mean(D + we) (Dudík et al. 2011). The default estimate is self-normalized:
it divides w by its mean.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .bounds import bound_mean_weight, estimate_reward_bounds, get_range
from .intervals import Bounds, ErrorDistribution, IntervalEstimate, sum_by_sign

# Beyond either limit, an estimate is mostly the reward model's extrapolation.
MIN_EFFECTIVE_SAMPLE_SIZE = 30
MAX_UNSUPPORTED_FRACTION = 0.05
# With fewer effective clusters, the variance between them is unknown.
_MIN_CLUSTER_COUNT = 4
# Above about this effective event count, the observed residuals are taken to be representative.
_EVENT_COUNT_SCALE = 5.0
# The influence terms treat the reward model as fixed, although it was fitted to the same data.
_MODEL_VARIANCE_INFLATION = 1.15
# The assumed error of the direct estimate, in mean absolute residuals.
_RELATIVE_MODEL_ERROR = 0.1
# Shrinkage is limited to this tail quantile of the error, about 1.5 standard errors.
_SHRINKAGE_QUANTILE = 0.07
# A deficit in the mean weight must exceed this tolerance for rounding, and be significant.
_WEIGHT_TOLERANCE = 0.03
_SIGNIFICANCE_LEVEL = 1e-3


@dataclass(frozen=True, eq=False)
class PolicyValueEstimator:
    """The self-normalized doubly robust estimator for one target policy.

    Attributes:
        rewards: The logged rewards, shape (n_samples,).
        weights: The importance weights π(a|x)/p, shape (n_samples,).
        direct_values: The reward model's expectation under the target policy, shape (n_samples,),
            or a constant if there is no model.
        predicted_rewards: The reward model's prediction for the logged action, shape (n_samples,),
            or a constant if there is no model.
        known_unsupported_fraction: The target policy's probability mass on actions that the logging
            policy is known never to select.
        reward_bounds: The minimum and maximum possible reward. By default, from `rewards`.
        variance_factor: Multiplies the residual variance, to allow for dependent samples.
        clusters: Each sample's cluster, shape (n_samples,), or None for independent samples.
        is_fallback: True where none of the target policy's arms is available, so that the logged
            decision stands: the weight is 0, and the direct value the reward. Shape (n_samples,).
        shrinks: Whether to shrink the estimate toward the direct one.
        costs: The known costs that `rewards` are net of, shape (n_samples,), or a constant.
    """

    rewards: np.ndarray
    weights: np.ndarray
    direct_values: np.ndarray | float = 0.0
    predicted_rewards: np.ndarray | float = 0.0
    known_unsupported_fraction: float = 0.0
    reward_bounds: Bounds | None = None
    variance_factor: float = 1.0
    clusters: np.ndarray | None = None
    is_fallback: np.ndarray | bool = False
    shrinks: bool = True
    costs: np.ndarray | float = 0.0

    @cached_property
    def active_fraction(self) -> float:
        """The fraction of the samples on which the target policy decides."""
        return 1 - float(np.mean(self.is_fallback))

    @cached_property
    def mean_weight(self) -> float:
        """The mean importance weight where the target policy decides."""
        return float(self.weights.mean()) / (self.active_fraction or 1)

    @cached_property
    def effective_sample_size(self) -> float:
        """Kish's effective sample size, (Σw)² / Σw². If the clusters are few, it counts those."""
        size = _compute_effective_size(self._normalized_weights)
        if self.clusters is None:
            return size
        cluster_count = _compute_effective_size(self._sum_by_cluster(self._normalized_weights))
        return cluster_count if round(cluster_count) < _MIN_CLUSTER_COUNT else size

    @cached_property
    def unsupported_fraction(self) -> float:
        """`known_unsupported_fraction`, or 1 − mean weight if that is significantly larger."""
        mean = self.mean_weight
        expected = 1 - self.known_unsupported_fraction - _WEIGHT_TOLERANCE
        if 0 < mean < expected:
            weights = self.weights + mean * self.is_fallback
            margin = bound_mean_weight(weights, 1 - _SIGNIFICANCE_LEVEL, self.clusters) - mean
            if mean + margin / self.active_fraction < expected:
                return 1 - mean
        return self.known_unsupported_fraction if mean else 1.0

    def compute_cross_checks(self) -> dict[str, float]:
        """Return the plain doubly robust, IPS, self-normalized IPS and direct estimates."""
        direct = float(np.mean(self.direct_values))
        fallback = float(np.mean(self.is_fallback * self.rewards))
        snips = fallback + float(self._scaled_weights @ self.rewards)
        return {
            "doubly_robust": direct + float(self.weights @ self._residuals) / len(self.rewards),
            "ips": fallback + float(self.weights @ self.rewards) / len(self.rewards),
            "snips": snips if self.effective_sample_size else math.nan,
            "direct": direct,
        }

    def estimate_value(self) -> IntervalEstimate:
        """Return the estimate of the target policy's mean reward."""
        rare_terms = self._compute_rare_terms(self._scaled_weights)
        error = self._compute_error(self._influence_terms, rare_terms)
        # With few matching samples, the model is more accurate than their residuals. Shrink toward
        # it, by little relative to the interval (Efron and Morris's limited translation).
        low, high = map(error.compute_quantile, (_SHRINKAGE_QUANTILE, 1 - _SHRINKAGE_QUANTILE))
        shrinkage = self._shrinkage_fraction * self.active_fraction * self._weighted_residual_mean
        value = self._center + np.clip(-shrinkage, low, high)
        value = float(np.clip(value, *self._bounds))
        return IntervalEstimate(value, self._center, error, self._bounds)

    def estimate_lift(self) -> IntervalEstimate:
        """Return the paired estimate of the target policy's value minus the logging policy's."""
        baseline = float(self.rewards.mean())
        terms = self._influence_terms - (self.rewards - baseline) / len(self.rewards)
        # A sample whose action the target policy never selects affects only the baseline.
        weights = self._scaled_weights
        rare_weights = np.array([_compute_tail_weight(weights), weights.min()]) - 1 / len(weights)
        error = self._compute_error(terms, np.outer(rare_weights, self._rare_residuals))
        deficit = self._compute_variance_deficit(weights, self._residual_terms)
        error = replace(error, variance=error.variance + deficit)
        bounds = self._bounds[0] - baseline, self._bounds[1] - baseline
        lift = self.estimate_value().value - baseline
        return IntervalEstimate(lift, self._center - baseline, error, bounds)

    def estimate_difference(self, other: "PolicyValueEstimator") -> IntervalEstimate:
        """Return the paired estimate of this policy's value minus `other`'s on equal samples."""
        weights = self._scaled_weights - other._scaled_weights
        rare_terms = self._compute_rare_terms(weights), -other._compute_rare_terms(-weights)
        terms = self._influence_terms - other._influence_terms
        error = self._compute_error(terms, np.array(rare_terms), other)
        residual_terms = self._residual_terms - other._residual_terms
        deficit = min(e._compute_variance_deficit(weights, residual_terms) for e in (self, other))
        error = replace(error, variance=error.variance + deficit)
        return replace(self.estimate_value() - other.estimate_value(), error=error)

    def _compute_error(
        self, terms: np.ndarray, rare_terms: np.ndarray, other: "PolicyValueEstimator | None" = None
    ) -> ErrorDistribution:
        """Return the error distribution of `terms`, which subtract those of `other` if given."""
        estimators = [self] if other is None else [self, other]
        degrees_of_freedom = math.inf
        if self.clusters is not None:
            # A cluster's residuals are too small by its leverage (Bell and McCaffrey's CR2).
            shares = np.array([self._sum_by_cluster(e._normalized_weights) for e in estimators])
            terms = self._sum_by_cluster(terms) / np.sqrt(1 - np.minimum(shares.max(axis=0), 0.99))
            degrees_of_freedom = max(min(map(_compute_effective_size, shares)) - 1, 0.5)
        error = ErrorDistribution.from_terms(terms, get_range(rare_terms))
        inflation = _MODEL_VARIANCE_INFLATION if np.ndim(self.predicted_rewards) else 1
        variance = error.variance * inflation
        for estimator in estimators:
            if estimator.variance_factor != 1:
                residual_terms = self._sum_by_cluster(estimator._residual_terms)
                variance += (estimator.variance_factor - 1) * float(residual_terms @ residual_terms)
        low, high = self._bias_bounds - (0 if other is None else other._bias_bounds[::-1])
        bias_bounds = float(low), float(high)
        return replace(
            error, variance=variance, bias_bounds=bias_bounds, degrees_of_freedom=degrees_of_freedom
        )

    def _compute_variance_deficit(self, weights: np.ndarray, residual_terms: np.ndarray) -> float:
        """Return the variance that `residual_terms` lack, relative to homoscedastic residuals.

        Taking the best of many policies favors one whose few high-weight samples agree by chance.
        """
        variance = self._normalized_weights @ np.square(
            self._residuals - self._weighted_residual_mean
        )
        return max(float(variance * (weights @ weights) - residual_terms @ residual_terms), 0)

    def _compute_rare_terms(self, weights: np.ndarray) -> np.ndarray:
        """Return the two influence terms of a rare sample among those of positive `weights`."""
        return _compute_tail_weight(np.maximum(weights, 0)) * self._rare_residuals

    def _sum_by_cluster(self, values: np.ndarray) -> np.ndarray:
        return values if self.clusters is None else np.bincount(self.clusters, values)

    @cached_property
    def _bias_bounds(self) -> np.ndarray:
        """The shift of each bound that allows for any reward on the unsupported actions."""
        low, high = self._bounds
        imputed_range = np.clip(
            np.add(get_range(self.direct_values), self._weighted_residual_mean), low, high
        )
        fraction = self.unsupported_fraction * self.active_fraction
        # Without this margin, rounding error could make a lift of exactly 0 significant.
        margins = np.array([-1e-12, 1e-12]) * max(-low, high)
        return fraction * (np.array([low, high]) - imputed_range[::-1]) + margins

    @cached_property
    def _bounds(self) -> Bounds:
        return self.reward_bounds or estimate_reward_bounds(self.rewards)

    @cached_property
    def _normalized_weights(self) -> np.ndarray:
        return self.weights * (1 / (self.weights.sum() or 1))

    @cached_property
    def _scaled_weights(self) -> np.ndarray:
        """Each residual's coefficient in the estimate."""
        return self._normalized_weights * self.active_fraction

    @cached_property
    def _residuals(self) -> np.ndarray:
        return self.rewards - self.predicted_rewards

    @cached_property
    def _weighted_residual_mean(self) -> float:
        return float(self._normalized_weights @ self._residuals)

    @cached_property
    def _center(self) -> float:
        return (
            float(np.mean(self.direct_values)) + self.active_fraction * self._weighted_residual_mean
        )

    @cached_property
    def _residual_terms(self) -> np.ndarray:
        return self._scaled_weights * (self._residuals - self._weighted_residual_mean)

    @cached_property
    def _influence_terms(self) -> np.ndarray:
        centered = self.direct_values - np.mean(self.direct_values)
        return self._residual_terms + centered * (1 / len(self.rewards))

    @cached_property
    def _rare_residuals(self) -> np.ndarray:
        """The negative and the positive residual of a rare sample, shape (2,).

        They interpolate from the variance-weighted observed residuals, if there are many events,
        to the distances to the reward bounds, if there are few.
        """
        weights = self._normalized_weights
        centered = self._residuals - self._weighted_residual_mean
        variances = self._residual_terms * centered
        observed = np.divide(sum_by_sign(variances, centered), variances.sum() or 1)
        # The effective event count is effective sample size / kurtosis, e.g. the click count.
        gross_rewards = self.rewards + self.costs
        squares = np.square(gross_rewards - weights @ gross_rewards)
        variance = weights @ squares
        event_count = 0.0
        if variance > (1e-12 * np.ptp(self._bounds)) ** 2:
            event_count = self.effective_sample_size * variance**2 / (weights @ np.square(squares))
        prior_weight = math.exp(-((event_count / _EVENT_COUNT_SCALE) ** 2))
        return observed + prior_weight * (np.subtract(self._bounds, self._center) - observed)

    @cached_property
    def _shrinkage_fraction(self) -> float:
        """The fraction of the correction that is attributed to noise; near 0 with many matches."""
        variance = float(self._residuals @ self._residuals) / len(self.rewards)
        if not (self.shrinks and variance and np.ndim(self.predicted_rewards)):
            return 0.0
        model_error = _RELATIVE_MODEL_ERROR * float(abs(self._residuals).mean())
        return variance / (variance + self.effective_sample_size * model_error**2)


def has_support(effective_sample_size: float, unsupported_fraction: float) -> bool:
    """Return whether the logged data overlaps a policy enough for a reliable estimate."""
    has_enough_samples = round(effective_sample_size) >= MIN_EFFECTIVE_SAMPLE_SIZE
    return bool(has_enough_samples and unsupported_fraction <= MAX_UNSUPPORTED_FRACTION)


def _compute_effective_size(normalized_weights: np.ndarray) -> float:
    squared_norm = float(normalized_weights @ normalized_weights)
    return 1 / squared_norm if squared_norm else 0.0


def _compute_tail_weight(weights: np.ndarray) -> float:
    """Return the typical weight of the highest-weight samples, Σw⁴ / Σw³."""
    squares = np.square(weights)
    return float(squares @ squares / (squares @ weights or 1))
