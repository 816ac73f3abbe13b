"""The policy of `AdaptiveTransfer`. docs/adaptive-transfer.md has the equations."""

import math

import numpy as np

from bandit_gym.core import Estimates

from ..core.samples import Samples
from ..numerics.jit import jit_compile
from ..state import Stateful, StorageKeys
from .upper_confidence import DEFAULT_ALPHA, DEFAULT_TEMPERATURE, softmax_ucb

# About this many decisions of a batch follow the upper bounds.
EXPLORATION_BUDGET = 100
# The other decisions follow bounds this many standard deviations below the mean.
PESSIMISM = 0.5
# The prior odds that a log is biased on an arm, and the size of that bias in arm spreads.
BIAS_ODDS = 0.04
BIAS_STD = 2.0
# The variance that each arm's bias gains with each decision, in squared arm spreads.
DRIFT_VARIANCE = 1e-5
# A dominated arm is explored until it has this many times ln t rewards.
FORCED_PULL_FACTOR = 4.0
# The columns of `arm_statistics`, and their values for an arm without rewards.
_BIAS_MEAN, _BIAS_VARIANCE, _COUNT, _LOWEST, _SECOND_HIGHEST, _HIGHEST = range(6)
_INITIAL_STATISTICS = np.array([0, 0, 0, np.inf, -np.inf, -np.inf])


class BatchUCB(Stateful):
    """A softmax over confidence bounds, with probes of arms whose estimates may be biased.

    Args:
        model_count: The number of per-arm models, or 1 if the arms share one.
        has_offline_data: Whether the estimates rest on a log, which may be biased.
        has_context: Whether rewards may depend on a context.
    """

    type_id = "BatchUCB"
    storage_keys = StorageKeys(arm_statistics="arm_statistics")

    def __init__(self, model_count: int, has_offline_data: bool, has_context: bool) -> None:
        self._has_context = has_context
        self.arm_statistics = np.tile(_INITIAL_STATISTICS, (model_count, 1))
        self.arm_statistics[:, _BIAS_VARIANCE] = has_offline_data * BIAS_STD**2

    def add_arm(self, model_count: int) -> None:
        """Resize to `model_count` models."""
        self.arm_statistics = np.vstack([self.arm_statistics, _INITIAL_STATISTICS])[:model_count]

    def update(self, samples: Samples, errors: np.ndarray, spread: float, noise_std: float) -> None:
        """Record `samples` and their prediction `errors`, given the arm `spread` and the noise."""
        arrays = self.arm_statistics, samples.models, samples.rewards, errors / (spread or 1)
        _update_statistics(*arrays, (spread / noise_std) ** 2, DRIFT_VARIANCE)

    def compute_probabilities(
        self, estimates: Estimates, masks: np.ndarray, size: int, spread: float, noise_std: float
    ) -> np.ndarray:
        """Return the action probabilities, shaped like `masks`, in a batch of `size` decisions."""
        fraction = min(1.0, EXPLORATION_BUDGET / size)
        weights = softmax_ucb(*estimates, masks, DEFAULT_ALPHA, DEFAULT_TEMPERATURE)
        if fraction < 1:
            weights *= fraction
            weights += (1 - fraction) * softmax_ucb(
                *estimates, masks, -PESSIMISM, DEFAULT_TEMPERATURE
            )
        if len(self.arm_statistics) > 1 and spread:
            bounds = (estimates.mean + DEFAULT_ALPHA * estimates.std) / spread
            scalars = (noise_std / spread) ** 2, size, BIAS_ODDS / BIAS_STD
            _add_probes(weights, bounds, masks, self.arm_statistics, *scalars)
        forced = _find_dominated_arms(self.arm_statistics, self._has_context, FORCED_PULL_FACTOR)
        if len(forced):
            weights += fraction * masks * forced
        return weights / weights.sum(axis=1, keepdims=True)


@jit_compile
def _update_statistics(
    statistics: np.ndarray,
    arms: np.ndarray,
    rewards: np.ndarray,
    errors: np.ndarray,
    precision: float,
    drift_variance: float,
) -> None:
    """Run a Kalman filter on each arm's bias, and record the range of its rewards."""
    for row, arm in enumerate(arms):
        entry = statistics[arm]
        entry[_BIAS_VARIANCE] /= 1 + precision * entry[_BIAS_VARIANCE]
        entry[_BIAS_MEAN] += precision * entry[_BIAS_VARIANCE] * (errors[row] - entry[_BIAS_MEAN])
        entry[_COUNT] += 1
        entry[_LOWEST] = min(entry[_LOWEST], rewards[row])
        entry[_SECOND_HIGHEST] = max(entry[_SECOND_HIGHEST], min(entry[_HIGHEST], rewards[row]))
        entry[_HIGHEST] = max(entry[_HIGHEST], rewards[row])
    for entry in statistics:
        entry[_BIAS_VARIANCE] += drift_variance * len(arms)


@jit_compile
def _add_probes(
    weights: np.ndarray,
    bounds: np.ndarray,
    masks: np.ndarray,
    statistics: np.ndarray,
    noise_variance: float,
    batch_size: int,
    odds_per_std: float,
) -> None:
    """Add to `weights` the odds that each arm has a bias large enough to make it the best."""
    highest_bounds = np.full(len(bounds), -np.inf)
    for row, arm in np.ndindex(bounds.shape):
        if masks[row, arm]:
            highest_bounds[row] = max(highest_bounds[row], bounds[row, arm])
    for arm, entry in enumerate(statistics):
        mean = entry[_BIAS_MEAN]
        std = np.sqrt(entry[_BIAS_VARIANCE])
        odds = odds_per_std * std * np.exp(min((mean / std) ** 2 / 2, 100))
        # One batch probes an arm no more than it takes to halve that variance.
        limit = min((1 + noise_variance / std**2) / batch_size, 0.5)
        for row in range(len(bounds) if std else 0):
            z_score = (highest_bounds[row] - bounds[row, arm] - mean) / std
            weights[row, arm] += masks[row, arm] * min(odds * math.erfc(z_score / 2**0.5), limit)


@jit_compile
def _find_dominated_arms(statistics: np.ndarray, has_context: bool, factor: float) -> np.ndarray:
    """Return a uniform distribution over the arms that need forced exploration, or nothing."""
    # A reward that has come only once, such as a jackpot, does not count as an arm's best.
    highs = np.maximum(statistics[:, _SECOND_HIGHEST], statistics[:, _LOWEST])
    widest = total = 0.0
    floor = -np.inf
    for arm, entry in enumerate(statistics):
        total += entry[_COUNT]
        if entry[_COUNT]:
            widest = max(widest, highs[arm] - entry[_LOWEST])
        if entry[_COUNT] >= 2 * factor:
            floor = max(floor, entry[_LOWEST])
    is_forced = np.zeros(len(statistics))
    for arm, entry in enumerate(statistics):
        may_vary = has_context or (entry[_COUNT] > 0 and highs[arm] == entry[_LOWEST])
        is_dominated = floor - (highs[arm] if entry[_COUNT] else -np.inf) > 2 * widest
        is_forced[arm] = may_vary and is_dominated and entry[_COUNT] < factor * np.log(2 + total)
    return is_forced / is_forced.sum() if is_forced.any() else is_forced[:0]
