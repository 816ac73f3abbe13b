"""Action probabilities from net rewards, with a price on each arm that a limit makes scarce."""

import math
from typing import NamedTuple, Self

import numpy as np

from ..core import Estimates

# A softmax samples scores with Gumbel noise. At this temperature, the noise has unit variance.
_TEMPERATURE_PER_STD = math.sqrt(6) / math.pi
# Relative to the scores' spread. It keeps the probabilities a smooth function of the prices.
_MIN_TEMPERATURE = 1e-3
# Relative to the scores' spread and the temperature. Only an impossible limit needs more.
_MAX_PRICE = 50
_MAX_ITERATIONS = 60
# The factors on the standard deviations that `match_exploration` tries, and on how many rows.
_STD_FACTORS = 0.5 ** np.arange(0, 5.5, 0.5)
_MATCHED_ROW_COUNT = 1000
# Relative to the temperature. Less regret than this counts as none.
_MIN_REGRET = 1e-6
_MIN_PROBABILITY = 1e-9
# Smaller weights cannot affect a draw, and their exponentials are slow.
_MIN_LOG_WEIGHT = -40


class Constraints(NamedTuple):
    """The linear limits `usage @ arm_counts <= bounds`; `usage` is (n_limits, n_arms)."""

    usage: np.ndarray
    bounds: np.ndarray


class Softmax(NamedTuple):
    """A policy that explores as far as the agent's estimates are uncertain.

    Attributes:
        scores: Shape (n_arms, n_rows), with −inf for an unavailable arm.
        temperatures: Shape (n_rows,).
        scale: The range of the finite scores within a row, plus the temperature, at most.
    """

    scores: np.ndarray
    temperatures: np.ndarray
    scale: float

    @classmethod
    def from_estimates(cls, estimates: Estimates, masks: np.ndarray) -> Self:
        """Create the policy. All arrays have the shape (n_rows, n_arms)."""
        means, stds = estimates
        spreads = np.ptp(means, axis=1)
        variances = np.where(masks & np.isfinite(stds), stds**2, 0).sum(axis=1) / masks.sum(axis=1)
        temperatures = _TEMPERATURE_PER_STD * np.sqrt(variances)
        temperatures = temperatures.clip(_MIN_TEMPERATURE * (spreads.mean() or 1e-6))
        scores = np.ascontiguousarray(np.where(masks, means, -np.inf).T)
        return cls(scores, temperatures, float((spreads + temperatures).max()))

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, masks: np.ndarray) -> Self:
        """Create the policy that has `probabilities` at prices of 0, for lack of estimates."""
        scores = np.log(probabilities.clip(_MIN_PROBABILITY))
        return cls.from_estimates(Estimates(scores, masks / _TEMPERATURE_PER_STD), masks)

    def compute_probabilities(self, prices: np.ndarray) -> np.ndarray:
        """Return the probabilities, shape (n_rows, n_arms), at `prices`, shape (n_arms,)."""
        return self._evaluate_prices(prices)[0].T

    def find_prices(self, constraints: Constraints, weights: np.ndarray) -> np.ndarray:
        """Return the lowest prices, shape (n_arms,), at which the expected counts about fit.

        They minimize the dual of the allocation's linear program, which the temperatures smooth.

        Args:
            constraints: The limits.
            weights: The probability that each row follows this policy, shape (n_rows,).
        """
        from scipy.optimize import minimize

        norms = constraints.usage.max(axis=1)
        usage = constraints.usage / norms[:, None]
        bounds = constraints.bounds / norms

        def evaluate_dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
            probabilities, values = self._evaluate_prices(self.scale * multipliers @ usage)
            value = weights @ values / self.scale + multipliers @ bounds
            return value, bounds - usage @ (probabilities @ weights)

        # A budget's price must be able to separate the two closest costs.
        max_prices = [_MAX_PRICE / np.diff(np.union1d(row, 0)).min() for row in usage]
        result = minimize(
            evaluate_dual,
            np.zeros(len(bounds)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, price) for price in max_prices],
            options={"maxiter": _MAX_ITERATIONS, "ftol": 1e-14, "gtol": 1e-2},
        )
        return self.scale * result.x @ usage

    def _evaluate_prices(self, prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities, shape (n_arms, n_rows), and each row's smoothed best score."""
        weights = self.scores - prices[:, None]
        maxima = weights.max(axis=0)
        weights -= maxima
        weights /= self.temperatures
        np.exp(weights, out=weights, where=(is_significant := weights > _MIN_LOG_WEIGHT))
        weights[~is_significant] = 0
        totals = weights.sum(axis=0)
        weights /= totals
        return weights, maxima + self.temperatures * np.log(totals)


def find_uniform_part(policy: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return the probability that `policy` gives each available arm alike; all (n_rows, n_arms)."""
    return masks * np.where(masks, policy, 1).min(axis=1, keepdims=True)


def match_exploration(estimates: Estimates, policy: np.ndarray, masks: np.ndarray) -> float:
    """Return the factor on `estimates.std` at which a softmax explores no more than `policy`.

    Agents act on very different fractions of their uncertainty. Exploration is measured as the
    regret under `estimates`, apart from the uniform part. All shapes are (n_rows, n_arms).
    """
    rows = slice(None, None, -(-len(masks) // _MATCHED_ROW_COUNT))
    means, stds, policy, masks = (array[rows] for array in (*estimates, policy, masks))
    gaps = np.where(masks, means, -np.inf).max(axis=1, keepdims=True) - means
    softmax = Softmax.from_estimates(Estimates(means, stds), masks)
    max_regret = np.sum((policy - find_uniform_part(policy, masks)) * gaps)
    max_regret += _MIN_REGRET * softmax.temperatures.sum()
    for factor in _STD_FACTORS:
        scaled = softmax._replace(temperatures=factor * softmax.temperatures)
        if np.sum(scaled.compute_probabilities(np.zeros(masks.shape[1])) * gaps) <= max_regret:
            break
    return float(factor)
