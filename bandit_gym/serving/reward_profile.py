"""A summary of accepted rewards, against which sentinels and outcome-dependent reports show."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
from scipy.special import bdtr

SAMPLE_SIZE = 2000
# A reward is an outlier if it is this many times the range of the others outside that range.
OUTLIER_RATIO = 20
# After rewards of only 0 and 1, this smaller ratio applies, which still admits small counts.
BINARY_OUTLIER_RATIO = 3
# A partial report is biased if it changes the odds of a zero reward by this factor. One that was
# deferred before is known to depend on the outcome, so it must come closer.
MAX_ODDS_RATIO = 2.0
MAX_DEFERRED_ODDS_RATIO = 1.2
_SIGNIFICANCE_LEVEL = 0.01
# Rewards are zero-inflated if at least this fraction is 0.
_MIN_ZERO_FRACTION = 0.05
_MIN_SAMPLE_SIZE = 20
# A batch of zeros is an outage if the recent rewards predict this many nonzero ones in it.
_MIN_OUTAGE_COUNT = 7
# Absolute values that commonly encode a missing value: 9, 99, 999 and so on.
_MISSING_VALUE_CODES = 10.0 ** np.arange(1, 16) - 1


@dataclass
class RewardProfile:
    """The rewards that an agent has accepted. The field names are a stored format.

    Attributes:
        recent: A sample of the latest rewards, at first the log's. Shape (n_samples,).
        observed_range: The minimum and maximum reward, or an empty array.
        declared_range: The bounds that the user declared, or an empty array.
    """

    recent: np.ndarray = field(default_factory=lambda: np.zeros(0))
    observed_range: np.ndarray = field(default_factory=lambda: np.zeros(0))
    declared_range: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> Self:
        """Return the profile in `arrays` under keys that start with `prefix`, or an empty one."""
        return cls(*(arrays.get(prefix + item.name, np.zeros(0)) for item in fields(cls)))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """Return the state under keys that start with `prefix`."""
        return {prefix + name: array for name, array in vars(self).items()}

    def add_rewards(self, rewards: np.ndarray) -> None:
        """Add `rewards`, of shape (n_rows,). A large batch replaces the whole sample."""
        values = np.append(self.observed_range, rewards)
        self.observed_range = np.array([values.min(), values.max()])
        # An outage says nothing about the next batch's fraction of zeros.
        expected_count = len(rewards) * np.count_nonzero(self.recent) / max(1, len(self.recent))
        if not rewards.any() and expected_count >= _MIN_OUTAGE_COUNT:
            return
        sample = np.random.default_rng(0).permutation(rewards)[:SAMPLE_SIZE]
        self.recent = np.append(self.recent, sample)[-SAMPLE_SIZE:]

    def get_range(self) -> tuple[float, float] | None:
        """Return the declared range, or else the observed one if enough rewards have shown it."""
        if len(self.declared_range):
            return tuple(self.declared_range.tolist())
        is_known = len(self.recent) >= _MIN_SAMPLE_SIZE and np.ptp(self.observed_range) > 0
        return tuple(self.observed_range.tolist()) if is_known else None

    def find_outliers(self, rewards: np.ndarray) -> np.ndarray:
        """Return a mask of the `rewards` outside the declared range, or far from the observed."""
        if len(self.declared_range):
            return (rewards < self.declared_range[0]) | (rewards > self.declared_range[1])
        has_reference = len(self.recent) >= _MIN_SAMPLE_SIZE and np.ptp(self.observed_range) > 0
        if not has_reference and len(rewards) < _MIN_SAMPLE_SIZE:
            return np.zeros(len(rewards), bool)
        low, high = self.observed_range if has_reference else _find_inlier_range(rewards)
        distances = _compute_distances(rewards, low, high)
        if len(rewards) >= _MIN_SAMPLE_SIZE and np.median(distances) > OUTLIER_RATIO:
            # The whole level has moved, so measure the move against the distance from 0.
            distances = _compute_distances(rewards, min(low, 0), max(high, 0))
        is_binary = has_reference and high - low == 1
        is_binary = is_binary and bool(np.isin(abs(self.recent), [0, 1]).all())
        # Codes such as -1 and 999 are suspect at a smaller distance than other values.
        has_new_sign = (rewards < 0) & (low >= 0) | (rewards > 0) & (high <= 0)
        is_code = np.isin(abs(rewards), _MISSING_VALUE_CODES)
        is_certain_code = has_new_sign & (is_code | (abs(rewards) == 1))
        is_certain_code |= is_code & (abs(rewards) >= 999)
        return (
            (distances > (BINARY_OUTLIER_RATIO if is_binary else OUTLIER_RATIO))
            | (has_new_sign | is_code & (abs(rewards) >= 99)) & (distances >= 1)
            | is_certain_code & (distances > 0)
        )

    def is_biased(
        self,
        rewards: np.ndarray,
        missing_count: int,
        was_deferred: bool,
        predict_mean: Callable[[], float],
    ) -> bool:
        """Return whether part of a batch looks selected by its outcome.

        Args:
            rewards: The reported rewards that are not learned yet, shape (n_rows,).
            missing_count: The number of the batch's decisions that have no reward.
            was_deferred: Whether some of `rewards` were found biased before.
            predict_mean: Returns the agent's expected mean of `rewards`, or NaN.
        """
        if not missing_count:
            return False
        max_ratio = MAX_DEFERRED_ODDS_RATIO if was_deferred else MAX_ODDS_RATIO
        has_reference = len(self.recent) >= _MIN_SAMPLE_SIZE
        if not has_reference:
            # Assume the most zeros that the missing rewards allow, and let the agent refute it.
            if np.ptp(rewards) == 0:
                return True
            expected_fraction = 0.5
            is_high = rewards != 0
        elif not self.recent.any():
            # Nonzero rewards are too rare for the sample, so a report of only those is selected.
            return bool(rewards.all()) and len(rewards) < missing_count
        elif np.mean(self.recent == 0) >= _MIN_ZERO_FRACTION:
            expected_fraction = float(np.mean(self.recent != 0))
            is_high = rewards != 0
        else:
            return self._is_truncated(rewards, missing_count, predict_mean)
        count = len(rewards)
        high_count = int(is_high.sum())
        has_excess = high_count > count * expected_fraction
        # The side that the report underrepresents, and that the missing rows would fill.
        rare_count = count - high_count if has_excess else high_count
        rare_fraction = 1 - expected_fraction if has_excess else expected_fraction
        expected_count = (count - rare_count) * rare_fraction / (1 - rare_fraction)
        if min(expected_count, rare_count + missing_count) <= max_ratio * rare_count:
            return False
        # Buyers who are reported one at a time never reach significance.
        is_one_sided = not rare_count and rare_fraction >= 0.5
        if not is_one_sided and bdtr(rare_count, count, rare_fraction) > _SIGNIFICANCE_LEVEL:
            return False
        # Better decisions also change the rewards, but the agent predicts those.
        ratio = high_count / count / expected_fraction
        predicted = predict_mean()
        if not has_reference:
            is_unexpected = abs(rewards.mean()) > MAX_ODDS_RATIO * abs(predicted)
            return has_excess and (was_deferred or not rare_count) and is_unexpected
        if was_deferred or not predicted * rewards.mean() > 0:
            return True
        return bool(math.log(rewards.mean() / predicted) / math.log(ratio) > 0.5)

    def _is_truncated(
        self, rewards: np.ndarray, missing_count: int, predict_mean: Callable[[], float]
    ) -> bool:
        """Return whether `rewards` are one tail of the usual distribution, not a shift of it."""
        median = np.median(self.recent)
        tail_fraction = min(np.mean(rewards <= median), np.mean(rewards >= median))
        if min(len(rewards), missing_count) < _MIN_SAMPLE_SIZE or tail_fraction > 0.02:
            return False
        low, high = self.observed_range
        is_in_range = np.mean((rewards < low) | (rewards > high)) < 0.02
        is_predicted = abs(rewards.mean() - predict_mean()) < abs(rewards.mean() - median) / 3
        return bool(is_in_range and not is_predicted and 3 * missing_count >= len(rewards))


def _compute_distances(rewards: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return how far each reward is outside [`low`, `high`], in units of that range."""
    return np.maximum(low - rewards, rewards - high) / (high - low or math.inf)


def _find_inlier_range(rewards: np.ndarray) -> tuple[float, float]:
    """Return the range of the `rewards` that no wide gap separates from the median."""
    median = np.quantile(rewards, 0.5, method="lower")
    distances = np.sort(abs(rewards[rewards != median] - median))
    distances = distances[(len(distances) - 1) // 2 :]
    gap_indices = np.flatnonzero(distances[1:] > OUTLIER_RATIO * distances[:-1])
    radius = distances[gap_indices[0]] if len(gap_indices) else math.inf
    inliers = rewards[abs(rewards - median) <= radius]
    return inliers.min(), inliers.max()
