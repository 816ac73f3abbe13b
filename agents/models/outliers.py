"""Reward winsorization: a single outlier is clipped until a second reward like it occurs."""

import numpy as np

from ..numerics.jit import jit_compile

# Indices into `extremes`, which holds the two lowest and the two highest rewards.
_LOWEST, _SECOND_LOWEST, _SECOND_HIGHEST, _HIGHEST = range(4)
# An outlier lies beyond the other rewards by more than this multiple of their range.
_OUTLIER_RANGE_MULTIPLE = 4


def create_extremes() -> np.ndarray:
    """Return the `extremes` of an empty sample, of shape (4,)."""
    return np.array([np.inf, np.inf, -np.inf, -np.inf])


@jit_compile
def update_and_clip(
    extremes: np.ndarray, rewards: np.ndarray, low: float, high: float
) -> np.ndarray:
    """Add each reward to `extremes` and clip it, stopping after the first outside [low, high].

    Returns:
        The clipped values of the rewards that were processed.
    """
    clipped = np.empty(len(rewards))
    for row, reward in enumerate(rewards):
        extremes[_SECOND_LOWEST] = max(extremes[_LOWEST], min(extremes[_SECOND_LOWEST], reward))
        extremes[_LOWEST] = min(extremes[_LOWEST], reward)
        extremes[_SECOND_HIGHEST] = min(extremes[_HIGHEST], max(extremes[_SECOND_HIGHEST], reward))
        extremes[_HIGHEST] = max(extremes[_HIGHEST], reward)
        clipped[row] = _clip_reward(extremes, reward)
        if not low <= clipped[row] <= high:
            return clipped[: row + 1]
    return clipped


@jit_compile
def clip_outliers(extremes: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Return a copy of `rewards`, which `extremes` already covers, with the outliers clipped."""
    clipped = np.empty(len(rewards))
    for row, reward in enumerate(rewards):
        clipped[row] = _clip_reward(extremes, reward)
    return clipped


@jit_compile
def _clip_reward(extremes: np.ndarray, reward: float) -> float:
    """Return `reward`, or its clipped value if it is an outlier."""
    low = extremes[_SECOND_LOWEST]
    high = extremes[_SECOND_HIGHEST]
    margin = _OUTLIER_RANGE_MULTIPLE * (high - low)
    if margin > 0 and not low - margin <= reward <= high + margin:
        # A high outlier stays above the other rewards, so that its arm is explored again.
        return low if reward < low else high + (high - low)
    return reward
