"""Confidence intervals that keep their coverage when a few samples dominate the estimate.

An estimate's error is a sum of one influence term per sample. The Bayesian bootstrap multiplies
each term by an exponential variate, so its quantiles follow from three cumulants, without
resampling. A bootstrap cannot draw a rare sample that the data lacks, so each bound also counts a
pseudo-observation, as the Clopper–Pearson, Fay–Feuer and Cressie–Read intervals do.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

CONFIDENCE_LEVEL = 0.95
# The weight of the pseudo-observation. For binary rewards, 1 gives the conservative Clopper–Pearson
# interval, and 1/2 gives the Jeffreys interval, whose coverage can fall to 92%.
PSEUDO_COUNT = 2 / 3

Bounds = tuple[float, float]


@dataclass(frozen=True)
class ErrorDistribution:
    """The approximate distribution of an estimate's error.

    Attributes:
        variance: The sum of the squared influence terms.
        third_cumulant: Twice the sum of the cubed influence terms.
        pseudo_terms: The pseudo-observation's influence term at the lower and the upper bound.
        bias_bounds: The shift of each bound that allows for unsupported actions.
        degrees_of_freedom: Those of `variance`, if it was estimated from few clusters.
    """

    variance: float
    third_cumulant: float
    pseudo_terms: Bounds
    bias_bounds: Bounds = (0.0, 0.0)
    degrees_of_freedom: float = math.inf

    @classmethod
    def from_terms(cls, terms: np.ndarray, rare_terms: Bounds) -> Self:
        """Compute the distribution from influence terms.

        Args:
            terms: Shape (n_samples,), with sum 0.
            rare_terms: The most negative and most positive term that a rare sample could have.
        """
        squares = terms * terms
        variance = float(squares.sum())
        cube_sums = sum_by_sign(squares, terms)
        low, high = (cube_sum / (variance or 1) for cube_sum in cube_sums)
        return cls(variance, 2 * sum(cube_sums), _compute_hull((low, high), rare_terms))

    def compute_quantile(self, probability: float) -> float:
        """Return the error's quantile at `probability`, including the bias bound on that side."""
        is_upper = probability > 0.5
        term = self.pseudo_terms[is_upper]
        std = math.sqrt(self.variance + PSEUDO_COUNT * term**2)
        skewness = (self.third_cumulant + 2 * PSEUDO_COUNT * term**3) / std**3 if std**3 else 0
        z_score = compute_pearson3_quantile(probability, skewness)
        if self.degrees_of_freedom < math.inf:
            z_score *= stdtrit(self.degrees_of_freedom, probability) / ndtri(probability)
        return PSEUDO_COUNT * term + std * z_score + self.bias_bounds[is_upper]


@dataclass(frozen=True)
class IntervalEstimate:
    """A point estimate that has a confidence interval at any level.

    Attributes:
        value: The point estimate.
        center: The estimate before shrinkage, to which the error's quantiles are added.
        error: The distribution of the error of `center`.
        bounds: The minimum and maximum possible value of the estimand.
    """

    value: float
    center: float
    error: ErrorDistribution
    bounds: Bounds = (-math.inf, math.inf)

    def compute_interval(self, confidence_level: float = CONFIDENCE_LEVEL) -> Bounds:
        """Return the lower and upper confidence bound, which always enclose `value`."""
        errors = [self.error.compute_quantile((1 + s * confidence_level) / 2) for s in (-1, 1)]
        low, high = np.clip(np.add(self.center, errors), *self.bounds).tolist()
        return min(low, self.value), max(high, self.value)

    def __neg__(self) -> "IntervalEstimate":
        error = ErrorDistribution(
            self.error.variance,
            -self.error.third_cumulant,
            _negate_bounds(self.error.pseudo_terms),
            _negate_bounds(self.error.bias_bounds),
            self.error.degrees_of_freedom,
        )
        return IntervalEstimate(-self.value, -self.center, error, _negate_bounds(self.bounds))

    def __sub__(self, other: "IntervalEstimate") -> "IntervalEstimate":
        """Subtract an estimate from independent samples, such as those of a holdout group."""
        negated = -other
        error = ErrorDistribution(
            self.error.variance + negated.error.variance,
            self.error.third_cumulant + negated.error.third_cumulant,
            _compute_hull(self.error.pseudo_terms, negated.error.pseudo_terms),
            _add_bounds(self.error.bias_bounds, negated.error.bias_bounds),
        )
        bounds = _add_bounds(self.bounds, negated.bounds)
        return IntervalEstimate(self.value - other.value, self.center - other.center, error, bounds)


def compute_pearson3_quantile(probability: float, skewness: float) -> float:
    """Return a quantile of the standardized gamma (Pearson type III) distribution.

    It equals `scipy.stats.pearson3.ppf`, whose import would slow down the `learn` command.
    """
    if abs(skewness) < 1e-5:
        return float(ndtri(probability))
    gamma_shape = 4 / skewness**2
    quantile = gammaincinv(gamma_shape, probability if skewness > 0 else 1 - probability)
    return float(quantile - gamma_shape) * skewness / 2


def sum_by_sign(weights: np.ndarray, values: np.ndarray) -> Bounds:
    """Return the weighted sum of the negative `values`, and that of the positive `values`."""
    positive_sum = float(weights @ np.maximum(values, 0))
    return float(weights @ values) - positive_sum, positive_sum


def _negate_bounds(bounds: Bounds) -> Bounds:
    return -bounds[1], -bounds[0]


def _add_bounds(first: Bounds, second: Bounds) -> Bounds:
    return first[0] + second[0], first[1] + second[1]


def _compute_hull(first: Bounds, second: Bounds) -> Bounds:
    return min(first[0], second[0]), max(first[1], second[1])
