"""Conservative exploration: how often one group's decisions may depart from a baseline.

The gain of a decision is its expected reward minus that of the baseline's arm. The floor keeps the
sum of the first n gains above −`max_loss` × n, for every n. Departures whose rewards are in have a
lower confidence bound on their total gain. The others, pending or yet to be drawn, are charged the
highest mean loss that this bound allows, which is the whole reward range before any evidence.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

ERROR_PROBABILITY = 0.05
# Rewards of the baseline's arm measure the departures, so that arm keeps a probability: the first
# while the loss bound still limits the departures, and then the second.
_MIN_BASELINE_PROBABILITIES = (0.15, 0.05)
# The odds of a departure, which weight those rewards, are at most the measured departures / this.
_DEPARTURES_PER_ODDS = 50
# Evidence ends where more than one reward in (1 + this) is missing.
_REPORTED_PER_MISSING = 4
# A log can understate the range of the rewards. Unless that range is certain, a departure is
# charged at least this multiple of `max_loss`, until the rewards of a few have shown their scale.
_PILOT_LOSS_RATIO = 50
_PILOT_DEPARTURE_COUNT = 5
# The bets of the confidence sequence, in inverse reward ranges.
_BETS = 3.0 ** np.arange(-7, 6)
# Independent draws ever exceed twice their expected count by k with a probability below
# exp(−θk), where θ solves exp(θ) − 1 = 2θ (Ville's inequality).
_DRAW_MARGIN = 2
_DRAW_EXPONENT = 1.256


class FloorState(NamedTuple):
    """The bounds for one group. The default is the state before its first decision.

    Attributes:
        decision_count: The number of decisions.
        gain_bound: A lower bound on their total gain.
        loss_bound: An upper bound on the mean loss of a departure.
        measured_count: The expected number of departures that the bounds rest on.
    """

    decision_count: float = 0.0
    gain_bound: float = 0.0
    loss_bound: float = math.inf
    measured_count: float = 0.0


@dataclass(frozen=True)
class Floor:
    """The rule that a group's mean reward stays within `max_loss` of the baseline's.

    Attributes:
        max_loss: The allowed mean loss per decision.
        low: The lowest possible reward.
        high: The highest possible reward, above `low`.
        center: A typical reward, fixed in advance. A wrong one only widens the bounds.
        group_count: The number of groups that share the error probability.
        is_range_certain: Whether `low` and `high` are known, and not only the extremes so far.
    """

    max_loss: float
    low: float
    high: float
    center: float
    group_count: int
    is_range_certain: bool = True

    @staticmethod
    def is_binary(low: float, high: float) -> bool:
        """Return whether the extremes `low` and `high` are those of a 0/1 reward or cost."""
        return (low, high) in ((0, 1), (-1, 0))

    @property
    def _log_inverse_error(self) -> float:
        """For each of a group's two risks: the confidence bound, and the draws."""
        return math.log(2 * self.group_count / ERROR_PROBABILITY)

    def assess_decisions(
        self, probabilities: np.ndarray, is_departure: np.ndarray, rewards: np.ndarray
    ) -> FloorState:
        """Return the state after a group's decisions. Each array is (n_decisions,), in order.

        Args:
            probabilities: The probability with which each decision was to depart.
            is_departure: Whether it did.
            rewards: Its reward, or NaN if that has not arrived.
        """
        randomized = np.flatnonzero((probabilities > 0) & (probabilities < 1))
        is_missing = np.isnan(rewards[randomized])
        completeness = np.cumsum(np.where(is_missing, -_REPORTED_PER_MISSING, 1))
        measured = randomized[: np.append(0, completeness).argmax()]
        measured_count = float(probabilities[measured].sum())
        departure_count = int(is_departure[measured].sum())
        bound = self._bound_gain(probabilities[measured], is_departure[measured], rewards[measured])
        state = FloorState(len(rewards), measured_count=measured_count)
        if len(measured) and not self._is_pilot(state):
            state = state._replace(loss_bound=max(0, -bound / measured_count))
        loss_bound = self.get_loss_bound(state)
        pending_loss = loss_bound * (int(is_departure.sum()) - departure_count)
        gain_bound = max(bound, (self.low - self.high) * departure_count) - pending_loss
        return state._replace(gain_bound=gain_bound, loss_bound=loss_bound)

    def get_loss_bound(self, state: FloorState) -> float:
        """Return the loss that a departure is charged until its reward is measured."""
        if self._is_pilot(state):
            return max(self.high - self.low, _PILOT_LOSS_RATIO * self.max_loss)
        return min(self.high - self.low, state.loss_bound)

    def compute_surplus(self, state: FloorState) -> float:
        """Return the total loss that the group can still afford, less a reserve for the draws."""
        reserve = self.get_loss_bound(state) * self._log_inverse_error / _DRAW_EXPONENT
        return self.max_loss * state.decision_count + state.gain_bound - reserve

    def compute_agent_shares(
        self, state: FloorState, departure_probabilities: np.ndarray, surplus: float
    ) -> np.ndarray:
        """Return the probability with which each next decision may follow the agent.

        Args:
            state: The group's state.
            departure_probabilities: The agent's probability of another arm than the baseline's,
                for the group's next decisions in order. Shape (n_decisions,).
            surplus: The part of `compute_surplus` that these decisions may use.
        """
        row_count = len(departure_probabilities)
        if self.max_loss >= self.high - self.low and not self._is_pilot(state):
            return np.ones(row_count)
        allowances = (surplus + self.max_loss * np.arange(1, row_count + 1)).clip(0)
        charge = _DRAW_MARGIN * self.get_loss_bound(state)
        charges = charge * np.cumsum(departure_probabilities)
        ratios = (allowances > 0).astype(float)
        np.divide(allowances, charges, out=ratios, where=charges > allowances)
        # A share that no later prefix's ratio is below keeps every prefix within its allowance.
        shares = np.minimum.accumulate(ratios[::-1])[::-1]
        max_odds = max(1, state.measured_count / _DEPARTURES_PER_ODDS)
        min_baseline_probability = _MIN_BASELINE_PROBABILITIES[int(charge <= self.max_loss)]
        max_probability = min(max_odds / (1 + max_odds), 1 - min_baseline_probability)
        return np.minimum(shares, max_probability / departure_probabilities.clip(max_probability))

    def _is_pilot(self, state: FloorState) -> bool:
        return not self.is_range_certain and state.measured_count < _PILOT_DEPARTURE_COUNT

    def _bound_gain(
        self, probabilities: np.ndarray, is_departure: np.ndarray, rewards: np.ndarray
    ) -> float:
        """Return a lower bound on the total gain, which holds for all prefixes at once.

        Each term is an unbiased estimate of its decision's gain g, so for a bet λ the product of
        (1 + λ × term) × exp(−λg) is a supermartingale (Waudby-Smith et al., 2022).
        """
        center = min(max(self.center, self.low), self.high)
        # A missing reward counts at its worst, so a delay that depends on the outcome cannot help.
        worst_rewards = np.where(is_departure, self.low, self.high)
        rewards = np.where(np.isnan(rewards), worst_rewards, rewards).clip(self.low, self.high)
        odds = probabilities / (1 - probabilities)
        terms = np.where(is_departure, 1, -odds) * (rewards - center)
        max_drop = max(center - self.low, odds.max(initial=0) * (self.high - center))
        bets = _BETS / (self.high - self.low)
        threshold = self._log_inverse_error + math.log(len(bets))
        bounds = [
            (np.log1p(bet * terms).sum() - threshold) / bet for bet in bets[bets * max_drop < 1]
        ]
        return float(max(bounds, default=-math.inf))
