"""The lift of the agent's actions over the holdout's, from running sums.

Each group's mean weights a decision by the inverse of its probability of being in that group (the
Hájek estimator). So both means represent the same population, even if batches differ in size,
rewards and holdout fraction.
"""

import math
from typing import NamedTuple

import numpy as np

from ..evaluation.estimators.confidence_sequence import compute_sequence_bounds
from ..evaluation.estimators.intervals import CONFIDENCE_LEVEL, ErrorDistribution, IntervalEstimate

# With fewer rewards than this in a group, the variance estimate is unreliable.
MIN_REWARD_COUNT = 10
_POWER_COUNT = 4


class Lift(NamedTuple):
    """The mean outcome of the agent's choices minus the holdout's. For costs, below 0 is better.

    Attributes:
        value: The estimate, or NaN if there are too few rewards.
        low: The lower bound of the 95% confidence sequence, which may be read at any time.
        high: Its upper bound.
        agent_mean: The mean outcome of the agent's choices.
        holdout_mean: The mean outcome in the holdout.
        agent_count: The number of rewards for the agent's choices.
        holdout_count: The number of rewards in the holdout.
        reference: What the holdout played: "random arms" or "the baseline".
        is_net: Whether the outcomes include arm costs.
    """

    value: float
    low: float
    high: float
    agent_mean: float
    holdout_mean: float
    agent_count: int
    holdout_count: int
    reference: str = "random arms"
    is_net: bool = False


class LiftAccumulator:
    """Weighted power sums of the rewards in the agent's group (0) and in the holdout group (1).

    Args:
        sums: Shape (2, 5, 4), updated in place; zeros by default. For i < 4, `sums[group, i, j]` is
            the sum of weight^i × (reward − origin)^j. `sums[group, 4]` has the origin, the minimum
            reward, the maximum reward and the maximum weight. This layout is a stored format.
    """

    def __init__(self, sums: np.ndarray | None = None) -> None:
        self.sums = np.zeros((2, _POWER_COUNT + 1, _POWER_COUNT)) if sums is None else sums
        self._power_sums = self.sums[:, :_POWER_COUNT]
        self._origins, self._minima, self._maxima, self._max_weights = self.sums[:, _POWER_COUNT].T

    @property
    def counts(self) -> list[int]:
        """The number of rewards in each group, from batches that had both groups."""
        return self._power_sums[:, 0, 0].astype(int).tolist()

    @property
    def is_estimable(self) -> bool:
        """Whether each group has enough rewards for an interval, and not all rewards are equal."""
        return min(self.counts) >= MIN_REWARD_COUNT and bool(np.ptp([self._minima, self._maxima]))

    def add_rewards(
        self,
        rewards: np.ndarray,
        held_out: np.ndarray,
        holdouts: np.ndarray,
        rankings: np.ndarray | None = None,
    ) -> None:
        """Add rewards with their holdout flags and holdout fractions, each of shape (n_rows,).

        The rows with one number in `rankings` are dependent, so their mean counts as one reward.
        """
        if rankings is not None:
            first_rows = np.unique(rankings, return_index=True)[1]
            rewards = np.bincount(rankings, rewards) / np.bincount(rankings)
            held_out = held_out[first_rows]
            holdouts = holdouts[first_rows]
        probabilities = np.where(held_out, holdouts, 1 - holdouts)
        for group, power_sums in enumerate(self._power_sums):
            mask = (held_out == group) & (probabilities < 1)
            if not mask.any():
                continue
            values = rewards[mask]
            weights = 1 / probabilities[mask]
            if not power_sums[0, 0]:  # A distant origin would cause catastrophic cancellation.
                self._origins[group] = self._minima[group] = self._maxima[group] = values.mean()
            self._minima[group] = min(self._minima[group], values.min())
            self._maxima[group] = max(self._maxima[group], values.max())
            self._max_weights[group] = max(self._max_weights[group], weights.max())
            reward_powers = np.vander(values - self._origins[group], _POWER_COUNT, True)
            power_sums += np.vander(weights, _POWER_COUNT, True).T @ reward_powers

    def estimate_lift(
        self,
        is_cost: bool,
        confidence_level: float | None = None,
        sequence_level: float = CONFIDENCE_LEVEL,
    ) -> Lift:
        """Return the lift with its confidence sequence, or one interval at `confidence_level`."""
        agent_count, holdout_count = self.counts
        if not self.is_estimable:
            nan = math.nan
            return Lift(nan, -math.inf, math.inf, nan, nan, agent_count, holdout_count)
        agent, holdout = (-mean if is_cost else mean for mean in self.estimate_means())
        difference = agent - holdout
        if confidence_level is None:
            sample_count = 1 / sum(1 / count for count in self.counts)
            low, high = compute_sequence_bounds(difference, sample_count, sequence_level)
        else:
            low, high = difference.compute_interval(confidence_level)
        means = agent.value, holdout.value
        return Lift(difference.value, low, high, *means, agent_count, holdout_count)

    def estimate_means(self) -> tuple[IntervalEstimate, IntervalEstimate]:
        """Return the mean reward of the agent's group and of the holdout. Neither may be empty."""
        return self._estimate_mean(0), self._estimate_mean(1)

    def _estimate_mean(self, group: int) -> IntervalEstimate:
        power_sums = self._power_sums[group]
        count, weight_sum = power_sums[:2, 0]
        offset = power_sums[1, 1] / weight_sum

        def sum_influence_terms(power: int) -> float:
            """Return the sum of (weight × (reward − mean) / weight_sum) ** `power`."""
            expansion = (
                math.comb(power, j) * power_sums[power, j] * (-offset) ** (power - j)
                for j in range(power + 1)
            )
            return float(sum(expansion) / weight_sum**power)

        mean = float(self._origins[group] + offset)
        # A small holdout may lack a rare reward that the larger group has, so pool the extremes.
        extremes = np.array([self._minima.min(), self._maxima.max()])
        low, high = ((extremes - mean) * self._max_weights[group] / weight_sum).tolist()
        variance = max(0.0, sum_influence_terms(2)) * count / max(count - 1, 1)
        error = ErrorDistribution(variance, 2 * sum_influence_terms(3), (low, high))
        return IntervalEstimate(mean, mean, error)
